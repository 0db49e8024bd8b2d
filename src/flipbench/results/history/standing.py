"""How a series stands after its latest study. Every field here is public, and stays in later releases."""

from typing import Literal

from pydantic import Field

from flipbench.core.formats.results import Regression
from flipbench.core.models import StoredModel
from flipbench.core.state.index import Index
from flipbench.core.state.listings import StudyFilter
from flipbench.core.state.table import Table
from flipbench.results.bundle.result import timestamp
from flipbench.results.history.entries import Entry
from flipbench.results.history.levels import MIN_WINDOW
from flipbench.results.history.series import SeriesStore

# The first of these that applies. Only `steady` says that nothing has regressed.
State = Literal[
    "damaged", "failed", "regressed", "figures-missing", "suspected", "declined", "too-little-history", "steady"
]


class SeriesSummary(StoredModel):
    name: str
    last_study: str | None = Field(description="The id of its latest study that completed. Null if that is damaged.")
    last_at: str | None = Field(description="When that study started.")
    regressed: bool = Field(description="Whether any line of that study has regressed.")
    suspected: bool = Field(False, description="Whether any may have, on weaker evidence.")
    state: State | None = Field(None, description="In a word. Only `steady` says that nothing has regressed.")
    drop: Regression | None = Field(None, description="That study's gravest drop, with its size and its first study.")
    missing: list[str] = Field([], description="The first ten workloads for which it has no sound figure.")
    failed_study: str | None = Field(None, description="The latest study that failed, if it is later than that one.")
    failed_at: str | None = None


def summarize(table: Table, name: str) -> SeriesSummary | None:
    """Returns how a series stands, or None if it has no history."""
    store = SeriesStore(table, name)
    entry = next(store.latest(1), None)
    if entry is None:
        damaged = SeriesSummary(name=name, last_study=None, last_at=None, regressed=False, state="damaged")
        return damaged if store.problems else None
    summary = SeriesSummary(
        name=name,
        last_study=entry.study,
        last_at=entry.at,
        regressed=any(level.regressed for level in entry.levels),
        suspected=any(level.suspected for level in entry.levels),
        drop=entry.drops[0] if entry.drops else None,
        missing=entry.missing[:10],
    )
    # A study that failed has no entry, and may not even have a plan.
    failed, _ = Index(table).find(StudyFilter(series=name, status="failed", first_id=entry.study), 1)
    if failed:
        summary.failed_study, summary.failed_at = failed[0].id, timestamp(failed[0].created_at)
    summary.state = _state(summary, entry, store)
    return summary


def _state(summary: SeriesSummary, entry: Entry, store: SeriesStore) -> State:
    if summary.failed_study:
        return "failed"
    if summary.regressed:
        return "regressed"
    if summary.missing:
        return "figures-missing"
    if summary.suspected:
        return "declined" if summary.drop and summary.drop.long_term else "suspected"
    if entry.lines_without_history is None:
        # Earlier releases did not count them.
        return "steady" if len(list(store.latest(MIN_WINDOW + 2))) == MIN_WINDOW + 2 else "too-little-history"
    return "too-little-history" if entry.lines_without_history else "steady"
