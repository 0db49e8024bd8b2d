"""Decides how far ahead to set a block's agreed start. A client that misses it runs out of step with the others."""

from flipbench.core.formats.inventory import Command
from flipbench.core.formats.trials import BlockSummary
from flipbench.core.planning.plan import Arm
from flipbench.workflow.steps.context import Context

# The next command may be a little slower than the last.
_MARGIN = 1.25
# A task's own timeout allows 15 minutes for connecting.
_LONGEST_LEAD_SECONDS = 600


def lead_seconds(context: Context, arm: Arm) -> float:
    """Returns the time to allow for a task to arrive and connect, going by what the arm's fleet last needed.

    Several clients never get less than the engine's usual time. One alone has an agreed start only for a diagnosis,
    and if it is late it takes the next minute.
    """
    usual = context.world.fleets.lead_seconds(context.rig.fleets[arm.fleet])
    if arm.fleet not in context.run_state.ready_seconds:
        return usual
    learned = min(_MARGIN * context.run_state.ready_seconds[arm.fleet], _LONGEST_LEAD_SECONDS)
    return max(learned, 0 if arm.clients == 1 else usual)


def note_readiness(context: Context, command: Command, summary: BlockSummary) -> None:
    """Records how long the slowest client of a block with trials took to be ready for the first."""
    if moments := [report.ready_at for report in summary.clients.values() if report.ready_at]:
        context.run_state.ready_seconds[command.fleet] = max(moments) - command.sent_at
