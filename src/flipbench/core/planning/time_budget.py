"""`stop.time`, as planned: the rounds that it allows, and whether it is enough for a verdict."""

import math

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.planning import blocks, stages
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import Extent, rest_seconds, set_up_seconds
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Course

# Allows for what the estimate leaves out, such as writing the report.
_HEADROOM = 1.1


def fit_rounds_to_time(plan: Plan) -> None:
    """Raises the budget of rounds where `stop.time` has room for more."""
    if plan.time_seconds:
        plan.max_rounds = max(plan.max_rounds, 2 * int(plan.time_seconds / _round_seconds(plan) / 2))


def plan_verdict_time(plan: Plan) -> None:
    """Works out the time that a verdict needs. Notes if `stop.time` is less, or else fits the long trials after it."""
    if plan.time_seconds:
        needed = _seconds_until(plan, stages.planned_courses(plan))
        plan.verdict_seconds = needed * _HEADROOM
        if plan.time_seconds < needed:
            enough = time_flag(plan.verdict_seconds)
            plan.notices.append(f"The time is too short for a verdict, which needs about --time {enough}.")
        seconds_each = int((plan.time_seconds - plan.verdict_seconds) / len(plan.arms))
        for workload in plan.workloads:
            # A much shorter one would show little, and the result had better say that there was no check.
            if workload.first_timing and seconds_each > max(sum(workload.first_timing), workload.sustain_seconds / 2):
                workload.sustain_seconds = min(workload.sustain_seconds, seconds_each)


def refuse_if_no_round_fits(plan: Plan, place: str) -> None:
    """Refuses a time in which the study could not even give figures."""
    one_round = {number: course.at_most(1) for number, course in stages.planned_courses(plan).items()}
    if plan.time_seconds and plan.time_seconds < (needed := _seconds_until(plan, one_round)):
        enough = time_flag(max(needed * _HEADROOM, 0 if plan.resumptions else plan.verdict_seconds))
        raise BadInput(place, f"Not even one round fits in that time. Give it at least {enough}.")


def time_flag(seconds: float) -> str:
    """Returns a duration, rounded up, as `--time` takes it."""
    return units.fio_duration(5 * math.ceil(seconds / 5)) if seconds <= 115 else f"{math.ceil(seconds / 60)}m"


def _round_seconds(plan: Plan) -> float:
    """Returns the time of a phase's first counted round."""
    total = Extent()
    for stage in stages.counted_stages(plan, 0, stages.planned_courses(plan), TimeCase.BEST)[:1]:
        total.add_round(plan, stage.one_round(plan), TimeCase.BEST)
    return total.seconds


def _seconds_until(plan: Plan, courses: dict[int, Course]) -> float:
    """Returns the least time in which a study runs each course to its next look."""
    case, total = TimeCase.BEST, Extent()
    for phase in range(plan.phases):
        total.add_queue(plan, blocks.preparing_blocks(plan, phase) + blocks.soaking_blocks(plan, phase), case)
        counted = stages.counted_stages(plan, phase, courses, case)
        for stage in (*stages.opening_stages(plan, phase, courses, case), *counted):
            total.add_stage(plan, stage, case)
        # No rest comes before the first round.
        total.seconds -= rest_seconds(plan, counted[0]) if counted else 0
    return total.seconds + set_up_seconds(plan, case)
