"""The steps by name. A state of the state machine runs the step of the same name."""

from collections.abc import Callable
from importlib import import_module

from flipbench.core.errors import FlipbenchError
from flipbench.core.version import VERSION
from flipbench.workflow.steps import budget
from flipbench.workflow.steps.context import Context, Outcome
from flipbench.workflow.steps.ending import CANCELLED

# Step to its module, which is imported when first needed: most steps never draw a chart.
FORWARD = {
    "accept": "accept",
    "lease": "lease",
    "open_targets": "set_up",
    "record_originals": "set_up",
    "launch": "set_up",
    "next_block": "next_block",
    "apply": "apply",
    "measure": "measure",
    "collect": "collect",
    "settle": "settle",
    "retry_block": "next_block",
}
# In order. Each is tried whatever became of the others.
CLEAN_UP = {
    "begin_clean_up": "ending",
    "remove_files": "remove_files",
    "restore": "restore",
    "tear_down": "tear_down",
    "restore_slow": "restore",
    "release": "lease",
    "server_metrics": "server_metrics",
    "report": "report",
    "announce": "announce",
}
_ON_BLOCKS = ("next_block", "apply", "measure", "collect", "settle", "retry_block")
_TOLD_THE_CAUSE = ("retry_block", "begin_clean_up")


def run_step(name: str, context: Context, cause: str | None = None) -> Outcome:
    """Runs one step, and returns its outcome.

    A forward step is refused once the study is cancelled or out of time or money, and never sleeps past that.
    """
    allowed_seconds = float("inf")
    if name in FORWARD:
        if context.record.cancel_requested:
            raise FlipbenchError(CANCELLED)
        if context.record.cause:
            raise FlipbenchError(context.record.cause)
        if context.record.measured:
            # A step delivered late must not undo the clean-up.
            return Outcome(branch="finished")
        if name in _ON_BLOCKS and context.run_state.release != VERSION:
            raise FlipbenchError("flipbench was upgraded while this study ran. Its trials are kept, so resume it.")
        allowed_seconds = budget.seconds_allowed(context)
    step: Callable[..., Outcome] = getattr(
        import_module(f"flipbench.workflow.steps.{(FORWARD | CLEAN_UP)[name]}"), name
    )
    outcome = step(context, cause) if name in _TOLD_THE_CAUSE else step(context)
    return outcome._replace(wait_seconds=min(outcome.wait_seconds, allowed_seconds))
