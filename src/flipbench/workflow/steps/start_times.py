"""Decides how far ahead to set a block's agreed start. A client that misses it runs out of step with the others."""

from flipbench.core.formats.inventory import Command
from flipbench.core.formats.trials import BlockSummary
from flipbench.workflow.steps.context import Context

# The next command may be a little slower than the last.
_MARGIN = 1.25
# A task's own timeout allows 15 minutes for connecting.
_LONGEST_LEAD_SECONDS = 600


def lead_seconds(context: Context, fleet: int) -> float:
    """Returns the engine's usual time for a task to arrive and connect, or more if the fleet last needed more."""
    usual = context.world.fleets.lead_seconds(context.rig.fleets[fleet])
    learned = _MARGIN * context.run_state.ready_seconds.get(fleet, 0)
    return max(usual, min(learned, _LONGEST_LEAD_SECONDS))


def note_readiness(context: Context, command: Command, summary: BlockSummary) -> None:
    """Records how long the slowest client of a block with trials took to be ready for the first."""
    if moments := [report.ready_at for report in summary.clients.values() if report.ready_at]:
        context.run_state.ready_seconds[command.fleet] = max(moments) - command.sent_at
