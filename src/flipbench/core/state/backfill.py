"""Adds the studies that version 0.1 stored to the lists that it did not keep: by series, by gate, and of series.

Its rows in the list of all studies are empty, where later ones hold a name. They are gone through newest first, a
batch for each request that needs those lists, so no request takes long however many there are.
"""

import contextlib
from collections.abc import Callable
from functools import partial

from flipbench.core.errors import NotFound
from flipbench.core.state.listings import ALL, listing, note_series
from flipbench.core.state.records import LAST_ID, Record
from flipbench.core.state.table import Conflict, Table, Write, until_written

# While this row exists, studies with ids below its value have yet to be gone through.
_CURSOR = ("list/backfill", "cursor")
_STUDIES_PER_REQUEST = 300
# Three rows each, in transactions of at most 100.
_STUDIES_PER_WRITE = 30


def note_old_rows(table: Table) -> None:
    """Starts a backfill if the newest study was stored by version 0.1. Call it before adding a study."""
    newest = table.query(ALL, limit=1, descending=True)
    if newest and not newest[0][1]:
        table.write(Write(*_CURSOR, LAST_ID))


def backfill(table: Table, read: Callable[[str], Record]) -> str | None:
    """Goes through one batch. Returns the lowest id down to which the lists are whole, or None if they all are."""
    note_old_rows(table)
    cursor = table.get(*_CURSOR)
    if cursor is None:
        return None
    rows = table.query(ALL, after=cursor, limit=_STUDIES_PER_REQUEST, descending=True)
    records = []
    for study_id, name in rows:
        if not name:
            with contextlib.suppress(NotFound):
                records.append(read(study_id))
    for series in {record.series for record in records if record.series}:
        note_series(table, series)
    for start in range(0, len(records), _STUDIES_PER_WRITE):
        writes = [write for record in records[start : start + _STUDIES_PER_WRITE] for write in _rows_of(record)]
        until_written(table, partial(table.write, *writes))
    reached = rows[-1][0] if len(rows) == _STUDIES_PER_REQUEST else None
    # Another request may have gone further meanwhile.
    with contextlib.suppress(Conflict):
        table.write(Write(*_CURSOR, reached, expect=cursor))
    return reached


def _rows_of(record: Record) -> list[Write]:
    partitions = [ALL, listing("series", record.series)]
    if record.finished and record.gate:
        partitions.append(listing("gate", record.gate))
    return [Write(partition, record.id, record.name) for partition in partitions]
