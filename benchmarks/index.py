"""What a page of the list and one history cost with 100 stored studies, and with 10,000. The studies are made up."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from flipbench.api.queries import StudiesQuery
from flipbench.api.views import Views
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record, new_id
from flipbench.core.state.table import Table, Write
from flipbench.results.history.catalog import list_series
from flipbench.results.history.entries import Entry, Level, LineKey
from flipbench.results.history.lines import read_history
from flipbench.results.history.series import SeriesStore
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.engines.local.sqlite import SqliteTable

_REPEATS = 5


class Cost(NamedTuple):
    calls: int
    rows: int
    seconds: float


class CountedTable:
    """On DynamoDB each call is a GetItem or a Query."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.calls = self.rows = self.largest_bytes = 0

    def get(self, partition: str, key: str) -> str | None:
        self.calls, self.rows = self.calls + 1, self.rows + 1
        return self._table.get(partition, key)

    def query(
        self, partition: str, *, after: str | None = None, limit: int | None = None, descending: bool = False
    ) -> list[tuple[str, str]]:
        rows = self._table.query(partition, after=after, limit=limit, descending=descending)
        self.calls, self.rows = self.calls + 1, self.rows + len(rows)
        return rows

    def write(self, *writes: Write) -> None:
        self.largest_bytes = max(self.largest_bytes, *(len((write.value or "").encode()) for write in writes))
        self._table.write(*writes)

    def back_off(self, seconds: float) -> None:
        self._table.back_off(seconds)


class _Gathered(CountedTable):
    """Keeps writes for one transaction, so that filling the table does not wait for the disk each time."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self.writes: list[Write] = []

    def write(self, *writes: Write) -> None:
        self.writes += writes


def reads_with(studies: int, path: Path, searches: bool = False) -> dict[str, Cost]:
    table = CountedTable(_filled(studies, path))
    views = Views(replace(Engine(path.with_suffix(".home")).world(), table=table))

    def listing(**query: str) -> Callable[[], object]:
        return lambda: views.page(StudiesQuery.parse(query))

    requests = {
        "list, first page": listing(),
        "list, from the middle": listing(after=new_id(60 * (studies // 2))),
        "list by name": listing(name="series-1"),
        "list by status": listing(status="failed"),
        "list by label": listing(label="team=team-2"),
        "list by series": listing(series="series-1"),
        "list by gate": listing(gate="fail"),
        "list by dates": listing(since="1970-01-01T00:30", until="1970-01-01T01:30"),
        "list of series": lambda: list_series(table),
        "history of 30 studies": lambda: read_history(table, "series-1", 30),
    }
    if searches:
        # These read up to a fixed number of rows, which 100 studies do not reach.
        requests["search, a common name"] = listing(search="IES-1")
        requests["search, no such name"] = listing(search="nothing")
    return {name: _cost(table, request) for name, request in requests.items()}


def _filled(studies: int, path: Path) -> Table:
    table = SqliteTable(path)
    gathered = _Gathered(table)
    levels = [Level(LineKey(f"w{n}", "a", None, "iops", ""), 1000, (990, 1010), False) for n in range(10)]
    for number in range(studies):
        name = f"series-{number % 2}"
        record = Record(id=new_id(60 * number), name=name, series=name, bundle="", created_at=60 * number + 1)
        record.status, record.closed = "completed" if number % 4 else "failed", True
        record.gate = "pass" if record.status == "completed" else "fail"
        record.labels = {"team": f"team-{number % 3}"}
        Index(gathered).add(record, None)
        SeriesStore(gathered, name).put(Entry(study=record.id, at="", facts={"a": {}}, levels=levels))
    table.write(*gathered.writes)
    return table


def _cost(table: CountedTable, request: Callable[[], object]) -> Cost:
    seconds = []
    for _ in range(_REPEATS):
        table.calls = table.rows = 0
        started = time.perf_counter()
        request()
        seconds.append(time.perf_counter() - started)
    return Cost(table.calls, table.rows, min(seconds))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        few, many = (reads_with(count, Path(folder) / f"{count}.sqlite", searches=True) for count in (100, 10_000))
    print(f"{'SQLite':24}{'100 studies':>32}{'10,000 studies':>32}")
    for name in few:
        cells = (f"{c.calls} calls, {c.rows} rows, {c.seconds * 1000:.1f} ms" for c in (few[name], many[name]))
        print(f"{name:24}" + "".join(f"{cell:>32}" for cell in cells))


if __name__ == "__main__":
    main()
