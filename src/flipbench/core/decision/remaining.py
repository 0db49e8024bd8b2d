"""Estimates the trials and time left in a running study, corrected by how long its blocks have taken so far."""

from dataclasses import replace
from typing import NamedTuple

from flipbench.core.decision.allowance import UNPACED, Pace
from flipbench.core.decision.outstanding import Outstanding
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.planning import blocks, stages
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import Extent, seconds_between_phases
from flipbench.core.planning.plan import Plan
from flipbench.core.planning.stages import Stage


class Remaining(NamedTuple):
    trials: int
    seconds: float


def remaining(plan: Plan, schedule: BlockSchedule, left: Outstanding, pace: Pace) -> tuple[Remaining, Remaining]:
    """Returns the least and the most that is left. Clean-up is not counted, and nor is `stop.time`."""
    least, most = (_remaining(plan, schedule, left, pace, case) for case in TimeCase)
    return least, Remaining(most.trials, max(least.seconds, most.seconds))


def _remaining(plan: Plan, schedule: BlockSchedule, left: Outstanding, pace: Pace, case: TimeCase) -> Remaining:
    paced = Extent.of_queue(plan, [block for block in schedule.queue if block.kind not in UNPACED], case)
    unpaced = Extent.of_queue(plan, [block for block in schedule.queue if block.kind in UNPACED], case)
    for phase in range(schedule.phase, plan.phases) if schedule.stage != "finished" else ():
        begun = phase == schedule.phase and schedule.stage != "start"
        if not begun:
            unpaced.add_queue(plan, blocks.preparing_blocks(plan, phase) + blocks.soaking_blocks(plan, phase), case)
        if phase and (not begun or (schedule.queue and schedule.queue[0].kind == "prepare")):
            unpaced.seconds += seconds_between_phases(plan, case)
        for stage in _stages_left(plan, schedule if begun else None, left, phase, case):
            (unpaced if stage.kind in UNPACED else paced).add_stage(plan, stage, case)
    return Remaining(paced.trials + unpaced.trials, paced.seconds * pace.factor(case) + unpaced.seconds)


def _stages_left(plan: Plan, begun: BlockSchedule | None, left: Outstanding, phase: int, case: TimeCase) -> list[Stage]:
    """Returns a phase's stages, less what has begun. `begun` is the schedule, if it is in that phase."""
    courses = begun.courses if begun else stages.planned_courses(plan)
    stage, done = (begun.stage, begun.other_rounds) if begun else ("start", {})
    found = []
    if stage in ("start", "warmup", "counted"):
        warm_up, search = stages.opening_stages(plan, phase, courses, case)
        found = [
            warm_up,
            *([search] if left.is_searching() else []),
            *stages.counted_stages(plan, phase, courses, case),
        ]
    checks = []
    if stage != "diagnose" and (case is TimeCase.WORST or not (left.has_begun_checking(phase) or "long" in done)):
        checks = stages.checking_stages(plan, phase, left.timings(), case)
    skipped = left.undiagnosed() | stages.diagnosed_by(plan, checks) | (begun.diagnosed if begun else set())
    if case is TimeCase.BEST and not plan.diagnose_rounds:
        # At best, each comparison that goes on ends as `same`, and needs no diagnosis.
        skipped |= {(w, arm) for w, course in courses.items() for arm in course.arms if plan.arms[arm].baseline}
    found += [*checks, stages.diagnosis_stage(plan, phase, skipped)]
    return [replace(each, rounds=max(each.rounds - done.get(each.name, 0), 0)) for each in found]
