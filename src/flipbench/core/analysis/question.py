"""One thing that a study asks, and what its rounds have shown so far."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from flipbench.core.analysis import intervals
from flipbench.core.analysis.carry_over import CarryOver
from flipbench.core.analysis.cpu import WITHHELD
from flipbench.core.analysis.intervals import Estimate, OrderTerm, Sample
from flipbench.core.analysis.pooling import Totals, weighted
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.formats.metrics import Metric, higher_is_better, percentile_of
from flipbench.core.formats.trials import Reading
from flipbench.core.planning.method import Method

# A workload that has failed this often under one arm is given up.
_MAX_FAILURES = 2


@dataclass
class Observed:
    """A counted trial, until its round closes."""

    workload: int
    arm: int
    readings: dict[Metric, Reading]
    failure: Finding | None
    # Its place in its round, and the arm of the trial before it.
    place: int = 0
    arm_before: int | None = None
    # Of the named jobs that have bounds.
    job_readings: dict[str, dict[Metric, Reading]] = field(default_factory=dict)


class Carried(NamedTuple):
    """An arm that was seen to slow the trial after it, and the logarithm of what it did to that trial's metric."""

    arm: int
    effect: float
    workload: int
    metric: Metric


@dataclass
class Question:
    """One thing that a study must find out, with its evidence so far.

    `paired` and `unpaired` compare two arms; `bound` checks an `expect`; `level` only measures.
    """

    kind: Literal["paired", "unpaired", "bound", "level"]
    workload: int
    arm: int
    metric: Metric
    baseline: int | None = None
    bound: int | None = None
    # The named job that a bound is on.
    job: str | None = None
    sample: Sample = field(default_factory=Sample)
    # The baseline's own readings, where `unpaired`.
    baseline_sample: Sample | None = None
    open: bool = True
    invalid: bool = False
    last_round: int = 0
    # Each arm that failed or stalled, to the number of its trials that were lost.
    failures: dict[int, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # Where `paired`, and the method has them.
    order: OrderTerm | None = None
    carry_overs: list[CarryOver] = field(default_factory=list)
    # A carry-over that its arms showed on another workload, at the latest look, and that its own rounds may hide.
    carried_elsewhere: Carried | None = None
    # Of its short trials, where those are pooled. `sample` and `order` are then drawn from these.
    totals: Totals | None = None
    # Its own looks, and each one's chance of a wrong interval, where they are not the plan's and the tally's.
    looks: list[int] | None = None
    alpha: float | None = None
    # What the look that it has reached, or is heading for, gets of an equal share.
    look_weight: float = 1

    @property
    def arms(self) -> tuple[int, ...]:
        return (self.arm,) if self.baseline is None else (self.arm, self.baseline)

    def start_pairing(self, method: Method) -> None:
        """Starts a `paired` question with no rounds, dropping any that it has."""
        self.sample, self.totals, self.open = Sample(), None, not self.invalid
        if method.order_term:
            self.order = OrderTerm()
        if method.carry_over:
            self.carry_overs, self.carried_elsewhere = [CarryOver(arm) for arm in self.arms], None

    def add_round(self, trials: list[Observed], expected: int, round_number: int) -> None:
        """Counts a round's trials, the arm's first, if all that were expected are there and usable."""
        if self.job:
            trials = [replace(trial, readings=trial.job_readings.get(self.job, {})) for trial in trials]
        usable = [self.screen(trial) for trial in trials]
        if len(trials) < expected or not all(usable):
            return
        self.last_round = round_number
        if len(trials) == 2:
            self._add_pair(*trials)
        elif self.baseline_sample and trials[0].arm == self.baseline:
            self.baseline_sample.add(trials[0].readings[self.metric])
        else:
            self.sample.add(trials[0].readings[self.metric])

    def estimate(self, alpha: float) -> Estimate | None:
        """Returns None where there is nothing to claim. Any carry-over is added to the interval's width."""
        other = self.baseline_sample
        if self.invalid or not self.sample.count or (other and not other.count):
            return None
        if other:
            return intervals.welch(self.sample, other, alpha)
        if self.order:
            found = intervals.estimate_with_order(self.sample, self.order, alpha)
        else:
            found = intervals.estimate(self.sample, alpha)
        return self.with_carry_over(found) if self._carried() else self._with_suspected_bias(found)

    def _with_suspected_bias(self, found: Estimate) -> Estimate:
        """Returns an estimate that shows a change, widened by what a suspected carry-over has added to that change."""
        if found.half_width is None or abs(found.mean) <= found.half_width:
            return found
        biases = [each.suspected_bias() for each in self.carry_overs]
        added = max((abs(bias) for bias in biases if bias * found.mean > 0), default=0)
        return Estimate(found.mean, found.half_width + added)

    def with_carry_over(self, found: Estimate) -> Estimate:
        """Returns an estimate with any carry-over added to its width."""
        if (carried := self._carried()) and found.half_width is not None:
            return Estimate(found.mean, found.half_width + abs(carried.effect))
        return found

    def spoiling_carry_over(self, margin: float) -> Carried | None:
        """Returns the carry-over, if it is too large for a verdict: beside the margin, and beside the change."""
        carried = self._carried()
        if carried and abs(carried.effect) > max(math.log1p(margin / 2), abs(self.sample.mean) / 3):
            return carried
        return None

    def note(self, finding: Finding) -> None:
        if all(known.code != finding.code for known in self.findings):
            self.findings.append(finding)

    def rules_out(self, carried: Carried) -> bool:
        """Returns whether its own rounds show that another workload's carry-over is not theirs too."""
        same_direction = higher_is_better(carried.metric) == higher_is_better(self.metric)
        effect = carried.effect if same_direction else -carried.effect
        return any(each.rules_out(effect) for each in self.carry_overs if each.suspect == carried.arm)

    def _carried(self) -> Carried | None:
        return self.own_carry_over() or self.carried_elsewhere

    def own_carry_over(self) -> Carried | None:
        """Returns the largest carry-over from one trial into the next that its own rounds show, or None.

        With two arms, one that slows the next trial looks just like the other speeding it up. The one that slows is
        named.
        """
        effects = {each.suspect: each.effect() for each in self.carry_overs}
        found = [Carried(arm, effect, self.workload, self.metric) for arm, effect in effects.items() if effect]
        slowing = [each for each in found if (each.effect < 0) == higher_is_better(self.metric)]
        return max(slowing or found, key=lambda each: abs(each.effect), default=None)

    def _add_pair(self, own: Observed, other: Observed) -> None:
        above, below = own.readings[self.metric], other.readings[self.metric]
        ratio = Reading(above.value / below.value, max(above.resolution, below.resolution))
        lag = own.place - other.place
        if self.totals:
            self.totals.add(weighted(own.readings, self.metric), weighted(other.readings, self.metric), lag)
            self.sample, self.order = self.totals.sample(), self.totals.order()
        else:
            self.sample.add(ratio)
            if self.order:
                self.order.add(lag, ratio, self.sample)
        for carry_over in self.carry_overs:
            carry_over.add(ratio, own.arm_before, other.arm_before)

    def screen(self, trial: Observed) -> bool:
        """Returns whether a trial can be used, and notes why not."""
        failure = trial.failure
        if not failure and self.metric not in trial.readings:
            failure = new_finding("no-io", f"fio reported no {self.metric} for a trial.")
            if self.metric == "cpu":
                failure = new_finding("cpu-unclear", WITHHELD)
        if failure:
            self.note(failure)
            failures = self.failures[trial.arm] = self.failures.get(trial.arm, 0) + 1
            self.invalid |= failure.code == "setting-not-proved" or failures >= _MAX_FAILURES
        elif percentile_of(self.metric) and trial.readings[self.metric].value >= LAST_BIN_US:
            # The reading is used, since it is slow, but it is only a lower bound.
            self.note(new_finding("outlier", f"A trial's {self.metric} was 17 s or more, where fio's scale ends."))
            self.failures.setdefault(trial.arm, 0)
        return not failure
