"""The studies of this machine, behind the client's own methods, so that a command is written once for both."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from flipbench.api.models import StudyStatus, StudySummary
from flipbench.api.queries import HistoryQuery, StudiesQuery
from flipbench.api.views import Views, gone
from flipbench.cli.running import local_engine
from flipbench.client import Client
from flipbench.core.formats.results import Result, Status
from flipbench.results.bundle import layout
from flipbench.results.bundle.copies import save_bundle
from flipbench.results.history.lines import History, read_history

_POLL_SECONDS = 0.25


class LocalClient:
    def __init__(self) -> None:
        self._engine = local_engine()
        self._world = self._engine.world()
        self._views = Views(self._world)

    def studies(self, *, name: str | None, status: Status | None, label: str | None) -> Iterator[StudySummary]:
        query = StudiesQuery.parse({"name": name, "status": status, "label": label})
        while True:
            page = self._views.page(query)
            yield from page.studies
            if page.next is None:
                return
            query = query.model_copy(update={"after": page.next})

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
        files = self._world.open_bundle(record.bundle)
        if not (names := files.names()) and record.reported:
            raise gone(record)
        return save_bundle(study_id, zip(names, files.read_all(names), strict=True), out)

    def bundle_folder(self, study_id: str) -> Path:
        """Returns where the study's bundle is, without copying it."""
        record = self._views.record(study_id)
        if not Path(record.bundle, layout.MARKER).exists():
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
    return Client(api) if api else LocalClient()
