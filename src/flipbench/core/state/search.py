"""One page of the list of studies. What it reads has a fixed limit, however many studies there are."""

from collections.abc import Callable, Iterator

from flipbench.core.errors import NotFound
from flipbench.core.state.listings import ALL, StudyFilter
from flipbench.core.state.migrations import backfill
from flipbench.core.state.records import LAST_ID, Record
from flipbench.core.state.table import Table

# A page that has read this much ends short, and its `next` goes on from there.
MAX_ROWS, MAX_RECORDS = 1000, 100
_SEARCH_BATCH = 100


def find_page(
    table: Table, read: Callable[[str], Record], wanted: StudyFilter, limit: int, after: str | None
) -> tuple[list[Record], str | None]:
    """Returns matching studies, newest first, and the `after` of the next page if there may be one."""
    position = min(after or LAST_ID, wanted.before_id or LAST_ID)
    whole_down_to = None
    if wanted.series or wanted.gate or wanted.search:
        whole_down_to = backfill(table, read)
    lowest_id = max(wanted.first_id, whole_down_to or "")
    partition = next(iter(wanted.listings()), ALL)
    batch = max(limit, _SEARCH_BATCH if wanted.search else 0) + 1

    found: list[Record] = []
    records_read = 0
    for rows_read, (study_id, name) in enumerate(_rows(table, partition, position, batch)):
        if study_id < lowest_id:
            break
        if len(found) == limit or rows_read == MAX_ROWS or records_read == max(limit, MAX_RECORDS):
            return found, position
        position = study_id
        if name and not wanted.matches_name(name):
            continue
        records_read += 1
        try:
            record = read(study_id)
        except NotFound:
            # It was deleted a moment ago.
            continue
        if wanted.matches(record):
            found.append(record)
    if whole_down_to and whole_down_to > wanted.first_id:
        return found, min(position, whole_down_to)
    return found, None


def _rows(table: Table, partition: str, below: str, batch: int) -> Iterator[tuple[str, str]]:
    """Yields a list's rows, newest first, reading only as far as the caller goes."""
    while True:
        rows = table.query(partition, after=below, limit=batch, descending=True)
        yield from rows
        if len(rows) < batch:
            return
        below = rows[-1][0]
