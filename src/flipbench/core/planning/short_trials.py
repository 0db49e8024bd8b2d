"""Trials that flipbench shortens, under `runtime: auto` or to fit `stop.time`: their lengths and their rounds."""

import math

from flipbench.core.formats.trials import Timing
from flipbench.core.planning import blocks
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import Extent, overhead_seconds, set_up_seconds
from flipbench.core.planning.long_trials import TIME_SHARE
from flipbench.core.planning.looks import FIRST_CLOSE_LOOK, FIRST_LOOK, ROUND_SPACING_SECONDS, USUAL_ROUNDS
from flipbench.core.planning.plan import Plan, ShortTrial, Workload
from flipbench.core.planning.stages import Stage
from flipbench.core.planning.turns import arm_groups

_TIMINGS = (Timing(0.25, 1), Timing(0.5, 2), Timing(1, 4), Timing(3, 6))


def plan_short_trials(plan: Plan, stated_rounds: int | None) -> None:
    """Fills in the short trials that each workload may use, starting with the one that it tries first.

    Unless the study states its rounds, they are as many as fit in half the time of its full-length rounds.
    """
    choices = {
        number: _timings(plan, workload)
        for number, workload in enumerate(plan.workloads)
        if may_shorten(plan, workload) and not full_length_reason(plan, workload)
    }
    if not choices:
        return
    # Full length comes last, as None.
    lengths: list[float | None] = [*(timing.runtime_seconds for timing in _TIMINGS), None]
    round_seconds = {length: _round_seconds(plan, choices, length) for length in lengths}
    # Short trials learn several times as much in a second, so they get half the time.
    budget_seconds = max(plan.max_rounds * round_seconds[None] / 2, plan.time_seconds or 0)
    for number, timings in choices.items():
        workload = plan.workloads[number]
        first = _first_length(plan, workload, round_seconds)
        for timing in timings:
            if first is not None and timing.runtime_seconds >= first:
                seconds = max(round_seconds[timing.runtime_seconds], workload.spaced * ROUND_SPACING_SECONDS)
                # A longer trial is no use unless the time has room for its first look, after the pair that chose it.
                look = FIRST_LOOK if workload.spaced else FIRST_CLOSE_LOOK
                if workload.short_trials and (look + 2) * seconds > _measuring_seconds(plan):
                    break
                rounds = max(2 * int(budget_seconds / seconds / 2), plan.max_rounds)
                workload.short_trials.append(ShortTrial(timing=timing, max_rounds=stated_rounds or rounds))


def may_shorten(plan: Plan, workload: Workload) -> bool:
    """Returns whether the study leaves the length of a workload's trials to flipbench."""
    return workload.auto or bool(plan.time_seconds and workload.runtime_left_out)


def full_length_reason(plan: Plan, workload: Workload) -> str | None:
    """Returns why a workload cannot use short trials, whatever the storage does."""
    if workload.metric == "capacity":
        return "a queue near its limit takes time to build, so a short trial would show too high a capacity"
    if not plan.time_seconds and (len(plan.arms) == 1 or workload.bounds):
        return "a level of its own, unlike a comparison, needs trials that are spread over time"
    if "cpu" in (workload.metric, *(bound.metric for bound in workload.bounds)):
        return "CPU time is counted in ticks, which are too coarse for short ones"
    if workload.cells[0].metadata_operation:
        return "making the files of a metadata trial would outlast a short one"
    if plan.phases > 1:
        return "a slow setting keeps some arms from taking turns"
    if plan.settle:
        return "the wait for tiering would outlast a short trial"
    if plan.clients_may_drift:
        return "syncing buffered writes puts several clients too far out of step for a short trial"
    if len({cell.ramp_seconds for cell in workload.cells}) > 1:
        return "the arms have different ramps"
    if not _timings(plan, workload):
        return "the ramp or the time between trials would outlast a short one"
    return None


def first_length_reason(plan: Plan, workload: Workload) -> str:
    """Returns why a workload whose length is left to flipbench starts with the trials that it does."""
    if reason := full_length_reason(plan, workload):
        return reason
    if plan.time_seconds and not workload.auto:
        return "that is the length which fits stop.time"
    if workload.spaced:
        return f"rounds must be {ROUND_SPACING_SECONDS} s apart where noise does not cancel between the arms"
    if not workload.short_trials:
        return "short trials would pass the limits on a study's size"
    return "runtime: auto takes the shortest length that outlasts the waits around a trial"


def _first_length(plan: Plan, workload: Workload, round_seconds: dict[float | None, float]) -> float | None:
    """Returns the run time to start with, or None for full length. `round_seconds` has a round's time at each."""
    shortest = next(iter(round_seconds))
    if not plan.time_seconds:
        # Rounds that must be spread out anyway may as well spend that time measuring.
        needed = ROUND_SPACING_SECONDS if workload.spaced else 0
        return next((length for length, seconds in round_seconds.items() if seconds >= needed), None)
    available = _measuring_seconds(plan)
    longest = 0 if workload.auto else available / USUAL_ROUNDS
    if workload.spaced:
        longest = max(longest, min(ROUND_SPACING_SECONDS, available / FIRST_LOOK))
    fitting = [length for length, seconds in round_seconds.items() if int(seconds) <= longest]
    return fitting[-1] if fitting else shortest


def _measuring_seconds(plan: Plan) -> float:
    """Returns the time that `stop.time` leaves for counted trials."""
    return ((plan.time_seconds or math.inf) - set_up_seconds(plan, TimeCase.BEST)) * (1 - TIME_SHARE)


def _round_seconds(plan: Plan, choices: dict[int, list[Timing]], length: float | None) -> float:
    """Returns the time of a round of all workloads, where each takes its first timing of that length or more."""
    timings = {}
    for number, own in choices.items():
        if long_enough := [timing for timing in own if length and timing.runtime_seconds >= length]:
            timings[number] = long_enough[0]
    everything = {arm: set(range(len(plan.workloads))) for arm in range(len(plan.arms))}
    total = Extent()
    total.add_round(plan, Stage("counted", 0, everything, timings=timings).one_round(plan), TimeCase.BEST)
    return total.seconds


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
    if workload.ramp_stated:
        # A stated ramp says what is to be measured, so it is kept whole. Only a trial twice as long is worth it.
        waits.append(2 * ramp_seconds)
    worthwhile = [timing for timing in _TIMINGS if timing.runtime_seconds >= max(waits)]
    return [timing._replace(ramp_seconds=ramp_seconds) if workload.ramp_stated else timing for timing in worthwhile]
