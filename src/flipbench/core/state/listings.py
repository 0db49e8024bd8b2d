"""The lists that a study is in. Each is a partition of its own, keyed by id, so no page reads the whole index."""

import hashlib
import json
import unicodedata
from dataclasses import dataclass

from flipbench.core.state.records import Record
from flipbench.core.state.table import Table, Write, until_written

ALL, OPEN, FILES_LEFT = "list/all", "list/open", "list/files-left"
# Keyed by name. A series that is here may have no history yet, or none left.
SERIES_NAMES = "list/series-names"


@dataclass(frozen=True)
class StudyFilter:
    """Which studies to list. A study must match every field that is set."""

    name: str | None = None
    series: str | None = None
    label: tuple[str, str] | None = None
    status: str | None = None
    gate: str | None = None
    # Any part of the name, in any case.
    search: str | None = None
    # Ids sort by time, so dates are a range of ids.
    first_id: str = ""
    before_id: str | None = None

    def listings(self) -> list[str]:
        """Returns the lists that a matching study is in, those that are usually shortest first."""
        wanted = {
            "name": self.name,
            "series": self.series,
            "label": self.label,
            "status": self.status,
            "gate": self.gate,
        }
        return [listing(kind, value) for kind, value in wanted.items() if value]

    def matches_name(self, name: str) -> bool:
        return _searchable(self.search or "") in _searchable(name)

    def matches(self, record: Record) -> bool:
        return listings_of(record).issuperset(self.listings()) and self.matches_name(record.name)


def listing(kind: str, value: object) -> str:
    """Returns the partition of the studies that have this value."""
    return f"list/{kind}/{hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]}"


def listings_of(record: Record) -> set[str]:
    """Returns the partitions that list a study. Each row there holds the study's name, for searching."""
    found = {ALL, listing("name", record.name), listing("series", record.series), listing("status", record.status)}
    found.update(listing("label", label) for label in record.labels.items())
    if record.finished and record.gate:
        found.add(listing("gate", record.gate))
    if not record.closed:
        found.add(OPEN)
    return found


def note_series(table: Table, series: str) -> None:
    """Adds a series to the list of series, unless it is there."""

    def attempt() -> None:
        if table.get(SERIES_NAMES, series) is None:
            table.write(Write(SERIES_NAMES, series, ""))

    until_written(table, attempt)


def _searchable(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
