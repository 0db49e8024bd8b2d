"""Turns every failure into an HTTP status and a problem document."""

import logging
from collections.abc import Iterable
from http import HTTPStatus

from flipbench.api.models import FieldError, ProblemDetails
from flipbench.aws.sdk import error_code
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, Problem, Transient
from flipbench.core.state.table import Conflict
from flipbench.workflow.deletion import StillInUse

MEDIA_TYPE = "application/problem+json"
_RETRYABLE_STATUSES = ("Throttl", "TooManyRequests", "SlowDown", "ProvisionedThroughput", "RequestLimit", "Unavailable")
_log = logging.getLogger("flipbench")


class Refused(FlipbenchError):
    """A request that is turned down with a status of its own."""

    def __init__(self, status: HTTPStatus, message: str, field: str = "") -> None:
        super().__init__(message)
        self.status, self.field = status, field


def problem_of(error: Exception) -> ProblemDetails:
    if isinstance(error, BadInput):
        return _problem(HTTPStatus.BAD_REQUEST, str(error), error.problems)
    if isinstance(error, Refused):
        return _problem(error.status, str(error), [Problem(error.field, str(error))] if error.field else [])
    if isinstance(error, NotFound):
        return _problem(HTTPStatus.NOT_FOUND, str(error))
    if isinstance(error, StillInUse):
        return _problem(HTTPStatus.CONFLICT, str(error))
    _log.error("A request failed", exc_info=error)
    if isinstance(error, Transient | Conflict) or any(word in error_code(error) for word in _RETRYABLE_STATUSES):
        said = str(error) if isinstance(error, Transient) else "The service is busy. Try again shortly."
        return _problem(HTTPStatus.SERVICE_UNAVAILABLE, said)
    said = str(error) if isinstance(error, FlipbenchError) else "The service failed. Its log says why."
    return _problem(HTTPStatus.INTERNAL_SERVER_ERROR, said)


def _problem(status: HTTPStatus, detail: str, problems: Iterable[Problem] = ()) -> ProblemDetails:
    errors = [FieldError(field=p.place, message=p.message, line=p.line) for p in problems]
    return ProblemDetails(title=status.phrase, status=status.value, detail=detail, errors=errors)
