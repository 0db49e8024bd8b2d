"""One thing that a study asks, and what its rounds have shown so far. It decides nothing."""

import math
from dataclasses import dataclass, field
from typing import Literal

from flipbench.core.decision.goals import BoundGoal, ChangeGoal, Goal, LevelGoal
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.formats.metrics import Metric, percentile_of
from flipbench.core.formats.tasks import FileLayout
from flipbench.core.formats.trials import Reading
from flipbench.core.measure.cpu import WITHHELD
from flipbench.core.measure.pooled import PooledFigure
from flipbench.core.measure.tails import Tail
from flipbench.core.planning.looks import ROUND_SPACING_SECONDS
from flipbench.core.planning.plan import Plan
from flipbench.core.stats import intervals
from flipbench.core.stats.across_time import estimate_across_time
from flipbench.core.stats.carry_over import CarryOver
from flipbench.core.stats.intervals import Estimate, OrderTerm, Sample
from flipbench.core.stats.pooling import UNIT, Totals, is_pooled, weighted

# A workload that has failed this often under one arm is given up.
_MAX_FAILURES = 2


@dataclass
class Observed:
    """A counted trial, until its round closes."""

    arm: int
    # By named job, with "" for the whole trial.
    readings: dict[str, dict[Metric, Reading]]
    failure: Finding | None
    short: bool = False
    # Its place in its round, and the arm of the trial before it.
    place: int = 0
    arm_before: int | None = None


@dataclass
class QuestionSide:
    """What a question knows of one of its arms."""

    arm: int
    tail: Tail
    # The first failure, and how many counted or search trials failed.
    failure: Finding | None = None
    failures: int = 0
    # Whether a reading was at the end of fio's scale, and so only a lower bound.
    off_scale: bool = False
    # How its files lay on the disk, and whether they were written anew for each trial.
    layout: FileLayout | None = None
    rewritten: bool = False
    # The logarithm of each long trial's reading.
    long_readings: list[float] = field(default_factory=list)
    # For a bound that needs the offered rate: a finding for each long trial that fell short of it.
    long_shortfalls: list[Finding] = field(default_factory=list)


