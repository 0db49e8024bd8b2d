"""Intervals on logarithms.

Student's t, because with three to five rounds a bootstrap covers too seldom and a trimmed mean hides
stalls. The spread is never taken as less than half the metric's resolution: equal readings from a
coarse scale would otherwise give an interval of no width.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from flipbench.core.formats.results import Interval
from flipbench.core.formats.trials import Reading
from flipbench.core.stats.student import t_quantile

# In at most this share of studies is any interval wrong.
STUDY_ALPHA = 0.05
_NORMAL = NormalDist()
_LARGEST_LOG = 50
_MAX_ROUNDS_TO_DECIDE = 100_000
# With fewer rounds, the degree of freedom that the order term costs widens an interval by a quarter or more.
_FEWEST_ROUNDS_FOR_ORDER = 8


@dataclass
class Sample:
    """The running mean and variance of logarithms, kept so that no step needs the earlier trials."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    resolution: float = 0.0

    def add(self, reading: Reading) -> None:
        logarithm = math.log(reading.value)
        self.count += 1
        step = logarithm - self.mean
        self.mean += step / self.count
        self.squares += step * (logarithm - self.mean)
        self.resolution += (reading.resolution - self.resolution) / self.count

    @property
    def variance_of_mean(self) -> float:
        return max(self.squares / (self.count - 1), (self.resolution / 2) ** 2, 1e-24) / self.count


@dataclass
class OrderTerm:
    """Running moments of each round's lag, beside its sample: how many trials the arm ran after its baseline."""

    mean: float = 0.0
    squares: float = 0.0
    # Of the lags with the sample's logarithms.
    products: float = 0.0

    def add(self, lag: int, reading: Reading, sample: Sample) -> None:
        """Takes in the lag of the reading that `sample` has just been given."""
        step = lag - self.mean
        self.mean += step / sample.count
        self.squares += step * (lag - self.mean)
        self.products += step * (math.log(reading.value) - sample.mean)


class Estimate(NamedTuple):
    """A mean logarithm. `half_width` is None where one run cannot show its own spread."""

    mean: float
    half_width: float | None

    @property
    def ratio(self) -> float:
        return math.exp(self.mean)

    @property
    def ratios(self) -> Interval | None:
        if self.half_width is None:
            return None
        half_width = min(self.half_width, _LARGEST_LOG)
        return math.exp(self.mean - half_width), math.exp(self.mean + half_width)

    @property
    def changes(self) -> Interval | None:
        return self.ratios and (self.ratios[0] - 1, self.ratios[1] - 1)


def estimate(sample: Sample, alpha: float) -> Estimate:
    if sample.count < 2:
        return Estimate(sample.mean, None)
    return Estimate(sample.mean, t_quantile(alpha, sample.count - 1) * math.sqrt(sample.variance_of_mean))


def estimate_with_order(sample: Sample, order: OrderTerm, alpha: float) -> Estimate:
    """Returns the estimate at a lag of zero, from a straight line through the rounds, as a crossover trial does."""
    if sample.count < _FEWEST_ROUNDS_FOR_ORDER or not order.squares:
        return estimate(sample, alpha)
    slope, degrees = order.products / order.squares, sample.count - 2
    variance = max((sample.squares - slope * order.products) / degrees, (sample.resolution / 2) ** 2, 1e-24)
    error = math.sqrt(variance * (1 / sample.count + order.mean**2 / order.squares))
    return Estimate(sample.mean - slope * order.mean, t_quantile(alpha, degrees) * error)


def welch(arm: Sample, baseline: Sample, alpha: float) -> Estimate:
    """Returns Welch's estimate of the difference, for sides that did not take turns."""
    if min(arm.count, baseline.count) < 2:
        return Estimate(arm.mean - baseline.mean, None)
    variance = arm.variance_of_mean + baseline.variance_of_mean
    degrees = variance**2 / sum(side.variance_of_mean**2 / (side.count - 1) for side in (arm, baseline))
    half_width = t_quantile(alpha, math.floor(degrees * 10 + 1e-6) / 10) * math.sqrt(variance)
    return Estimate(arm.mean - baseline.mean, half_width)


def rounds_to_narrow(found: Estimate, rounds: int, alpha: float, half_width: float) -> int:
    """Returns about how many rounds in all would give that half-width, if the spread stays as it is."""
    spread = (found.half_width or 0) * math.sqrt(rounds) / t_quantile(alpha, max(rounds - 1, 1))
    z = _NORMAL.inv_cdf(1 - alpha / 2)
    # The second term is Guenther's correction from the normal distribution to Student's.
    needed = (z * spread / half_width) ** 2 + z**2 / 2 if half_width else math.inf
    return 2 * math.ceil(min(max(needed, rounds + 1), _MAX_ROUNDS_TO_DECIDE) / 2)
