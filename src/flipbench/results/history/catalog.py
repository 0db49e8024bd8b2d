"""The list of series. Every field here is public, and stays in later releases."""

from pydantic import Field

from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.state.listings import SERIES_NAMES
from flipbench.core.state.migrations import backfill
from flipbench.core.state.table import Table
from flipbench.results.history.series import SeriesStore

_PAGE = 50
# Sorts before every name.
_START = " "


class SeriesSummary(StoredModel):
    name: str
    last_study: str | None = Field(description="The id of its latest study. Null if that entry is damaged.")
    last_at: str | None = Field(description="When that study started.")
    regressed: bool = Field(description="Whether any line of that study has regressed.")
    suspected: bool = Field(False, description="Whether any may have, on weaker evidence.")


class SeriesPage(StoredModel):
    series: list[SeriesSummary] = Field(description="By name.")
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


def list_series(table: Table, after: str | None = None) -> SeriesPage:
    """Returns a page of the series that have a history. A page may be short, or empty, and have a `next`."""
    if backfill(table, Index(table).get_or_stand_in):
        return SeriesPage(series=[], next=after or _START)
    names = [name for name, _ in table.query(SERIES_NAMES, after=after, limit=_PAGE + 1)]
    summaries = [summary for name in names[:_PAGE] if (summary := _summary(table, name))]
    return SeriesPage(series=summaries, next=names[_PAGE - 1] if len(names) > _PAGE else None)


def _summary(table: Table, name: str) -> SeriesSummary | None:
    store = SeriesStore(table, name)
    if entry := next(store.latest(1), None):
        regressed = any(level.regressed for level in entry.levels)
        suspected = any(level.suspected for level in entry.levels)
        return SeriesSummary(
            name=name, last_study=entry.study, last_at=entry.at, regressed=regressed, suspected=suspected
        )
    if store.problems:
        return SeriesSummary(name=name, last_study=None, last_at=None, regressed=False)
    return None
