"""`delete`, `reindex`, `export`, the list's filters and `--strict`, on this machine and through `serve`."""

import csv
import io
import json
import shutil
import sqlite3
from datetime import date

import pytest
from click.testing import CliRunner

from benchmarks.synthetic_bundle import write_bundle
from flipbench.cli.main import cli
from flipbench.cli.running import conclude
from flipbench.core.state.table import Write
from flipbench.core.study.model import Study
from flipbench.workflow.engines.local.engine import Engine
from tests.api.serving import serving, until
from tests.compatibility.snapshots import HERE

IDS = [f"2026010{day}-000000-0123abcd" for day in (1, 2, 3)]


def run(*arguments):
    return CliRunner().invoke(cli, [*map(str, arguments)], standalone_mode=False, catch_exceptions=False)


def listed(*filters):
    return [study["id"] for study in json.loads(run("list", "--json", *filters).stdout)["studies"]]


def bundle(folder, study_id, **keys):
    """Writes a made-up study's bundle, in which arm b is 10% slower."""
    made_id = write_bundle(folder, {"stop": {"rounds": 4}} | keys).result().id
    for name in ("record.json", "result.json"):
        (folder / name).write_text((folder / name).read_text().replace(made_id, study_id))
    return folder


@pytest.fixture
def three(home, tmp_path):
    """Two studies whose bundles flipbench keeps, and one placed by the user."""
    for study_id in IDS[:2]:
        bundle(home / "bundles" / study_id, study_id, labels={"team": "=a", "pr": study_id[7]})
    bundle(tmp_path / "mine", IDS[2], workloads=[{"rw": "randrw", "bs": "8k", "size": "1g"}])
    assert (run("reindex").stdout, run("reindex", tmp_path / "mine").stdout) == (
        "Indexed 2 studies.\n",
        "Indexed 1 study.\n",
    )


def test_delete_removes_its_own_bundle_and_names_the_users(three, home, tmp_path):
    done = run("delete", IDS[0], "nonsense", IDS[2])
    assert (done.return_value, listed()) == (2, [IDS[1]])
    assert f"left at {tmp_path / 'mine'}" in done.stdout
    assert [path.name for path in (home / "bundles").iterdir()] == [IDS[1]]
    assert (tmp_path / "mine" / "result.json").exists()
    lines = json.loads(run("history", "synthetic", "--json").stdout)["lines"]
    assert {point["study"] for line in lines for point in line["points"]} == {IDS[1]}


def test_a_study_whose_files_are_still_on_its_target_is_not_deleted(three):
    Engine().index.note_files_left(IDS[0], True)
    done = run("delete", IDS[0])
    assert (done.return_value, "flipbench cleanup" in done.stderr, len(listed())) == (1, True, 3)


def test_reindex_follows_a_bundle_that_moved_but_not_a_copy(three, home, tmp_path):
    shutil.copytree(home / "bundles" / IDS[0], tmp_path / "copies" / "one")
    (tmp_path / "mine").rename(tmp_path / "copies" / "two")
    run("reindex", tmp_path / "copies")
    places = [Engine().index.get(study_id).bundle for study_id in (IDS[0], IDS[2])]
    assert places == [str(home / "bundles" / IDS[0]), str(tmp_path / "copies" / "two")]


def test_reindex_mends_a_damaged_record_and_a_damaged_history_entry(three, home):
    with sqlite3.connect(home / "state.sqlite") as database:
        database.execute("UPDATE rows SET value = '0:cut' WHERE partition LIKE 'history/%' AND key = ?", [IDS[0]])
    Engine().table.write(Write(f"study/{IDS[0]}", "record", "{cut"))
    assert (listed(), f"flipbench reindex {IDS[0]}" in run("list").stdout) == (IDS[::-1], True)
    done = run("history", "synthetic")
    assert (f"history entry of study {IDS[0]} is damaged" in done.stderr, "median of 1" in done.stdout) == (True, True)
    run("reindex", IDS[0])
    assert ("damaged" in run("list").stdout, "median of 2" in run("history", "synthetic").stdout) == (False, True)


def test_a_killed_study_with_a_damaged_record_stops_no_other_and_is_restored_after_reindex(home, tmp_path, data):
    home.mkdir()
    (tmp_path / "value").write_text("changed")
    with sqlite3.connect(home / "state.sqlite") as database:
        database.executescript((HERE / "format-1" / "index.sql").read_text().replace("/srv/fixture", str(tmp_path)))
    engine = Engine()
    (killed,) = engine.index.open_ids()
    copy = home / "bundles" / killed
    copy.mkdir(parents=True)
    (copy / "bundle.json").write_text('{"format": 1}')
    (copy / "record.json").write_text(engine.index.document(killed, "record"))
    engine.table.write(Write(f"study/{killed}", "record", "{cut"))

    assert (len(listed()), len(listed("--series", "fixture", "--gate", "fail"))) == (2, 1)
    assert run("delete", killed).return_value == 1
    run("reindex", killed)

    assert ((tmp_path / "value").read_text(), engine.index.open_ids()) == ("original", [])


