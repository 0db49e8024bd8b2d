"""A typed client for the API: the deployed service, or `flipbench serve`. The names in `__all__` are public.

Methods raise BadInput for input that the service refuses, NotFound for an unknown id or name, and FlipbenchError
for all else.
"""

import contextlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, JsonValue

from flipbench.api import models
from flipbench.api.models import ResumePlan, StudyRounds, StudyStatus, StudySummary, TrialRow
from flipbench.client.labels import LabelFilter, split_labels
from flipbench.client.transport import AT_ONCE, Transport, Unavailable
from flipbench.core.errors import BadInput, FlipbenchError, NotFound
from flipbench.core.formats.housekeeping import Deletion, ReindexedBundle, ReindexPage
from flipbench.core.formats.reading import BrokenJson, NeedsUpgrade, read_stored
from flipbench.core.formats.results import Result, Status
from flipbench.core.formats.schedules import Schedule, SchedulePage
from flipbench.loading.study_file import load_study
from flipbench.results.bundle.copies import save_bundle
from flipbench.results.history.catalog import SeriesPage
from flipbench.results.history.lines import History
from flipbench.results.history.standing import SeriesSummary
from flipbench.results.outlook import Outlook

__all__ = [
    "Client",
    "Deletion",
    "History",
    "NotFound",
    "Outlook",
    "ReindexedBundle",
    "ResumePlan",
    "Schedule",
    "SeriesSummary",
    "StudyRounds",
    "StudyStatus",
    "StudySummary",
    "TrialRow",
]

M = TypeVar("M", bound=BaseModel)
# A study file, whose job files are read before it is sent, or a study's keys.
StudySource = str | os.PathLike[str] | Mapping[str, object]
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.25, 3.0
# A study takes hours, so waiting outlasts a laptop's change of network.
_MAX_OUTAGE_SECONDS = 300


