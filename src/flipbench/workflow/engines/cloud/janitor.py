"""The janitor: starts the state machine at clean-up for each open study whose execution has closed.

Step Functions skips its catchers when an execution is stopped or runs out of history, and its events are
best effort, so this runs on those events and every few minutes too.
"""

from aws_lambda_powertools import Logger

from flipbench.aws import sdk
from flipbench.core.errors import Transient
from flipbench.core.state.index import Index
from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record
from flipbench.core.world import World
from flipbench.workflow.engines.cloud import executions
from flipbench.workflow.steps.ending import CANCELLED, request_cancel

# A study is in the index a moment before its execution exists.
_START_SECONDS = 120
# A clean-up that fails wakes the janitor at once; without a rest they would go round for ever.
_REST_SECONDS = 240
_LONGEST_REST_SECONDS = 3600
_logger = Logger(service="flipbench")


def sweep(world: World) -> list[str]:
    """Returns the studies for which it started a clean-up. One that fails does not hold up the others."""
    index, started, failed = Index(world.table), [], []
    for study_id in index.open_ids():
        try:
            if _take_over(world, index, index.get(study_id)):
                started.append(study_id)
        except Exception:
            _logger.exception("The janitor could not look after a study", study=study_id)
            failed.append(study_id)
    for study_id in Leases(world.table).unblocked():
        world.wake(study_id)
    if failed:
        raise Transient(f"The janitor could not look after {', '.join(failed)}. See its log.")
    return started


def _take_over(world: World, index: Index, seen: Record) -> bool:
    age = world.now() - seen.owner_since
    # The first hour's clean-ups come close together, and later ones once an hour.
    rest = _REST_SECONDS if seen.clean_ups < 12 else _LONGEST_REST_SECONDS
    if seen.closed or (seen.clean_ups and age < rest):
        return False
    cause = _why_it_closed(world, seen, age)
    if cause is None:
        return False
    name = f"{seen.id}-clean-up-{seen.clean_ups + 1}"

    def change(record: Record) -> None:
        if record.owner == seen.owner and not record.closed:
            record.owner, record.owner_since, record.clean_ups = name, world.now(), seen.clean_ups + 1
            if cause == CANCELLED:
                request_cancel(record)

    # Two janitors that race choose the same name, and Step Functions starts it once.
    if index.update(seen.id, change).owner != name:
        return False
    executions.start(world, name, {"id": seen.id, "cause": cause})
    return True


def _why_it_closed(world: World, record: Record, age_seconds: float) -> str | None:
    """Returns why the study's execution ended, or None if it may still be running."""
    try:
        arn = executions.execution_arn(world, record.owner or record.id)
        execution = world.aws("stepfunctions").describe_execution(executionArn=arn)
    except Exception as error:
        if sdk.error_code(error) != "ExecutionDoesNotExist":
            raise
        return "The study's execution never started. Submit it again." if age_seconds > _START_SECONDS else None
    if execution["status"] in ("RUNNING", "PENDING_REDRIVE"):
        return None
    if execution["status"] == "ABORTED":
        return CANCELLED
    return f"The study's execution ended early ({execution.get('error') or execution['status']}). Submit it again."
