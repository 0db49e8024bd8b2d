"""`stop.time`, as planned: the rounds that it allows, and whether it is enough for a verdict."""

import math

from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.fio.options import read_share
from flipbench.core.planning import blocks, stages
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import Extent, clean_up_seconds, extent, rest_seconds, set_up_seconds
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.resumption import Course
from flipbench.core.planning.stages import Stage

# Trials take a little longer than is planned for them, and on a busy machine much longer.
_HEADROOM, _ADVICE_HEADROOM = 1.1, 1.3


def fit_rounds_to_time(plan: Plan) -> None:
    """Raises the budget of rounds where `stop.time` has room for more."""
    if plan.time_seconds:
        plan.max_rounds = max(plan.max_rounds, 2 * int(plan.time_seconds / _round_seconds(plan) / 2))


def plan_verdict_time(plan: Plan) -> None:
    """Works out the time that a verdict needs, and fits the long trials into what `stop.time` has beyond that."""
    if plan.time_seconds:
        plan.verdict_seconds = _seconds_until(plan, stages.planned_courses(plan))
        seconds_each = int((plan.time_seconds - _HEADROOM * plan.verdict_seconds) / len(plan.arms))
        for workload in plan.workloads:
            # A much shorter one would show little, and the result had better say that there was no check.
            if workload.first_timing and seconds_each > max(sum(workload.first_timing), workload.sustain_seconds / 2):
                workload.sustain_seconds = min(workload.sustain_seconds, seconds_each)


def refuse_if_no_round_fits(plan: Plan, place: str) -> None:
    """Refuses a time in which the study could not even give figures."""
    one_round = {number: course.at_most(1) for number, course in stages.planned_courses(plan).items()}
    if plan.time_seconds and plan.time_seconds < (needed := _seconds_until(plan, one_round)):
        enough = advised_time(max(needed, 0 if plan.resumptions else plan.verdict_seconds))
        raise BadInput(place, f"Not even one round fits in that time. Give it at least {enough}.")


def refuse_if_no_check_fits(plan: Plan, checks: Stage) -> None:
    """Refuses a time that is too short for the long trials which are all that a resumed study has to run."""
    needed = _seconds_until(plan, {}) + Extent.of(plan, [checks], TimeCase.WORST).seconds + clean_up_seconds(plan)
    if plan.time_seconds and plan.time_seconds < _HEADROOM * needed:
        enough = time_flag(_HEADROOM * needed)
        raise BadInput(
            "time", f"Only long trials are left, and they do not fit in that time. Give it at least {enough}."
        )


def time_notices(plan: Plan) -> list[str]:
    """Returns what `plan` says of a time that is too short for a verdict."""
    if not plan.time_seconds or plan.time_seconds >= plan.verdict_seconds:
        return []
    return [f"The time is too short for a verdict, which needs about --time {advised_time(plan.verdict_seconds)}."]


def writing_seconds(plan: Plan) -> float:
    """Returns about how long the first arm's trials write, if all its rounds run and one long trial writes too."""
    writers = [n for n, w in enumerate(plan.workloads) if any(read_share(job) < 1 for job in w.cells[0].jobs)]
    loads = extent(plan, TimeCase.WORST, checks=False).load_seconds
    long_seconds = max((plan.workloads[number].sustain_seconds for number in writers), default=0)
    return sum(loads.get((number, 0), 0) for number in writers) + long_seconds


def advised_time(seconds: float) -> str:
    """Returns the `--time` to advise for work that is estimated to take so long."""
    return time_flag(_ADVICE_HEADROOM * seconds)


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
