"""Announce: gives the study its final status, tells those who listen, and closes it if nothing is left to do."""

from flipbench.core.formats.results import Result
from flipbench.results.bundle import layout
from flipbench.workflow.steps.context import Context, Outcome
from flipbench.workflow.steps.ending import concluded
from flipbench.workflow.steps.leftovers import not_cleaned_up, settings_not_restored


def announce(context: Context) -> Outcome:
    """Gives the study its final status, and announces it.

    Until this step the status is `running`, so whoever sees a final one also finds the result.
    """
    record = concluded(context)
    if not record.reported:
        record.status, record.gate = "failed", "fail"
        record.cause = record.cause or "The result could not be written. `flipbench report` can rebuild it."
    given_up = record.clean_ups >= context.world.services.report_attempts
    tidy = not not_cleaned_up(context) and not context.leases.involves(context.id)
    closed = tidy and (record.reported or given_up)
    context.update(
        status=record.status,
        cause=record.cause,
        gate=record.gate,
        finished_at=record.finished_at,
        progress=record.progress.model_copy(update={"activity": record.status.capitalize()}),
        stuck=bool(settings_not_restored(context)),
        closed=closed and context.record.closed,
    )

    def read_result() -> Result | None:
        return context.bundle.read(layout.RESULT, Result) if record.reported else None

    # The study stays open until all is published, so the janitor comes back to one whose news was not.
    context.world.services.publish(context.world, context.record, read_result, list(not_cleaned_up(context).values()))
    context.update(closed=closed)
    return Outcome(branch="completed" if record.status == "completed" else "failed")
