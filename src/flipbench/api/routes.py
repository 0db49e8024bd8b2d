"""The routes. The resolver, the OpenAPI document and the manual's list are all made from this table."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from flipbench.api.backend import Backend
from flipbench.api.bodies import schedule_in, study_in
from flipbench.api.idempotency import submit_once
from flipbench.api.models import (
    FilePage,
    Link,
    ResumePlan,
    StudyDocument,
    StudyPage,
    StudyRounds,
    StudyStatus,
    StudySummary,
    TrialPage,
)
from flipbench.api.queries import (
    DeleteQuery,
    HistoryQuery,
    NoQuery,
    PageQuery,
    ReindexQuery,
    ResumeQuery,
    SeriesQuery,
    StudiesQuery,
    TrialsQuery,
)
from flipbench.api.resuming import resume_once, resume_seconds
from flipbench.api.views import Views, checked_id, gone
from flipbench.core.errors import BadInput
from flipbench.core.formats.housekeeping import Deletion, ReindexPage
from flipbench.core.formats.results import Result
from flipbench.core.formats.schedules import Schedule, SchedulePage
from flipbench.core.models import InputModel
from flipbench.core.state.records import Record
from flipbench.results.bundle import layout
from flipbench.results.history.catalog import SeriesPage, list_series
from flipbench.results.history.lines import History, read_history
from flipbench.results.outlook import Outlook, Span
from flipbench.workflow.engines.cloud.expressions import parse_schedule_name

Q = TypeVar("Q", bound=InputModel)
# Lambda returns at most 6 MB, and escapes the body once more on the way.
MAX_INLINE_BYTES = 2_000_000
# A presigned address carries a session token, and takes about 2 KB.
_PAGE_FILES = 500


@dataclass(frozen=True)
class Request(Generic[Q]):
    backend: Backend
    # The `{id}` or `{name}` in the path.
    subject: str
    query: Q
    body: bytes
    idempotency_key: str | None
    # The IAM identity that signed the request.
    caller: str | None = None

    @property
    def views(self) -> Views:
        return Views(self.backend.world)


class SeeOther(NamedTuple):
    link: Link


def plan_study(request: Request[NoQuery]) -> Outlook:
    """Check a study, and say what it will take. Nothing is started."""
    with study_in(request.body) as study:
        return request.backend.plan(study)


def submit_study(request: Request[NoQuery]) -> StudySummary:
    """Start a study."""
    with study_in(request.body) as study:
        study_id = submit_once(request.backend, study, request.idempotency_key, request.caller)
    return request.views.summary(request.views.record(study_id))


def list_studies(request: Request[StudiesQuery]) -> StudyPage:
    """List studies, newest first. With filters a page may be short, or empty, and still have a `next`."""
    request.backend.notice_killed()
    return request.views.page(request.query)


def get_study(request: Request[NoQuery]) -> StudyStatus:
    """A study's status, progress and time left, its first 500 verdicts so far and, on AWS, what it has spent."""
    request.backend.notice_killed()
    return request.views.status(request.subject)


def get_document(request: Request[NoQuery]) -> StudyDocument:
    """The study as it was submitted, to run it again."""
    return request.views.document(request.subject)


def delete_study(request: Request[DeleteQuery]) -> Deletion:
    """Delete a study that has finished, with its bundle and its points in history."""
    study_id = checked_id(request.subject)
    return Deletion(id=study_id, bundle_left=request.backend.delete(study_id, request.query.force))


def reindex_bundles(request: Request[ReindexQuery]) -> ReindexPage:
    """Rebuild the list and the history from a page of bundles. Doing it again changes nothing."""
    return request.backend.reindex(request.query.bundle, request.query.after)


def cancel_study(request: Request[NoQuery]) -> StudySummary:
    """Ask a study to stop and clean up. One that has finished stays as it is."""
    return request.views.summary(request.backend.cancel(request.views.record(request.subject).id))


def resume_study(request: Request[ResumeQuery]) -> StudySummary:
    """Start a study that adds rounds to what this one left undecided. A repeat returns that study while it runs."""
    if request.body.strip() not in (b"", b"{}"):
        raise BadInput("", "This request takes no body. Give the rounds in its address, as ?rounds=N.")
    request.backend.notice_killed()
    earlier = request.views.record(request.subject)
    resumed = resume_once(request.backend, earlier, request.query, request.caller)
    summary = request.views.summary(request.views.record(resumed.id))
    if resumed.seconds and not summary.finished:
        summary.progress.seconds_left = Span(min=round(resumed.seconds[0], 1), max=round(resumed.seconds[1], 1))
    return summary


def plan_resume(request: Request[ResumeQuery]) -> ResumePlan:
    """Say how long resuming this study would take, or why it cannot be resumed. Nothing is started."""
    least, most = resume_seconds(request.backend, request.views.record(request.subject), request.query)
    return ResumePlan(seconds=Span(min=round(least, 1), max=round(most, 1)))


