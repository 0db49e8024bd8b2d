"""Finding studies in the index: their order, the filters, rows from version 0.1, and damaged rows."""

import re

import pytest

from benchmarks.index import CountedTable
from flipbench.api.queries import StudiesQuery
from flipbench.core.errors import BadInput
from flipbench.core.state import migrations, search
from flipbench.core.state.index import Index
from flipbench.core.state.listings import ALL, listing
from flipbench.core.state.records import ID_PATTERN, Record, new_id
from flipbench.core.state.table import DamagedRow, Write
from flipbench.results.history.catalog import list_series
from flipbench.results.history.entries import Entry, Level, LineKey
from flipbench.results.history.series import SeriesStore
from flipbench.workflow.engines.local.sqlite import SqliteTable
from tests.core.state.test_index_and_leases import table  # noqa: F401

DAY = 86400


def finished(day, name="n", series="s", gate="pass"):
    keys = {"status": "completed", "closed": True, "gate": gate, "bundle": "b", "created_at": day * DAY}
    return Record(id=new_id(day * DAY + 43200), name=name, series=series, **keys)


def add_as_version_0_1_did(table, record):  # noqa: F811
    lists = (ALL, listing("name", record.name), listing("status", record.status))
    rows = [Write(partition, record.id, "") for partition in lists]
    table.write(Write(f"study/{record.id}", "record", record.model_dump_json()), *rows)


def days_found(index, limit=3, **filters):
    """Follows every page, as the client does."""
    wanted, days, after = StudiesQuery.parse(filters).study_filter(), [], None
    while True:
        records, after = index.find(wanted, limit, after)
        days += [int(record.created_at // DAY) for record in records]
        if after is None:
            return days


@pytest.fixture
def sqlite(tmp_path):
    return CountedTable(SqliteTable(tmp_path / "other.sqlite"))


@pytest.mark.parametrize("step", [0, 0.0001, 0.1, -0.3], ids=["frozen", "quick", "slow", "set back"])
def test_ids_follow_the_order_of_submission_whatever_the_clock_does(table, step):  # noqa: F811
    ids = [Index(table).next_id(1_790_000_000.25 + step * number) for number in range(7)]
    assert ids == sorted(set(ids))
    assert all(re.fullmatch(ID_PATTERN, study_id) for study_id in ids)


def test_one_id_from_a_wrong_clock_does_not_date_all_that_follow(sqlite):
    Index(sqlite).next_id(400 * DAY)
    assert Index(sqlite).next_id(0).startswith("19700101-")


@pytest.mark.parametrize("old_rows", [0, 6, 10])
def test_every_filter_finds_new_rows_and_those_of_version_0_1(table, old_rows, monkeypatch):  # noqa: F811
    monkeypatch.setattr(migrations, "_STUDIES_PER_REQUEST", 2)
    index = Index(table)
    for day in range(10):
        record = finished(day, f"Straße {day} Ｘ", "even" if day % 2 == 0 else "odd", "pass" if day % 3 else "fail")
        if day < old_rows:
            add_as_version_0_1_did(table, record)
        else:
            index.add(record, None)
    assert days_found(index, series="even", until="1970-01-03") == [2, 0]
    assert days_found(index, series="even") == [8, 6, 4, 2, 0]
    assert days_found(index, gate="fail") == [9, 6, 3, 0]
    assert days_found(index, gate="fail", series="odd") == [9, 3]
    assert days_found(index, search="SSE 4 x") == [4]
    assert days_found(index, since="1970-01-03", until="1970-01-06") == [5, 4, 3, 2]
    assert days_found(index, since="1970-01-03T12:00:01", until="1970-01-05T21:00+09:00") == [4, 3]


def test_the_series_that_version_0_1_stored_are_listed(sqlite, monkeypatch):
    monkeypatch.setattr(migrations, "_STUDIES_PER_REQUEST", 2)
    level = Level(LineKey("w", "a", None, "iops", ""), 1, None, False)
    for day, name in enumerate(["b", "a", "without history", "b", "c"]):
        add_as_version_0_1_did(sqlite, record := finished(day, series=name))
        if name != "without history":
            SeriesStore(sqlite, name).put(Entry(study=record.id, at=str(day), facts={}, levels=[level]))
        sqlite.write(Write("list/series-names", name, None))
    page = list_series(sqlite)
    while page.next:
        page = list_series(sqlite, page.next)
    assert [(series.name, series.last_at) for series in page.series] == [("a", "1"), ("b", "3"), ("c", "4")]


def test_a_search_ends_a_page_short_rather_than_read_on_and_misses_nothing(sqlite, monkeypatch):
    monkeypatch.setattr(search, "MAX_ROWS", 10)
    monkeypatch.setattr(search, "_SEARCH_BATCH", 5)
    index = Index(sqlite)
    for day in range(60):
        index.add(finished(day, "needle" if day in (0, 39, 40) else "hay"), None)
    sqlite.rows = 0
    assert index.find(StudiesQuery(search="eed").study_filter(), 3)[0] == []
    assert sqlite.rows < 20
    assert days_found(index, search="eed") == [40, 39, 0]


@pytest.mark.parametrize(
    "filters",
    [
        {"since": "yesterday"},
        {"until": "03/04/2026"},
        {"since": "0001-01-01"},
        {"since": "2026-02-02", "until": "2026-02-01"},
    ],
)
def test_a_date_that_could_be_misread_is_refused(filters):
    with pytest.raises(BadInput, match=r"since|until"):
        StudiesQuery.parse(filters).study_filter()


@pytest.mark.parametrize("stored", ["", "{cut", "[]", '{"format": 1}'])
def test_a_damaged_record_is_named_and_the_rest_are_listed(sqlite, stored):
    index, records = Index(sqlite), [finished(day, f"n{day}") for day in range(3)]
    for record in records:
        index.add(record, None)
    sqlite.write(Write(f"study/{records[1].id}", "record", stored))
    with pytest.raises(DamagedRow, match=f"damaged .*flipbench reindex {records[1].id}"):
        index.get(records[1].id)
    listed = index.page(9)[0]
    assert [(each.name, each.status) for each in listed] == [("n2", "completed"), ("n1", "failed"), ("n0", "completed")]
    assert "damaged" in listed[1].cause
