"""How a study ends: why it stopped, and the status that follows from what clean-up achieved."""

from flipbench.core.state.records import Record
from flipbench.workflow.steps.context import DONE, Context, Outcome
from flipbench.workflow.steps.leftovers import not_cleaned_up

CANCELLED = "The study was cancelled."
_NOT_PUT_BACK = "Not everything could be put back; see the not-restored findings."
_PUT_BACK_LATE = "Not everything could be put back at first. It has been since."


def request_cancel(record: Record) -> None:
    record.cancel_requested = record.cancel_requested or not record.finished


def begin_clean_up(context: Context, cause: str | None) -> Outcome:
    """Records that the study is cleaning up, and why. The first cause is kept: a later one is likely its effect."""

    def change(record: Record) -> None:
        if not record.measured and not record.cause:
            record.cause = CANCELLED if record.cancel_requested else cause or "The study ended unexpectedly."
        record.progress.activity = "Cleaning up"
        record.progress.trials_left, record.progress.seconds_left = (0, 0), (0, 0)

    context.record = context.index.update(context.id, change)
    inventory = context.inventory
    if inventory.removals and not context.rig.remote:
        # A local removal dies with the process that began it, so it is begun again.
        inventory.removals = []
        context.save_inventory()
    if inventory.restore_started_at or inventory.tear_down_started_at:
        # Another clean-up gave up on something. This one gets its own time to wait.
        now = context.world.now()
        inventory.restore_started_at, inventory.tear_down_started_at = now, None
        inventory.restore_attempts = 0
        context.save_inventory()
    return DONE


def concluded(context: Context) -> Record:
    """Returns a copy of the record with its final status and cause. The copy is not saved."""
    record = context.record.model_copy(deep=True)
    record.finished_at = record.finished_at or context.world.now()
    if not record.measured and not record.cause:
        record.cause = CANCELLED if record.cancel_requested else "The study ended unexpectedly."
    if not_cleaned_up(context):
        record.cause = record.cause or _NOT_PUT_BACK
        record.status = "failed"
    elif record.cause == _NOT_PUT_BACK:
        record.cause = _PUT_BACK_LATE
    if record.status != "failed":
        record.status = "cancelled" if record.cause == CANCELLED else "failed" if record.cause else "completed"
    return record