def get_result(request: Request[NoQuery]) -> Result | SeeOther:
    """The result of a study that has finished. Above 2 MB, a 303 to a link."""
    result = request.views.result(request.subject)
    if len(result.model_dump_json().encode()) <= MAX_INLINE_BYTES:
        return result
    return SeeOther(_links(request.backend, request.views.record(request.subject), [layout.RESULT])[0])


def list_trials(request: Request[TrialsQuery]) -> TrialPage:
    """The trials that have run, counted or not."""
    return request.views.trials(request.subject, request.query.after)


def get_rounds(request: Request[NoQuery]) -> StudyRounds:
    """The change and interval after each earlier round, for the first 24 comparisons and 200 blocks."""
    return request.views.rounds(request.subject)


def get_report(request: Request[NoQuery]) -> Link:
    """A link to the HTML report of a study that has finished."""
    return _links(request.backend, request.views.reported(request.subject), [layout.REPORT])[0]


def list_bundle(request: Request[PageQuery]) -> FilePage:
    """Links to the bundle's files, up to 500 a page."""
    record = request.views.record(request.subject)
    names = request.backend.file_names(record, request.query.after or "", _PAGE_FILES + 1)
    if record.reported and not names and not request.query.after:
        raise gone(record)
    page = names[:_PAGE_FILES]
    return FilePage(files=_links(request.backend, record, page), next=page[-1] if len(names) > len(page) else None)


def list_schedules(request: Request[PageQuery]) -> SchedulePage:
    """List schedules."""
    return request.backend.schedules().page(request.query.after)


def get_schedule(request: Request[NoQuery]) -> Schedule:
    """A schedule, with its latest runs and skips."""
    return request.backend.schedules().get(parse_schedule_name(request.subject))


def put_schedule(request: Request[NoQuery]) -> Schedule:
    """Create or replace a schedule, from its `expression`, `time_zone` and `study`."""
    schedules, name = request.backend.schedules(), parse_schedule_name(request.subject)
    with schedule_in(request.body) as (body, study):
        return schedules.put(name, body.expression, body.time_zone, study)


def delete_schedule(request: Request[NoQuery]) -> None:
    """Delete a schedule. Its studies and their history stay."""
    request.backend.schedules().delete(parse_schedule_name(request.subject))


def get_series(request: Request[SeriesQuery]) -> SeriesPage:
    """List the series, and how each stands. A page may be short, or empty, and still have a `next`."""
    return list_series(request.backend.world.table, request.query.after)


def get_history(request: Request[HistoryQuery]) -> History:
    """Each workload, arm and comparison across the studies of a series."""
    return read_history(request.backend.world.table, request.subject, **dict(request.query))


def _links(backend: Backend, record: Record, names: list[str]) -> list[Link]:
    return [Link(name=name, url=url) for name, url in zip(names, backend.links(record, names), strict=True)]


class Route(NamedTuple):
    method: str
    path: str
    call: Callable[[Request[Any]], BaseModel | SeeOther | None]
    answer: type[BaseModel] | None
    query: type[InputModel] = NoQuery
    body: Literal["Study", "ScheduleBody"] | None = None
    status: HTTPStatus = HTTPStatus.OK


ROUTES = (
    Route("POST", "/plans", plan_study, Outlook, body="Study"),
    Route("POST", "/studies", submit_study, StudySummary, body="Study", status=HTTPStatus.ACCEPTED),
    Route("GET", "/studies", list_studies, StudyPage, StudiesQuery),
    Route("GET", "/studies/{id}", get_study, StudyStatus),
    Route("POST", "/studies/{id}/cancel", cancel_study, StudySummary, status=HTTPStatus.ACCEPTED),
    Route("GET", "/studies/{id}/result", get_result, Result),
    Route("GET", "/studies/{id}/trials", list_trials, TrialPage, TrialsQuery),
    Route("GET", "/studies/{id}/rounds", get_rounds, StudyRounds),
    Route("GET", "/studies/{id}/report", get_report, Link),
    Route("GET", "/studies/{id}/bundle", list_bundle, FilePage, PageQuery),
    Route("GET", "/studies/{id}/study", get_document, StudyDocument),
    Route("GET", "/schedules", list_schedules, SchedulePage, PageQuery),
    Route("GET", "/schedules/{name}", get_schedule, Schedule),
    Route("PUT", "/schedules/{name}", put_schedule, Schedule, body="ScheduleBody"),
    Route("DELETE", "/schedules/{name}", delete_schedule, None, status=HTTPStatus.NO_CONTENT),
    Route("GET", "/history/{name}", get_history, History, HistoryQuery),
    Route("GET", "/history", get_series, SeriesPage, SeriesQuery),
    Route("POST", "/reindex", reindex_bundles, ReindexPage, ReindexQuery),
    Route("DELETE", "/studies/{id}", delete_study, Deletion, DeleteQuery),
    Route("POST", "/studies/{id}/resume", resume_study, StudySummary, ResumeQuery, status=HTTPStatus.ACCEPTED),
    Route("GET", "/studies/{id}/resume", plan_resume, ResumePlan, ResumeQuery),
)
