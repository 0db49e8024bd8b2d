"""Pools short trials the way that a full-length trial pools its own seconds: by totals.

A stall of one second costs a 15 s trial a fifteenth of its I/Os. A one-second trial that meets it reads nearly
nothing, and a mean of logarithms would count that many times over: the interval would be wider, and around another
figure. So rates and mean latencies are taken as ratios of totals, and their spread comes from the delta method.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from flipbench.core.formats.metrics import METRICS, Metric, base_of, facts_of, operation_of
from flipbench.core.formats.trials import Reading
from flipbench.core.stats.intervals import OrderTerm, Sample

# A round is kept as five numbers: the arm's amount and weight, the baseline's, and the lag between their trials.
# The pooled ratio is (amount / weight) / (baseline's amount / baseline's weight). These are the totals' powers in it.
_POWERS = (1, -1, -1, 1)
_LAG = 4


class Weighted(NamedTuple):
    """A trial's reading, and how much it counts among other trials."""

    reading: Reading
    weight: float


UNIT = Weighted(Reading(1, 0), 1)


def is_pooled(metric: Metric) -> bool:
    """Returns whether short trials are pooled by totals. Percentiles do not add up, so they keep their logarithms."""
    return facts_of(metric).pooled_over is not None


def weighted(readings: dict[Metric, Reading], metric: Metric) -> Weighted:
    """Returns a trial's reading with its weight: 1 for a rate, and its IOPS for a mean latency."""
    if facts_of(metric).pooled_over == "time":
        return Weighted(readings[metric], 1)
    iops = next(each for each in METRICS if base_of(each) == "iops" and operation_of(each) == operation_of(metric))
    return Weighted(readings[metric], readings[iops].value)


@dataclass
class Totals:
    """The running sums of short trials, or of pairs of them, and the sums of their products."""

    count: int = 0
    sums: list[float] = field(default_factory=lambda: [0.0] * 5)
    products: list[list[float]] = field(default_factory=lambda: [[0.0] * 5 for _ in range(5)])
    resolution: float = 0.0

    def add(self, own: Weighted, baseline: Weighted = UNIT, lag: int = 0) -> None:
        """Takes in a round. With no baseline, the totals give a level and not a ratio."""
        row = (
            own.reading.value * own.weight,
            own.weight,
            baseline.reading.value * baseline.weight,
            baseline.weight,
            lag,
        )
        self.count += 1
        self.resolution += max(own.reading.resolution, baseline.reading.resolution)
        for place, value in enumerate(row):
            self.sums[place] += value
            for other_place, other_value in enumerate(row):
                self.products[place][other_place] += value * other_value

    def sample(self) -> Sample:
        """Returns a sample whose mean is the logarithm of the pooled figure, and whose spread is that of a round."""
        mean = sum(power * math.log(total) for power, total in zip(_POWERS, self.sums[:_LAG], strict=True))
        squares = sum(slope * self._product_with(place) for place, slope in enumerate(self._slopes()))
        return Sample(self.count, mean, max(squares, 0), self.resolution / self.count)

    def order(self) -> OrderTerm:
        """Returns the order term that goes with `sample`."""
        mean_lag = self.sums[_LAG] / self.count
        return OrderTerm(mean_lag, self.products[_LAG][_LAG] - self.count * mean_lag**2, self._product_with(_LAG))

    def _slopes(self) -> list[float]:
        """Returns what one unit of each number adds to a round's deviation. The deviations sum to zero."""
        return [power * self.count / total for power, total in zip(_POWERS, self.sums[:_LAG], strict=True)]

    def _product_with(self, place: int) -> float:
        """Returns the sum, over the rounds, of each one's deviation times one of its numbers."""
        products = self.products[place][:_LAG]
        return sum(slope * product for slope, product in zip(self._slopes(), products, strict=True))


@dataclass
class ShortLevel:
    """The level of one arm's short trials, in one metric."""

    logarithms: Sample = field(default_factory=Sample)
    totals: Totals = field(default_factory=Totals)

    def add(self, readings: dict[Metric, Reading], metric: Metric) -> None:
        if is_pooled(metric):
            self.totals.add(weighted(readings, metric))
        else:
            self.logarithms.add(readings[metric])

    def sample(self) -> Sample:
        return self.totals.sample() if self.totals.count else self.logarithms
