"""What a question asks of its interval: a change against a margin, a level against a bound, or just a level."""

import math
from typing import Literal, NamedTuple

from flipbench.core.formats.metrics import Metric, OutputFigure, higher_is_better, is_latency
from flipbench.core.formats.results import Verdict
from flipbench.core.stats.intervals import Estimate
from flipbench.core.study.workloads import Bound

# `measured` is a level that is known closely enough. No result shows it.
Answer = Literal[Verdict, "met", "missed", "measured"]
DECIDED: frozenset[Answer] = frozenset({"same", "better", "worse", "met", "missed", "measured"})


class Prospect(NamedTuple):
    """The answer that an estimate gives first as its interval narrows, and the half-width at which it does."""

    answer: Answer
    half_width: float


class ChangeGoal(NamedTuple):
    metric: Metric
    margin: float
    figure: OutputFigure | None = None

    def answer(self, estimate: Estimate) -> Answer:
        if estimate.changes is None:
            return "undecided"
        low, high = estimate.changes
        if -self.margin <= low and high <= self.margin:
            return "same"
        return self._direction(estimate.mean) if low > 0 or high < 0 else "undecided"

    def prospect(self, mean: float) -> Prospect:
        room = min(math.log1p(self.margin) - mean, mean - math.log1p(-self.margin))
        return Prospect("same", room) if room >= abs(mean) else Prospect(self._direction(mean), abs(mean))

    def _direction(self, mean: float) -> Answer:
        return "better" if (mean > 0) == higher_is_better(self.metric, self.figure) else "worse"


class BoundGoal(NamedTuple):
    bound: Bound

    @property
    def over(self) -> Answer:
        """The answer for a level above the bound."""
        return "met" if self.bound.at_least else "missed"

    @property
    def under(self) -> Answer:
        return "missed" if self.bound.at_least else "met"

    @property
    def needs_offered_rate(self) -> bool:
        """Whether it is an upper bound on latency. That is for the whole offered load, so it is missed at any less."""
        return is_latency(self.bound.metric) and not self.bound.at_least

    def answer(self, estimate: Estimate) -> Answer:
        if estimate.ratios is None or estimate.ratios[0] <= self.bound.limit <= estimate.ratios[1]:
            return "undecided"
        return self.prospect(estimate.mean).answer

    def prospect(self, mean: float) -> Prospect:
        distance = mean - math.log(self.bound.limit) if self.bound.limit > 0 else math.inf
        return Prospect(self.over if distance > 0 else self.under, abs(distance))


class LevelGoal(NamedTuple):
    # The half-width to reach, as a share of the level.
    precision: float

    def answer(self, estimate: Estimate) -> Answer:
        close = estimate.half_width is not None and estimate.half_width <= self.prospect(estimate.mean).half_width
        return "measured" if close else "undecided"

    def prospect(self, mean: float) -> Prospect:
        return Prospect("measured", math.asinh(self.precision))


Goal = ChangeGoal | BoundGoal | LevelGoal


def answer_at(goal: Goal, mean: float) -> Answer:
    """Returns the answer that a figure would give if it had no noise."""
    return goal.answer(Estimate(mean, 0))
