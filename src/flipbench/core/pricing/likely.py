"""The study that a plan most likely turns into, which lies between its best case and its worst."""

import math

from flipbench.core.planning import blocks, looks
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import Extent, extent
from flipbench.core.planning.plan import Plan, Workload

# On the quiet trace of `benchmarks.time_to_answer`, a study with a change goes on for about so many rounds past its
# first look.
_FURTHER_ROUNDS = 8
_WRITING_BYTES_PER_SECOND = math.sqrt(blocks.FAST_BYTES_PER_SECOND * blocks.SLOW_BYTES_PER_SECOND)


def likely_extent(plan: Plan) -> Extent:
    """Returns what a study runs on quiet storage: a few rounds past its first look, and one check that it lasts."""
    size = extent(plan if plan.fixed_rounds else _with_likely_rounds(plan), TimeCase.BEST)
    size.preparing_seconds *= blocks.FAST_BYTES_PER_SECOND / _WRITING_BYTES_PER_SECOND
    if not plan.time_seconds:
        size.seconds += sum(trials * _further_seconds(plan, *cell) for cell, trials in size.cell_trials.items())
    return size


def _further_seconds(plan: Plan, workload: int, arm: int) -> float:
    """Returns how much longer than at best a trial takes, where the storage's speed sets its length."""
    block = blocks.Block(kind="counted", phase=0, arm=arm, workloads=[workload])
    best, worst = (blocks.trial_seconds(plan, block, workload, case) for case in TimeCase)
    return math.sqrt(best * worst) - best


def _with_likely_rounds(plan: Plan) -> Plan:
    def shortened(workload: Workload) -> Workload:
        trials = []
        for trial in workload.short_trials:
            rounds = min(trial.max_rounds, looks.first_look(plan, workload, trial.timing) + _FURTHER_ROUNDS)
            trials.append(trial.model_copy(update={"max_rounds": rounds}))
        return workload.model_copy(update={"short_trials": trials})

    first_look = max(looks.first_look(plan, workload, None) for workload in plan.workloads)
    rounds = min(plan.max_rounds, max(first_look, looks.FIRST_LOOK + _FURTHER_ROUNDS))
    workloads = [shortened(workload) for workload in plan.workloads]
    return plan.model_copy(update={"fixed_rounds": True, "max_rounds": rounds, "workloads": workloads})