class Client:
    """Requests are signed with a boto3 `session`, `profile` or the usual AWS credentials, except on loopback.

    A word that only a later release knows, such as a new verdict, is kept as text. With `known_words_only` it is None
    where that is allowed, and an error elsewhere.
    """

    def __init__(
        self, url: str, *, profile: str | None = None, session: Any = None, known_words_only: bool = False
    ) -> None:
        self._transport, self._keep_unknown_words = Transport(url, profile, session), not known_words_only

    def plan(self, study: StudySource) -> Outlook:
        with _keys_of(study) as keys:
            return self._call(Outlook, "POST", "/plans", body=keys)

    def submit(self, study: StudySource, *, idempotency_key: str | None = None) -> StudySummary:
        """Submits a study. Repeating the call with the same key returns the first study."""
        key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
        if not (key.isascii() and key.isprintable()):
            raise BadInput("Idempotency-Key", "This cannot be sent. Write it in printable ASCII.")
        with _keys_of(study) as keys:
            return self._call(StudySummary, "POST", "/studies", body=keys, headers={"Idempotency-Key": key})

    def studies(
        self,
        *,
        name: str | None = None,
        status: Status | None = None,
        label: LabelFilter = None,
        search: str | None = None,
        series: str | None = None,
        gate: Literal["pass", "fail"] | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
    ) -> Iterator[StudySummary]:
        """Yields the studies that match every filter, newest first, fetched as you go.

        `label` is like `team=storage`, or a dict of labels. `search` is any part of a name. `since` and `until` are
        dates or times of submission, both included, in UTC unless they have a time zone.
        """
        sent_label, labels = split_labels(label)
        pages = self._pages(
            models.StudyPage,
            "/studies",
            name=name,
            status=status,
            label=sent_label,
            search=search,
            series=series,
            gate=gate,
            since=since,
            until=until,
        )
        for page in pages:
            yield from (study for study in page.studies if labels.items() <= study.labels.items())

    def document(self, study_id: str) -> dict[str, JsonValue]:
        """Returns the study's keys as they were submitted. Pass them to `submit` to run it again."""
        return self._call(models.StudyDocument, "GET", _path("studies", study_id) + "/study").study

    def delete(self, study_id: str, *, force: bool = False) -> Deletion:
        """Deletes a study that has finished, with its bundle and its points in history."""
        return self._call(Deletion, "DELETE", _path("studies", study_id), {"force": "true" if force else None})

    def reindex(self, bundle: str | None = None) -> list[ReindexedBundle]:
        """Rebuilds the list and the history from all the service's bundles, or from an id or an `s3://` address."""
        pages = self._pages(ReindexPage, "/reindex", method="POST", bundle=bundle)
        return [outcome for page in pages for outcome in page.bundles]

    def status(self, study_id: str) -> StudyStatus:
        return self._call(StudyStatus, "GET", _path("studies", study_id))

    def wait(self, study_id: str, watch: Callable[[StudyStatus], object] | None = None) -> Result:
        """Returns when the study has finished, however it ended. `watch` is told each status meanwhile."""
        pause, heard_at = _FIRST_POLL_SECONDS, None
        while True:
            try:
                status = self.status(study_id)
            except Unavailable:
                if heard_at is None or time.monotonic() - heard_at > _MAX_OUTAGE_SECONDS:
                    raise
            else:
                heard_at = time.monotonic()
                if watch:
                    watch(status)
                if status.finished:
                    return self.result(study_id)
            time.sleep(pause)
            pause = min(pause * 1.1, _LAST_POLL_SECONDS)

    def resume(self, study_id: str, *, rounds: int | None = None, time: str | float | None = None) -> StudySummary:
        """Starts a new study that adds rounds to what this one left undecided, and returns it.

        It adds at most `rounds`, and ends within `time`, which is in seconds or like `10m`.
        """
        return self._call(
            StudySummary, "POST", _path("studies", study_id) + "/resume", {"rounds": rounds, "time": time}
        )

    def plan_resume(self, study_id: str, *, rounds: int | None = None, time: str | float | None = None) -> ResumePlan:
        """Returns how long `resume` would take with these arguments, and starts nothing."""
        return self._call(ResumePlan, "GET", _path("studies", study_id) + "/resume", {"rounds": rounds, "time": time})

    def cancel(self, study_id: str) -> StudySummary:
        """Returns at once. The study's status becomes final when it has cleaned up."""
        return self._call(StudySummary, "POST", _path("studies", study_id) + "/cancel")

    def result(self, study_id: str) -> Result:
        return self._call(Result, "GET", _path("studies", study_id) + "/result")

    def trials(self, study_id: str) -> Iterator[TrialRow]:
        for page in self._pages(models.TrialPage, _path("studies", study_id) + "/trials"):
            yield from page.trials

    def rounds(self, study_id: str) -> StudyRounds:
        """Returns each comparison's change and interval, as they stood after each earlier round."""
        return self._call(StudyRounds, "GET", _path("studies", study_id) + "/rounds")

    def report(self, study_id: str) -> str:
        """Returns the report's HTML."""
        link = self._call(models.Link, "GET", _path("studies", study_id) + "/report")
        return self._transport.download(link).decode()

    def fetch(self, study_id: str, out: str | os.PathLike[str] | None = None) -> Path:
        """Downloads the bundle and returns its folder: `out` if that is new or empty, else one inside it."""

        def files() -> Iterator[tuple[str, bytes]]:
            with ThreadPoolExecutor(AT_ONCE) as pool:
                for page in self._pages(models.FilePage, _path("studies", study_id) + "/bundle"):
                    yield from pool.map(lambda link: (link.name, self._transport.download(link)), page.files)

        return save_bundle(study_id, files(), Path(out) if out else None)

    def history(self, series: str, *, workload: str | None = None, arm: str | None = None, limit: int = 30) -> History:
        """Returns every line of a series' history, over its latest `limit` studies."""
        pages = list(self._pages(History, _path("history", series), workload=workload, arm=arm, limit=limit))
        lines = [line for page in pages for line in page.lines]
        return History(series=series, lines=lines, next=None, problems=pages[0].problems, summary=pages[0].summary)

    def series(self) -> Iterator[SeriesSummary]:
        """Yields the series that have a history, by name."""
        for page in self._pages(SeriesPage, "/history"):
            yield from page.series

    def schedules(self) -> Iterator[Schedule]:
        for page in self._pages(SchedulePage, "/schedules"):
            yield from page.schedules

    def schedule(self, name: str) -> Schedule:
        return self._call(Schedule, "GET", _path("schedules", name))

    def set_schedule(self, name: str, study: StudySource, expression: str, *, time_zone: str = "UTC") -> Schedule:
        """Creates or replaces it. `expression` is like `cron(0 2 * * ? *)` or `rate(12 hours)`."""
        with _keys_of(study) as keys:
            body = {"expression": expression, "time_zone": time_zone, "study": keys}
            try:
                return self._call(Schedule, "PUT", _path("schedules", name), body=body)
            except BadInput as error:
                refusal = error
            if all(problem.place.startswith("study") for problem in refusal.problems):
                raise BadInput.of(p._replace(place=p.place.partition(".")[2]) for p in refusal.problems)
        # Outside the block, since this is not about the study's file.
        raise refusal

    def delete_schedule(self, name: str) -> None:
        self._transport.call("DELETE", _path("schedules", name))

    def _pages(self, model: type[M], path: str, /, method: str = "GET", **query: object) -> Iterator[M]:
        after = None
        while True:
            yield (page := self._call(model, method, path, query | {"after": after}))
            if (after := dict(page)["next"]) is None:
                return

    def _call(
        self,
        model: type[M],
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> M:
        try:
            sent = None if body is None else json.dumps(dict(body), ensure_ascii=False, separators=(",", ":")).encode()
        except (TypeError, ValueError) as error:
            raise BadInput("", f"{error}. Use only JSON's types in a study.") from None
        try:
            return read_stored(
                self._transport.call(method, path, query, sent, headers), model, self._keep_unknown_words
            )
        except BrokenJson as error:
            problem = f"({error}). Check that it is a flipbench API."
        except NeedsUpgrade as error:
            problem = f"({error}). Upgrade flipbench, or check that it is a flipbench API."
        raise FlipbenchError(f"The answer from {self._transport.url} could not be read {problem}")


@contextlib.contextmanager
def _keys_of(study: StudySource) -> Iterator[Mapping[str, object]]:
    """Yields a study as a mapping. For a file, a refusal raised inside the block is given the file's name and line."""
    if isinstance(study, Mapping):
        yield study
    else:
        with load_study(Path(study)) as loaded:
            yield json.loads(loaded.as_json())


def _path(collection: str, name: str) -> str:
    if not name:
        raise BadInput("", "The id or name is empty. Give one.")
    # Bare dots would be taken as a step in the path.
    return f"/{collection}/{quote(name, safe='', errors='replace') if name.strip('.') else '%2E' * len(name)}"
