"""What differs between the deployed service and `flipbench serve`. All reading is the same, and is in `views`."""

from collections.abc import Callable
from typing import Protocol

from flipbench.core.formats.housekeeping import ReindexPage
from flipbench.core.state.records import Record
from flipbench.core.state.table import Write
from flipbench.core.study.model import Study
from flipbench.core.world import World
from flipbench.results.outlook import Outlook
from flipbench.workflow.engines.cloud.schedules import Schedules

Also = Callable[[str], list[Write]]


class Backend(Protocol):
    @property
    def world(self) -> World: ...

    def plan(self, study: Study) -> Outlook: ...

    def check(self, study: Study) -> None:
        """Raises BadInput for a study that this API does not take."""

    def submit(self, study: Study, also: Also | None, caller: str | None) -> str:
        """Starts a study. Raises Conflict, having started nothing, if the rows of `also` cannot be written."""

    def ensure_started(self, study_id: str) -> None:
        """Starts a study, if the request that submitted it broke off before it could."""

    def cancel(self, study_id: str) -> Record: ...

    def delete(self, study_id: str, force: bool) -> str | None:
        """Deletes a study that has finished. Returns where its bundle is, if that was left."""

    def reindex(self, source: str | None, after: str | None) -> ReindexPage:
        """Enters a page of bundles in the index and the history."""

    def notice_killed(self) -> None:
        """Ends the studies whose process has died, where no janitor does."""

    def file_names(self, record: Record, after: str, limit: int) -> list[str]:
        """Returns up to `limit` of a bundle's file names, in order, starting after `after`."""

    def links(self, record: Record, names: list[str]) -> list[str]:
        """Returns URLs that serve those files to a plain GET."""

    def schedules(self) -> Schedules:
        """Raises Refused where there are none."""
