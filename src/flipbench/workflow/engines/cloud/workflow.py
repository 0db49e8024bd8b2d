"""Runs one task of the state machine.

Only one execution, the study's owner, may run its steps, and only one step at a time. So a redriven execution is
refused, and a step waits for any Lambda that outlived a stop or was delivered twice.
"""

import contextlib
import hashlib
import json
import math
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from aws_lambda_powertools import Logger
from pydantic import JsonValue

from flipbench.aws import instances
from flipbench.core.errors import BadInput, FlipbenchError, describe
from flipbench.core.formats.inventory import TargetFacts
from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record, new_id
from flipbench.core.state.table import Conflict
from flipbench.core.study.clients import Clients
from flipbench.core.study.document import read_document
from flipbench.core.study.model import Study
from flipbench.core.world import ClientsFailed, World
from flipbench.results.bundle import layout
from flipbench.workflow.engines.cloud import executions
from flipbench.workflow.steps.context import Context
from flipbench.workflow.steps.registry import run_step

_logger = Logger(service="flipbench")
_LONGEST_CAUSE = 4000


# The state machine knows errors by these class names.
class StudyFailed(Exception):
    """Raised for a failure that is not retried. The study goes to clean-up."""


class StepFailed(Exception):
    """The task is tried again."""


class Busy(Exception):
    """Another step of this study is still running."""


class Superseded(Exception):
    """This execution no longer owns the study."""


class TaskInput(StoredModel):
    step: str
    execution: str
    id: str = ""
    input: JsonValue = None
    started: datetime | None = None
    token: str | None = None
    state: dict[str, JsonValue] = {}


class LaunchQuestion(StoredModel):
    clients: Clients
    near: TargetFacts


class Summary(StoredModel):
    """What a finished execution shows in the console."""

    id: str
    status: str
    gate: str | None
    verdicts: list[str]
    report: str


class TaskOutput(StoredModel):
    id: str
    wait: int = 0
    branch: str = "next"
    cause: str | None = None
    output: Summary | None = None


def run_task(world: World, task: TaskInput, seconds_left: float) -> TaskOutput:
    """Runs one task of the state machine, and logs one line. `seconds_left` is how long the function may still run."""
    began = time.monotonic()

    def line(study: str, outcome: str) -> dict[str, Any]:
        seconds = round(time.monotonic() - began, 3)
        return {"study": study, "step": task.step, "seconds": seconds, "outcome": outcome, "execution": task.execution}

    try:
        output = _run_task(world, task, seconds_left)
    except Exception as error:
        # What the product did not foresee comes with its traceback.
        unforeseen = error.__context__ if isinstance(error, StepFailed) else None
        fields = line(task.id, type(error).__name__) | {"error": str(error)}
        _logger.error("A step failed", exc_info=unforeseen, extra=fields)
        raise
    _logger.info("A step ran", extra=line(output.id, "wait" if output.wait else output.branch))
    return output


def _run_task(world: World, task: TaskInput, seconds_left: float) -> TaskOutput:
    if task.step == "submit":
        return _submit(world, task)
    if task.step == "try_launch":
        return _try_launch(world, task)
    try:
        if task.step == "queue":
            return _queue(world, task)
        with _turn(world, task, seconds_left) as closed:
            outcome = None if closed else run_step(task.step, Context(world, task.id), _cause(task.state))
        if task.step == "announce" or outcome is None:
            return _final_output(Context(world, task.id))
        return TaskOutput(id=task.id, wait=math.ceil(outcome.wait_seconds), branch=outcome.branch)
    except (Busy, Superseded, ClientsFailed):
        raise
    except FlipbenchError as error:
        raise StudyFailed(describe(error)[:_LONGEST_CAUSE]) from None
    except Exception as error:
        raise StepFailed(describe(error)[:_LONGEST_CAUSE]) from None


def _submit(world: World, task: TaskInput) -> TaskOutput:
    given = task.input
    if isinstance(given, dict) and "id" in given and given.keys() <= {"id", "cause"}:
        cause = _cause(given)
        return TaskOutput(id=str(given["id"]), branch="clean_up" if cause else "next", cause=cause)
    # The console takes only JSON, so YAML can be pasted as one string.
    document = read_document((given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)).encode())
    began = task.started.timestamp() if task.started else world.now()
    study_id = new_id(began, hashlib.sha256(task.execution.encode()).hexdigest()[:8])
    try:
        with contextlib.suppress(Conflict):
            study = Study.parse(document.data)
            executions.enter(world, study_id, study, task.execution, submitted_by=f"execution {task.execution}")
    except BadInput as error:
        raise document.locate(error) from None
    return TaskOutput(id=study_id)


def _try_launch(world: World, task: TaskInput) -> TaskOutput:
    """Answers `flipbench doctor` with why this function's role may not launch the clients, if it may not."""
    asked = LaunchQuestion.model_validate(task.input)
    try:
        instances.try_launch(executions.stack_of(world), asked.clients, asked.near, world.now())
    except Exception as error:
        return TaskOutput(id=task.id, branch="refused", cause=describe(error)[:_LONGEST_CAUSE])
    return TaskOutput(id=task.id)


def _queue(world: World, task: TaskInput) -> TaskOutput:
    def leave_token(record: Record) -> None:
        _require_owner(record, task)
        record.wake_token = task.token

    record = Index(world.table).update(task.id, leave_token)
    if record.cancel_requested or task.id in Leases(world.table).unblocked():
        world.wake(task.id)
    return TaskOutput(id=task.id)


@contextlib.contextmanager
def _turn(world: World, task: TaskInput, seconds_left: float) -> Iterator[bool]:
    """Yields whether the study is closed, which only a repeated `announce` may find."""
    index, until = Index(world.table), world.now() + seconds_left

    def begin(record: Record) -> None:
        _require_owner(record, task)
        if record.busy_until > world.now() and record.busy_until != until:
            raise Busy("An earlier step of this study is still running.")
        record.busy_until = until

    def end(record: Record) -> None:
        record.busy_until = 0 if record.busy_until == until else record.busy_until

    closed = index.update(task.id, begin).closed
    try:
        yield closed
    finally:
        index.update(task.id, end)


def _require_owner(record: Record, task: TaskInput) -> None:
    if record.owner != task.execution or (record.closed and task.step != "announce"):
        raise Superseded(f"Study {record.id} has ended, or another execution is cleaning it up.")


def _cause(state: dict[str, JsonValue]) -> str | None:
    """Returns the message of the error that the state machine caught, unwrapped from Lambda's JSON."""
    error = state.get("error")
    if not isinstance(error, dict):
        return str(state["cause"]) if state.get("cause") else None
    try:
        return str(json.loads(str(error.get("Cause")))["errorMessage"])[:_LONGEST_CAUSE]
    except (ValueError, KeyError, TypeError):
        return f"AWS could not run a step ({error.get('Error')}: {error.get('Cause')})."[:_LONGEST_CAUSE]


def _final_output(context: Context) -> TaskOutput:
    from flipbench.results.report.sentences import headline

    record = context.record
    verdicts = headline(context.bundle.result()) if record.reported else []
    report = f"{record.bundle}/{layout.REPORT}"
    # The janitor's execution for a cancelled study has done what was asked of it.
    well = record.status == "completed" or (record.status == "cancelled" and record.clean_ups > 0)
    return TaskOutput(
        id=record.id,
        branch="completed" if well else "failed",
        cause=f"{record.cause} Report: {report}" if record.reported else record.cause,
        output=Summary(id=record.id, status=record.status, gate=record.gate, verdicts=verdicts, report=report),
    )
