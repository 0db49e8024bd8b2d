"""This machine's studies behind the API client's methods, so that each command is written once for both."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from flipbench.api.models import StudyStatus, StudySummary
from flipbench.api.queries import HistoryQuery, StudiesQuery
from flipbench.api.views import Views, checked_id, gone
from flipbench.cli.running import local_engine
from flipbench.client import Client
from flipbench.client.labels import LabelFilter, split_labels
from flipbench.core.formats.housekeeping import Deletion, ReindexedBundle
from flipbench.core.formats.results import Result
from flipbench.results.bundle import layout
from flipbench.results.bundle.copies import save_bundle
from flipbench.results.bundle.owner import bundle_of
from flipbench.results.history.lines import History, read_history
from flipbench.workflow.engines.local.housekeeping import delete_local_study, find_bundles
from flipbench.workflow.reindexing import reindex

_POLL_SECONDS = 0.25


class LocalClient:
    def __init__(self) -> None:
        self._engine = local_engine()
        self._world = self._engine.world()
        self._views = Views(self._world)

    def studies(self, *, label: LabelFilter = None, **filters: str | None) -> Iterator[StudySummary]:
        sent_label, labels = split_labels(label)
        query = StudiesQuery.parse(filters | {"label": sent_label})
        while True:
            page = self._views.page(query)
            yield from (study for study in page.studies if labels.items() <= study.labels.items())
            if page.next is None:
                return
            query = query.model_copy(update={"after": page.next})

    def result(self, study_id: str) -> Result:
        return self._views.result(study_id)

    def delete(self, study_id: str, *, force: bool = False) -> Deletion:
        return Deletion(id=study_id, bundle_left=delete_local_study(self._engine, checked_id(study_id), force))

    def reindex(self, bundles: Sequence[str]) -> list[ReindexedBundle]:
        outcomes = reindex(self._world, find_bundles(self._engine, bundles))
        # A killed study whose record was damaged can be cleaned up once that is rebuilt.
        self._engine.recover()
        return outcomes

    def status(self, study_id: str) -> StudyStatus:
        return self._views.status(study_id)

    def wait(self, study_id: str, watch: Callable[[StudySummary], object]) -> Result:
        while not (record := self._views.record(study_id)).finished:
            watch(self._views.summary(record))
            time.sleep(_POLL_SECONDS)
            # The process that runs it may be killed meanwhile.
            self._engine.recover()
        return self._views.result(study_id)

    def cancel(self, study_id: str) -> StudySummary:
        return self._views.summary(self._engine.cancel(self._views.record(study_id).id))

    def fetch(self, study_id: str, out: Path | None) -> Path:
        record = self._views.record(study_id)
        files = bundle_of(self._world, record).files
        if not (names := files.names()) and record.reported:
            raise gone(record)
        return save_bundle(study_id, zip(names, files.read_all(names), strict=True), out)

    def bundle_folder(self, study_id: str) -> Path:
        """Returns where the study's bundle is, without copying it."""
        record = self._views.record(study_id)
        if bundle_of(self._world, record).files.read(layout.MARKER) is None:
            raise gone(record)
        return Path(record.bundle)

    def history(self, series: str, *, workload: str | None, arm: str | None, limit: int) -> History:
        query = HistoryQuery.parse({"workload": workload, "arm": arm, "limit": limit})
        history = read_history(self._world.table, series, **dict(query))
        while history.next:
            page = read_history(self._world.table, series, query.limit, query.workload, query.arm, history.next)
            history.lines, history.next = history.lines + page.lines, page.next
        return history


def client_for(api: str | None) -> Client | LocalClient:
    return Client(api, known_words_only=True) if api else LocalClient()
