"""Decides when to ask whether a command has finished.

The clients stand idle from a command's end until it is seen, but each poll costs nine of an execution's 25,000 history
events. So the first poll is aimed at the likely end, and polls grow sparser as a study uses them up.
"""

from flipbench.core.formats.inventory import Command
from flipbench.core.formats.trials import BlockSummary
from flipbench.workflow.steps.context import Context, RunState

_SHORTEST_SECONDS = 3
_SHORTEST_SPARSE_SECONDS = 30
# A command may be a little quicker than the last.
_OVERRUN_SHARE = 0.8
# Until a study has used this many polls, it is late by at most a tenth of a command's overrun.
_FINE_POLLS = 200


def first_poll_at(context: Context, command: Command) -> float:
    """Returns the earliest time at which the command is likely to have been handed in."""
    run_state = context.run_state
    block = run_state.schedule.queue[0]
    # A diagnosis starts at agreed times, so its `due_at` already allows for connecting.
    overrun = 0 if block.kind == "diagnose" else run_state.overruns.get(block.arm, 0)
    likely_seconds = _OVERRUN_SHARE * max(overrun, 0)
    if not context.rig.remote:
        return command.due_at + likely_seconds
    if run_state.polls_closely:
        # Handing in the results takes a moment too.
        return command.due_at + likely_seconds + _SHORTEST_SECONDS
    return command.due_at + max(2 * likely_seconds, _SHORTEST_SPARSE_SECONDS)


def next_poll_seconds(context: Context, command: Command) -> float:
    """Returns how long to wait after a poll that found the command still running."""
    now = context.world.now()
    seconds = max(first_poll_at(context, command) - now, _spacing_seconds(context.run_state, now - command.due_at))
    return min(seconds, command.timeout_at - now + 1)


def note_overrun(context: Context, command: Command, summary: BlockSummary) -> None:
    """Records how long after its known length a command's last trial ended."""
    if summary.kind != "diagnose":
        run_state = context.run_state
        run_state.overruns[run_state.schedule.queue[0].arm] = summary.trials[-1].ended_at - command.due_at


def _spacing_seconds(run_state: RunState, overdue_seconds: float) -> float:
    if run_state.polls < _FINE_POLLS:
        return max(_SHORTEST_SECONDS, overdue_seconds / 10)
    if run_state.polls_closely:
        return max(_SHORTEST_SECONDS, overdue_seconds / 4)
    return max(_SHORTEST_SPARSE_SECONDS, 3 * overdue_seconds)
