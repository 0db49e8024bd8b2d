"""Resumes a study for the API. A study is resumed only once, so a repeated request starts nothing more."""

from http import HTTPStatus

from flipbench.api.backend import Backend
from flipbench.api.problems import Refused
from flipbench.core.state.records import Record
from flipbench.core.state.table import Conflict
from flipbench.workflow.steps.takeover import AlreadyResumed, ResumeOrder, request_resume


def resume_once(backend: Backend, earlier: Record, rounds: int | None, caller: str | None) -> str:
    """Returns the id of the study that resumes `earlier`, starting it unless it is already under way."""
    if not earlier.finished:
        raise Refused(
            HTTPStatus.CONFLICT, "This study is still running. Let it finish, or cancel it, and then resume it."
        )
    stack = backend.world.stack
    if stack and not earlier.bundle.startswith(f"s3://{stack.bucket}/"):
        message = "This study's bundle is in an earlier stack's bucket, which running studies may not read."
        raise Refused(HTTPStatus.CONFLICT, f"{message} Run the study again instead.")
    order = ResumeOrder(bundle=earlier.bundle, rounds=rounds)
    try:
        try:
            return _start(backend, order, caller)
        except Conflict:
            # Another request got there first.
            return _start(backend, order, caller)
    except AlreadyResumed as resumed:
        if resumed.successor.finished:
            raise Refused(HTTPStatus.CONFLICT, str(resumed)) from None
        backend.ensure_started(resumed.successor.id)
        return resumed.successor.id


def _start(backend: Backend, order: ResumeOrder, caller: str | None) -> str:
    study, rows = request_resume(backend.world, order)
    return backend.submit(study, rows, caller)
