"""Reads a volume's own counters while a block runs, so that each trial has some readings within it."""

import logging

from flipbench.core.planning.blocks import cell_of
from flipbench.workflow.steps.context import Context

_SAMPLES_PER_TRIAL = 4
# Two rounds give each figure an interval. Later ones are left undisturbed.
_ROUNDS = 2
_SHORTEST_LOCAL_SECONDS, _SHORTEST_REMOTE_SECONDS = 0.5, 2.25
# On AWS each reading is a poll, and an execution has room for only so many.
_MAX_REMOTE_POLLS = 200
# For a trial that runs until its files are written.
_ASSUMED_RUNTIME_SECONDS = 10


def sampling_seconds(context: Context) -> float | None:
    """Returns the time between readings of the present block, or None if it gets none."""
    plan, run_state, remote = context.plan, context.run_state, context.rig.remote
    block = run_state.schedule.queue[0]
    if not plan.target_of(plan.arms[block.arm]).has_counters or run_state.counters_failed:
        return None
    if block.kind != "counted" or block.round > _ROUNDS:
        return None
    if remote and run_state.polls >= _MAX_REMOTE_POLLS:
        return None
    cells = (cell_of(plan, turn, number) for turn in run_state.schedule.command(plan) for number in turn.workloads)
    spacings = ((cell.runtime_seconds or _ASSUMED_RUNTIME_SECONDS) / _SAMPLES_PER_TRIAL for cell in cells)
    shortest = _SHORTEST_REMOTE_SECONDS if remote else _SHORTEST_LOCAL_SECONDS
    return min((spacing for spacing in spacings if spacing >= shortest), default=None)


def take_sample(context: Context) -> None:
    """Adds one reading to the run's state, unsaved.

    The figures only explain, so a failure never ends the study. It does end the readings: a server may lock an
    account whose replies keep being lost, and restoring needs that account.
    """
    run_state = context.run_state
    access = context.access(context.plan.arms[run_state.schedule.queue[0].arm].target)
    try:
        sample = access.target.read_counters(access)
    except Exception:
        logging.getLogger("flipbench").info("The volume's counters could not be read", exc_info=True)
        run_state.counters_failed = True
        return
    if sample:
        run_state.counters.append(sample)
