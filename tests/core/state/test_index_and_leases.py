"""Each test runs on both tables, which is also what holds the two to one behaviour."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from flipbench.core.errors import FlipbenchError, NotFound
from flipbench.core.state.index import Index
from flipbench.core.state.leases import Leases
from flipbench.core.state.records import Record
from flipbench.core.state.table import Conflict, Write
from flipbench.workflow.engines.cloud.dynamodb import DynamoTable
from flipbench.workflow.engines.local.sqlite import SqliteTable


@pytest.fixture(params=["sqlite", "dynamodb"])
def table(request, tmp_path):
    if request.param == "sqlite":
        return SqliteTable(tmp_path / "state.sqlite")
    request.getfixturevalue("aws").client("dynamodb").create_table(
        TableName="state",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
        BillingMode="PAY_PER_REQUEST",
    )
    return DynamoTable("state")


def record(study_id, name="n", **fields):
    return Record(id=study_id, name=name, series=name, bundle="", created_at=0, **fields)


def test_a_write_that_meets_another_value_writes_nothing(table):
    table.write(Write("p", "a", "1"))
    for wrong in (None, "2"):
        with pytest.raises(Conflict):
            table.write(Write("p", "b", "new"), Write("p", "a", "3", expect=wrong))
        with pytest.raises(Conflict):
            table.write(Write("p", "a", None, expect=wrong))
    assert table.query("p") == [("a", "1")]


def test_a_query_goes_on_past_a_megabyte(table):
    for key in "abcde":
        table.write(Write("p", key, "x" * 300_000))
    assert [key for key, _ in table.query("p")] == list("abcde")
    assert [key for key, _ in table.query("p", after="e", limit=4, descending=True)] == list("dcba")


def test_studies_are_listed_newest_first_by_name_status_and_label(table):
    index = Index(table)
    for number in range(5):
        index.add(record(f"{number}", "odd" if number % 2 else "even", labels={"pr": str(number // 3)}), None)
    index.update("2", lambda found: setattr(found, "status", "failed"))

    def ids(limit=9, **filters):
        records, after = index.page(limit, **filters)
        return "".join(found.id for found in records), after

    assert [ids(2), ids(2, after="3"), ids(2, after="1")] == [("43", "3"), ("21", "1"), ("0", None)]
    assert [ids(name="even")[0], ids(status="queued")[0], ids(label=("pr", "1"))[0]] == ["420", "4310", "43"]
    assert ids(name="even", status="queued")[0] == "40"


def test_no_update_is_lost_between_threads(table):
    index = Index(table)
    index.add(record("1"), None)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: index.update("1", lambda r: setattr(r, "clean_ups", r.clean_ups + 1)), range(20)))
    assert index.get("1").clean_ups == 20


def test_an_unknown_study_and_a_newer_format_are_each_named(table):
    Index(table).add(record("1", format=2), None)
    with pytest.raises(NotFound):
        Index(table).get("2")
    with pytest.raises(FlipbenchError, match="Upgrade flipbench"):
        Index(table).get("1")


def test_leases_are_taken_all_or_none_and_in_order_of_arrival(table):
    leases = Leases(table)
    assert leases.take("first", ["fs", *(f"node{n}" for n in range(100))]) is None
    assert leases.take("second", ["fs", "other"]) == "first"
    assert leases.take("third", ["other"]) == "second"
    assert leases.take("apart", ["elsewhere"]) is None
    assert leases.unblocked() == []

    leases.release("first")

    assert leases.unblocked() == ["second"]
    assert (leases.take("third", ["other"]), leases.take("second", ["fs", "other"])) == ("second", None)
    assert [leases.holds(study) for study in ("first", "second", "third")] == [False, True, False]


def test_sqlite_keeps_room_for_a_clean_up_so_that_neither_of_its_files_has_to_grow(tmp_path):
    table = SqliteTable(tmp_path / "state.sqlite")
    table.keep_room()
    sizes = {path: path.stat().st_size for path in tmp_path.glob("state.*")}

    for length in (10_000, 20_000, 5_000):
        table.write(*(Write("p", key, "x" * length) for key in "ab"))

    assert (len(sizes), {path: path.stat().st_size for path in sizes}) == (2, sizes)
    assert table.query("spare") == []


def test_a_directory_is_leased_with_all_that_is_above_and_beneath_it(table):
    leases = Leases(table)
    leases.take("first", ["directory:/mnt/data"])
    paths = ("/mnt/data/sub", "/mnt", "/", "/mnt/data2", "/mnt/dat")
    assert [leases.in_use([f"directory:{path}"]) for path in paths] == [True, True, True, False, False]
    assert leases.take("second", ["directory:/mnt/data/sub"]) == "first"


def test_a_study_that_would_overfill_the_row_of_leases_is_told_so_and_the_others_go_on(table):
    leases, nodes = Leases(table), [f"node:i-{number:017x}" for number in range(5000)]
    leases.take("first", nodes)
    leases.take("second", nodes)
    with pytest.raises(FlipbenchError, match="list of leases is full: 1 studies hold targets and 1 are queued"):
        leases.take("third", nodes)
    leases.release("first")
    assert (leases.involves("third"), leases.take("second", nodes), leases.take("third", nodes)) == (
        False,
        None,
        "second",
    )
