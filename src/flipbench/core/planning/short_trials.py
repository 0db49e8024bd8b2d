"""`runtime: auto`, as planned: the shorter trials that a workload may use, and how many rounds of them."""

from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import Block, TimeCase
from flipbench.core.planning.extent import overhead_seconds
from flipbench.core.planning.plan import Plan, ShortTrial, Timing, Workload
from flipbench.core.planning.turns import arm_groups

_TIMINGS = (Timing(0.25, 1), Timing(0.5, 2), Timing(1, 4), Timing(3, 6))
# The rounds' worth of time that is left for the full-length pilot trials.
_PILOT_ROUNDS = 3


def plan_short_trials(plan: Plan, stated_rounds: int | None) -> None:
    """Fills in each `auto` workload's short trials, or notes why it has none.

    Unless the study states its rounds, they are as many as fit in the time of its full-length rounds.
    """
    for number, workload in enumerate(plan.workloads):
        if workload.auto and not full_length_reason(plan, workload):
            for timing in _timings(plan, workload):
                rounds = stated_rounds or _rounds_in_time(plan, number, timing)
                workload.short_trials.append(ShortTrial(timing=timing, max_rounds=rounds))


def full_length_reason(plan: Plan, workload: Workload) -> str | None:
    """Returns why a workload cannot use short trials, whatever its pilot might show."""
    if workload.metric == "capacity":
        return "a queue near its limit takes time to build, so a short trial would show too high a capacity"
    # Slow noise cancels between neighbours, but a level from trials close together would seem surer than it is.
    if len(plan.arms) == 1 or workload.bounds:
        return "a level of its own, unlike a comparison, needs trials that are spread over time"
    if workload.metric == "cpu":
        return "CPU time is counted in ticks, which are too coarse for short ones"
    if workload.cells[0].metadata_operation:
        return "fio logs nothing of how metadata operations settle"
    if plan.phases > 1:
        return "a slow setting keeps some arms from taking turns"
    if plan.settle:
        return "the wait for tiering would outlast a short trial"
    if plan.clients_may_drift:
        return "syncing buffered writes puts several clients too far out of step for a short trial"
    if len({cell.ramp_seconds for cell in workload.cells}) > 1:
        return "its arms have different ramps"
    if not _timings(plan, workload):
        return "the time between trials would outlast a short one"
    return None


def _timings(plan: Plan, workload: Workload) -> list[Timing]:
    """Returns the timings that measure for at least as long as each trial waits."""
    waits = []
    flips = len(arm_groups(plan, [*range(len(plan.arms))])) > 1
    for number, (arm, cell) in enumerate(zip(plan.arms, workload.cells, strict=True)):
        wait = cell.pause_seconds
        if arm.clients > 1:
            wait += blocks.SLACK_SECONDS
        if flips:
            # Only half of its share counts: under slow noise, more rounds are worth more than longer trials.
            wait += overhead_seconds(plan, number, TimeCase.BEST) / len(plan.workloads) / 2
        waits.append(wait)
    ramp_seconds = workload.cells[0].ramp_seconds
    worthwhile = [timing for timing in _TIMINGS if timing.runtime_seconds >= max(waits)]
    return [Timing(min(timing.ramp_seconds, ramp_seconds), timing.runtime_seconds) for timing in worthwhile]


def _rounds_in_time(plan: Plan, workload: int, timing: Timing) -> int:
    full = Block(kind="counted", phase=0, arm=0, workloads=[workload])
    short = full.model_copy(update={"timings": {workload: timing}})
    shared_overhead = 0.0
    if len(arm_groups(plan, [*range(len(plan.arms))])) > 1:
        shared_overhead = overhead_seconds(plan, 0, TimeCase.BEST) / len(plan.workloads)
    full_seconds = blocks.block_seconds(plan, full) + shared_overhead
    short_seconds = blocks.block_seconds(plan, short) + shared_overhead
    rounds = int((plan.looks[-1] - _PILOT_ROUNDS) * full_seconds / short_seconds)
    return max(rounds - rounds % 2, plan.looks[-1])
