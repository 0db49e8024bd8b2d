"""The list of series. Every field here is public, and stays in later releases."""

from pydantic import Field

from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.state.listings import SERIES_NAMES
from flipbench.core.state.migrations import backfill
from flipbench.core.state.table import Table
from flipbench.results.history.standing import SeriesSummary, summarize

_PAGE = 50
# Sorts before every name.
_START = " "


class SeriesPage(StoredModel):
    series: list[SeriesSummary] = Field(description="By name.")
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


def list_series(table: Table, after: str | None = None) -> SeriesPage:
    """Returns a page of the series that have a history. A page may be short, or empty, and have a `next`."""
    if backfill(table, Index(table).get_or_stand_in):
        return SeriesPage(series=[], next=after or _START)
    names = [name for name, _ in table.query(SERIES_NAMES, after=after, limit=_PAGE + 1)]
    summaries = [summary for name in names[:_PAGE] if (summary := summarize(table, name))]
    return SeriesPage(series=summaries, next=names[_PAGE - 1] if len(names) > _PAGE else None)
