"""Carry-over between arms: the largest that a study has shown, and what it does to an interval and a verdict."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.decision.goals import DECIDED
from flipbench.core.decision.judge import Caveat
from flipbench.core.decision.question import Question
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.metrics import Metric, higher_is_better
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.turns import arm_groups
from flipbench.core.stats.intervals import Estimate

# For a trial that ends when its bytes are done.
_ASSUMED_TRIAL_SECONDS = 60


class Carried(NamedTuple):
    """An arm that was seen to slow the trial after it, and the logarithm of what it did to that trial's metric."""

    arm: int
    effect: float
    workload: int
    metric: Metric


class CarryOvers:
    """The carry-overs that a study's comparisons show."""

    def __init__(self, plan: Plan, questions: list[Question]) -> None:
        self._plan = plan
        self._by_arms: dict[tuple[int, ...], list[Carried]] = {}
        for question in questions:
            if carried := _own(plan, question):
                self._by_arms.setdefault(question.arms, []).append(carried)

    def largest(self, question: Question) -> Carried | None:
        """Returns the largest carry-over that may have moved a question's figure.

        Where arms take turns block by block, only a block's first trial follows the other arm. A workload that seldom
        came first cannot see a carry-over, so there any workload's counts. Only comparisons can show one, but it moves
        the levels of their arms too.
        """
        found = [
            carried
            for arms, seen in self._by_arms.items()
            if set(question.arms) <= set(arms)
            for carried in seen
            if carried.workload == question.workload or len(arm_groups(self._plan, list(arms))) > 1
        ]
        return max(found, key=lambda carried: abs(carried.effect), default=None)


def widened(question: Question, estimate: Estimate, carried: Carried | None) -> Estimate:
    """Returns an estimate with a carry-over added to its width, or else with what a suspected one adds to a change."""
    if estimate.half_width is None:
        return estimate
    if carried:
        return Estimate(estimate.mean, estimate.half_width + abs(carried.effect))
    shows_change = abs(estimate.mean) > estimate.half_width
    biases = [each.suspected_bias() for each in question.carry_overs if shows_change]
    added = max((abs(bias) for bias in biases if bias * estimate.mean > 0), default=0)
    return Estimate(estimate.mean, estimate.half_width + added)


def caveats(plan: Plan, question: Question, carried: Carried) -> Iterator[Caveat]:
    """A carry-over that is large beside both the margin and the change leaves a comparison with no verdict."""
    harmless = max(math.log1p(plan.margin / 2), abs(question.sample.mean) / 3)
    if not question.compares or abs(carried.effect) <= harmless:
        return
    # A backlog seldom takes longer to clear than it took to build.
    cell = plan.workloads[question.workload].cells[carried.arm]
    load_seconds = cell.ramp_seconds + (cell.runtime_seconds or _ASSUMED_TRIAL_SECONDS)
    pause = units.fio_duration(math.ceil(2 * cell.pause_seconds + load_seconds))
    effect = f"{carried.metric} was {abs(math.expm1(carried.effect)):.0%} {'higher' if carried.effect > 0 else 'lower'}"
    trial = "a trial"
    if carried.workload != question.workload:
        trial = f"a trial of '{plan.workloads[carried.workload].name}'"
    finding = new_finding(
        "carry-over",
        f"In {trial} that followed one under '{plan.arms[carried.arm].name}', {effect}, so no verdict is given.",
        f"Try trial.pause: {pause}, so that the effect of a trial is over before the next.",
    )
    yield Caveat("carry-over", finding, DECIDED)


def _own(plan: Plan, question: Question) -> Carried | None:
    """Returns the largest carry-over that a comparison's own rounds show.

    With two arms, one that slows the next trial looks just like the other speeding it up. The one that slows is named.
    """
    effects = {each.suspect: each.effect() for each in question.carry_overs}
    found = [Carried(arm, effect, question.workload, question.metric) for arm, effect in effects.items() if effect]
    falls_when_slowed = higher_is_better(question.metric, plan.workloads[question.workload].figure)
    slowing = [each for each in found if (each.effect < 0) == falls_when_slowed]
    return max(slowing or found, key=lambda each: abs(each.effect), default=None)