@dataclass
class Question:
    """One thing that a study must find out, with its evidence so far.

    `paired` and `unpaired` compare two arms; `bound` checks an `expect`; `level` only measures.
    """

    kind: Literal["paired", "unpaired", "bound", "level"]
    workload: int
    metric: Metric
    # The arm's, and then any baseline's.
    sides: list[QuestionSide]
    bound: int | None = None
    # The named job that a bound is on.
    job: str | None = None
    # The ratios where `paired`, and otherwise the arm's own readings.
    sample: Sample = field(default_factory=Sample)
    # The baseline's own readings, where `unpaired`.
    baseline_sample: Sample = field(default_factory=Sample)
    order: OrderTerm = field(default_factory=OrderTerm)
    # Of its short trials, where those are pooled. `sample` and `order` are then drawn from these.
    totals: Totals | None = None
    # For a bound, its figure over all the counted trials.
    pooled: PooledFigure = field(default_factory=PooledFigure)
    carry_overs: list[CarryOver] = field(default_factory=list)
    # The rounds that were run for it, usable or not; the number and start of the last; and the time between them.
    rounds_run: int = 0
    last_round: int = 0
    last_began_at: float = 0
    gap_seconds: float = 0

    @property
    def arm(self) -> int:
        return self.sides[0].arm

    @property
    def arms(self) -> tuple[int, ...]:
        return tuple(side.arm for side in self.sides)

    @property
    def compares(self) -> bool:
        return len(self.sides) == 2

    @property
    def rounds(self) -> int:
        """The rounds that its estimate rests on."""
        return min(self.sample.count, self.baseline_sample.count) if self.kind == "unpaired" else self.sample.count

    @property
    def fatal_failure(self) -> Finding | None:
        """The failure for which it is given up, if it is."""
        for side in self.sides:
            if side.failures >= _MAX_FAILURES or (side.failures and _is_unproved(side.failure)):
                return side.failure
        return None

    @property
    def noise(self) -> float:
        """The standard deviation of one trial's figure, or of one pair's, as a logarithm. It needs two rounds.

        Fast noise shows in the ratios of neighbouring trials. Slow noise cancels there, but not between trials that lie
        further apart, as long ones do; it is what the spread of each arm's own level adds. This is the larger part.
        """
        own_levels = _variance([side.tail.readings for side in self.sides if side.tail.metric == self.metric])
        fast = _variance([self.sample, self.baseline_sample])
        return math.sqrt(max(fast, own_levels - fast))

    def goal(self, plan: Plan) -> Goal:
        if self.bound is not None:
            return BoundGoal(plan.workloads[self.workload].bounds[self.bound])
        if self.compares:
            return ChangeGoal(self.metric, plan.margin, plan.workloads[self.workload].figure)
        return LevelGoal(plan.precision or plan.margin)

    def side_of(self, arm: int) -> QuestionSide | None:
        return next((side for side in self.sides if side.arm == arm), None)

    def sample_of(self, arm: int) -> Sample:
        """Returns one arm's own readings, where `unpaired`."""
        return self.sample if arm == self.arm else self.baseline_sample

    def last_phase(self, plan: Plan) -> int:
        return max(plan.arms[side.arm].phase for side in self.sides)

    def start_again(self, arms: set[int]) -> None:
        """Drops what it has from these arms, but for their failures."""
        for side in self.sides:
            if side.arm in arms:
                side.tail, side.long_readings, side.long_shortfalls = Tail(side.tail.metric), [], []
        if self.kind != "unpaired" or self.arm in arms:
            self.sample, self.pooled = Sample(), PooledFigure()
        if self.arms[-1] in arms:
            self.baseline_sample = Sample()
        self.order, self.totals, self.carry_overs, self.rounds_run, self.gap_seconds = OrderTerm(), None, [], 0, 0

    def add_round(self, plan: Plan, by_arm: dict[int, Observed], round_number: int, began_at: float) -> None:
        """Counts a round's trials, if those that it needs are there and usable."""
        trials = [by_arm[arm] for arm in self.arms if arm in by_arm]
        usable = [self.screen(trial) for trial in trials]
        if not trials or (self.kind == "paired" and len(trials) < 2):
            return
        if plan.arms[trials[0].arm].phase == self.last_phase(plan):
            if self.rounds_run:
                # The wait before a resumption does not spread the other rounds out.
                self.gap_seconds += min(began_at - self.last_began_at, 2 * ROUND_SPACING_SECONDS)
            self.rounds_run, self.last_round, self.last_began_at = self.rounds_run + 1, round_number, began_at
        if all(usable):
            self._add_readings(trials)

    def screen(self, trial: Observed) -> bool:
        """Returns whether a trial can be used, and notes on its side why not."""
        side, reading = self.side_of(trial.arm), self.reading(trial)
        assert side
        if trial.failure or reading is None:
            failure = trial.failure or self._no_reading()
            side.failure = failure if _is_unproved(failure) else side.failure or failure
            side.failures += 1
            return False
        side.off_scale |= percentile_of(self.metric) is not None and reading.value >= LAST_BIN_US
        return True

    def reading(self, trial: Observed) -> Reading | None:
        return self._readings(trial).get(self.metric)

    def estimate(self, alpha: float) -> Estimate | None:
        """Returns what its readings show, or None if it has none."""
        if not self.rounds:
            return None
        if self.kind == "unpaired":
            return estimate_across_time([self.sample], [self.baseline_sample], alpha)
        return intervals.estimate_with_order(self.sample, self.order, alpha)

    def _readings(self, trial: Observed) -> dict[Metric, Reading]:
        return trial.readings.get(self.job or "", {})

    def _no_reading(self) -> Finding:
        if self.metric == "cpu":
            return new_finding("cpu-unclear", WITHHELD)
        return new_finding("no-io", f"fio reported no {self.metric} for a trial.")

    def _add_readings(self, trials: list[Observed]) -> None:
        own, *others = [self._readings(trial) for trial in trials]
        reading, lag = own[self.metric], trials[0].place - trials[-1].place
        if others:
            below = others[0][self.metric]
            reading = Reading(reading.value / below.value, max(reading.resolution, below.resolution))
            self.carry_overs = self.carry_overs or [CarryOver(arm) for arm in self.arms]
            for carry_over in self.carry_overs:
                carry_over.add(reading, trials[0].arm_before, trials[1].arm_before)
        if trials[0].short and is_pooled(self.metric):
            self.totals = self.totals or Totals()
            self.totals.add(weighted(own, self.metric), weighted(others[0], self.metric) if others else UNIT, lag)
            self.sample, self.order = self.totals.sample(), self.totals.order()
        elif others:
            self.sample.add(reading)
            self.order.add(lag, reading, self.sample)
        else:
            self.sample_of(trials[0].arm).add(reading)


def _variance(samples: list[Sample]) -> float:
    """Returns the variance of a sum of one reading from each sample."""
    return sum(sample.variance_of_mean * sample.count for sample in samples if sample.count > 1)


def _is_unproved(failure: Finding | None) -> bool:
    return failure is not None and failure.code == "setting-not-proved"
