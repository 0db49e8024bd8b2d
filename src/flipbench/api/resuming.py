"""Resumes a study for the API. A study is resumed only once, so a repeated request starts nothing more."""

from http import HTTPStatus
from typing import NamedTuple

from flipbench.api.backend import Backend
from flipbench.api.problems import Refused
from flipbench.api.queries import ResumeQuery
from flipbench.core.state.records import Record
from flipbench.core.state.table import Conflict
from flipbench.results.bundle.owner import bundle_of
from flipbench.workflow.steps.takeover import AlreadyResumed, ResumeOrder, StillRunning, request_resume, require_ended


class Resumed(NamedTuple):
    id: str
    # The least and the most time that it will take, if it has only just been submitted.
    seconds: tuple[float, float] | None = None


def resume_once(backend: Backend, earlier: Record, query: ResumeQuery, caller: str | None) -> Resumed:
    """Returns the study that resumes `earlier`, starting it unless it is already under way."""
    order = _checked_order(backend, earlier, query)
    try:
        try:
            return _start(backend, order, caller)
        except Conflict:
            # Another request got there first.
            return _start(backend, order, caller)
    except AlreadyResumed as resumed:
        if resumed.successor is None or resumed.successor.finished:
            raise Refused(HTTPStatus.CONFLICT, str(resumed)) from None
        backend.ensure_started(resumed.successor.id)
        return Resumed(resumed.successor.id)


def resume_seconds(backend: Backend, earlier: Record, query: ResumeQuery) -> tuple[float, float]:
    """Returns the least and the most time that resuming would take. It refuses what resuming would."""
    try:
        request = request_resume(backend.world, _checked_order(backend, earlier, query))
    except AlreadyResumed as resumed:
        raise Refused(HTTPStatus.CONFLICT, str(resumed)) from None
    backend.check(request.study)
    return request.seconds


def _checked_order(backend: Backend, earlier: Record, query: ResumeQuery) -> ResumeOrder:
    try:
        # A queued study has no bundle yet, so this comes before reading it.
        require_ended(earlier)
    except StillRunning as running:
        raise Refused(HTTPStatus.CONFLICT, str(running)) from None
    stack = backend.world.stack
    if stack and not earlier.bundle.startswith(f"s3://{stack.bucket}/"):
        message = "This study's bundle is in an earlier stack's bucket, which running studies may not read."
        raise Refused(HTTPStatus.CONFLICT, f"{message} Run the study again instead.")
    bundle_of(backend.world, earlier).check()
    return ResumeOrder(bundle=earlier.bundle, rounds=query.rounds, time_seconds=query.time)


def _start(backend: Backend, order: ResumeOrder, caller: str | None) -> Resumed:
    request = request_resume(backend.world, order)
    if request.foreign_side_effects:
        raise Refused(HTTPStatus.CONFLICT, "This bundle has hooks, commands or mounts, which the API does not run.")
    return Resumed(backend.submit(request.study, request.rows, caller), request.seconds)