def test_the_filters_combine_and_a_bundle_may_be_named_by_its_id(three):
    assert listed("--label", "team==a", "--label", "pr=2") == [IDS[1]]
    assert listed("--search", "THET", "--since", "2026-01-02", "--until", "2026-01-02") == [IDS[1]]
    assert json.loads(run("report", IDS[2], "--format", "json").stdout)["id"] == IDS[2]


def test_export_has_one_row_for_each_study_workload_arm_and_metric(three, tmp_path):
    run("export", "--output", tmp_path / "all.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    table = list(csv.DictReader(io.StringIO(run("export").stdout.removeprefix("\ufeff"))))
    keys = [(row["id"], row["workload"], row["arm"], row["metric"]) for row in rows]
    assert keys == [(row["id"], row["workload"], row["arm"], row["metric"]) for row in table]
    assert len(set(keys)) == len(keys)
    (judged,) = (row for row in rows if row["id"] == IDS[0] and row["verdict"])
    assert (judged["arm"], judged["metric"], judged["verdict"], judged["fio_bs"]) == ("b", "iops", "worse", "4k")
    assert (judged["change"], judged["low"] < judged["value"] < judged["high"]) == (pytest.approx(-0.1, abs=0.03), True)
    assert {(row["fio_bs"], row["label_team"]) for row in table} == {("4k", "'=a"), ("8k", "")}


def test_export_names_a_study_whose_bundle_has_gone_and_writes_the_rest(three, tmp_path):
    shutil.rmtree(tmp_path / "mine")
    done = run("export", "--format", "jsonl")
    assert (done.return_value, IDS[2] in done.stderr) == (1, True)
    assert {json.loads(line)["id"] for line in done.stdout.splitlines()} == set(IDS[:2])


def test_a_reports_csv_ends_with_the_studys_columns(three):
    heading = run("report", IDS[0], "--summary").stdout.splitlines()[0]
    assert ",verdict,id,name,series,time,label_pr,label_team,fio_bs," in heading


@pytest.mark.parametrize(("verdict", "code"), [("same", 0), ("undecided", 3)])
def test_strict_fails_what_is_undecided_and_the_gate_alone_does_not(tmp_path, verdict, code):
    result = write_bundle(tmp_path, {"stop": {"rounds": 6}}, lambda workload, arm: 1, noise=0.001).result()
    result.comparisons[0].verdict = verdict
    assert (conclude(result, True, gate=True), conclude(result, True, gate=True, strict=True)) == (0, code)


def test_the_client_keeps_house_through_serve_and_sees_a_killed_study_as_failed(tmp_path, data):
    with serving(tmp_path) as served:
        client = served.client
        for study_id in IDS:
            bundle(served.home / "bundles" / study_id, study_id, labels={"team": "a", "pr": study_id[7]})
        assert [outcome.study for outcome in client.reindex()] == IDS
        (found,) = client.studies(label={"team": "a", "pr": 2}, since=date(2026, 1, 1), search="syn")
        assert (found.id, "slower" in found.answer) == (IDS[1], True)
        assert [(series.name, series.last_study) for series in client.series()] == [("synthetic", IDS[2])]
        assert client.document(IDS[0])["labels"] == {"team": "a", "pr": "1"}
        assert json.loads(run("report", IDS[0], "--format", "json", "--api", served.url).stdout)["id"] == IDS[0]
        assert IDS[0] in run("export", "--api", served.url).stdout
        assert client.delete(IDS[0]).bundle_left is None

        # An engine that lets go of a study's lock is what a killed process leaves.
        engine = Engine(served.home)
        killed = engine.submit(Study.parse(served.study()))
        assert client.status(killed).status == "queued"
        engine._locks[killed].release()
        assert "killed" in until(lambda: next(client.studies(status="failed"), None)).answer


def test_a_description_is_shown_as_text(tmp_path):
    folder = bundle(tmp_path / "one", IDS[0], description="Is <b>it</b>\n# slower?")
    assert "<p>Is &lt;b&gt;it&lt;/b&gt; # slower?</p>" in run("report", folder).stdout
    assert "\n# " not in run("report", folder, "--format", "md").stdout
