"""What commit a008cd2 stored opens whole. These tests use only the command line, the API and `read_result`."""

import csv
import json
import shutil
import sqlite3

import pytest
from click.testing import CliRunner

from flipbench import read_result
from flipbench.cli.main import cli
from flipbench.core.errors import FlipbenchError
from flipbench.workflow.engines.local.engine import Engine
from flipbench.workflow.steps.context import Context
from flipbench.workflow.steps.registry import run_step
from functions import scheduled
from tests.api.front import Front
from tests.compatibility.snapshots import HERE
from tests.compatibility.test_compatibility import holds
from tests.golden.made_up import BEGAN_AT, run_made_up
from tests.golden.studies import steady

FIXTURES = HERE / "format-1-a008cd2"
BUNDLES = ["completed", "cancelled", "original", "resumed", "auto", "capacity"]
KILLED = "20261231-075939-2eff1f0e"
# The first comparison of each bundle, as its trials were planted.
TRUE_CHANGES = {"completed": -0.5, "cancelled": -0.5, "original": -0.5, "resumed": -0.5, "auto": -0.1, "capacity": -0.2}


def output_of(*arguments):
    done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(params=BUNDLES)
def bundle(request, tmp_path):
    return shutil.copytree(FIXTURES / "bundles" / request.param, tmp_path / request.param)


@pytest.fixture
def old_home(home, data, tmp_path):
    """The index, and all else that the killed study left: its bundle, its files and a changed setting."""
    shutil.copytree(FIXTURES / "home", home)
    for path in (home / "bundles" / KILLED).glob("*.json"):
        path.write_text(path.read_text().replace("/srv/fixture", str(tmp_path)))
    with sqlite3.connect(home / "state.sqlite") as database:
        database.executescript((FIXTURES / "index.sql").read_text().replace("/srv/fixture", str(tmp_path)))
    (tmp_path / "value").write_text("plain")
    (files := data / f"flipbench-{KILLED}" / "client-0").mkdir(parents=True)
    (files / "set0-read.0.0").touch()
    return home


def test_a_bundle_opens_whole(bundle):
    stored = json.loads((bundle / "result.json").read_text()) | {"bundle": str(bundle)}
    assert holds(read_result(bundle).model_dump(mode="json"), stored)


@pytest.mark.parametrize("form", ["html", "md", "csv", "json"])
def test_a_bundle_renders_in_every_format(bundle, form):
    comparison = json.loads((bundle / "result.json").read_text())["comparisons"][0]
    text = output_of("report", bundle, "--format", form)
    assert comparison["arm"] in text
    assert form == "csv" or comparison["verdict"] in text


def test_a_bundles_csv_has_every_stored_trial(bundle):
    stored = [trial for path in (bundle / "summaries").iterdir() for trial in json.loads(path.read_text())["trials"]]
    rows = list(csv.DictReader(output_of("report", bundle, "--format", "csv").removeprefix("\ufeff").splitlines()))
    assert len(rows) == len(stored) > 0


def test_a_bundle_is_rebuilt_without_its_result(bundle):
    stored = read_result(bundle)
    (bundle / "result.json").unlink()

    rebuilt = read_result(bundle)

    assert (rebuilt.id, rebuilt.status, rebuilt.resumes) == (stored.id, stored.status, stored.resumes)
    assert [(m.workload, m.arm, m.trials) for m in rebuilt.measurements] == [
        (m.workload, m.arm, m.trials) for m in stored.measurements
    ]
    assert [m.value for m in rebuilt.measurements] == pytest.approx([m.value for m in stored.measurements], rel=0.03)
    assert rebuilt.comparisons[0].change == pytest.approx(TRUE_CHANGES[bundle.name], abs=0.02)
    # A later judge may need more rounds than were run, but may not say anything else of a real loss.
    assert rebuilt.comparisons[0].verdict in ("worse", "undecided")


@pytest.mark.parametrize("bundle", ["completed"], indirect=True)
def test_clear_verdicts_and_expectations_are_the_same_when_rebuilt(bundle):
    (bundle / "result.json").unlink()
    rebuilt = read_result(bundle)
    assert [comparison.verdict for comparison in rebuilt.comparisons] == ["worse", "undecided"]
    assert [each.verdict for m in rebuilt.measurements for each in m.expectations] == ["met", "missed"]
    assert rebuilt.gate == "fail"


@pytest.mark.parametrize("bundle", ["original"], indirect=True)
def test_an_undecided_bundle_is_resumed_with_its_trials(bundle, data, tmp_path, flipbench):
    for path in bundle.glob("*.json"):
        path.write_text(path.read_text().replace("/srv/fixture", str(tmp_path)))

    done = flipbench("resume", bundle, "--rounds", 2, "--json")

    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["status"], result["resumes"]) == ("completed", read_result(bundle).id)
    assert result["comparisons"][0]["rounds"] == 3


def test_the_killed_study_is_cleaned_up_and_keeps_its_trials(old_home, data, tmp_path, flipbench):
    assert flipbench("cleanup").returncode == 0

    assert ((tmp_path / "value").read_text(), list(data.iterdir())) == ("original", [])
    result = read_result(old_home / "bundles" / KILLED)
    assert (result.status, sum(m.trials for m in result.measurements)) == ("failed", 5)
    assert result.comparisons[0].change == pytest.approx(-0.5, abs=0.02)
    assert (old_home / "bundles" / KILLED / "report.html").exists()


def test_the_index_lists_every_study(old_home):
    listed = json.loads(output_of("list", "--json"))["studies"]
    assert [(study["name"], study["status"]) for study in listed] == [
        ("killed", "failed"),
        *[("nightly", "completed")] * 10,
    ]


def test_the_history_has_every_night_of_every_line(old_home):
    history = json.loads(output_of("history", "nightly", "--json"))
    levels = {(line["workload"], line["metric"]): line["points"] for line in history["lines"] if not line["baseline"]}
    assert ([len(line["points"]) for line in history["lines"]], history["problems"]) == ([10] * 9, [])
    for line, planted in {("rate", "iops"): 10_000, ("tail", "p99"): 250, ("short", "iops"): 10_000}.items():
        assert [point["value"] for point in levels[line]] == pytest.approx([planted] * 10, rel=0.03)


def test_a_later_night_goes_on_with_the_same_lines_and_raises_no_regression(old_home):
    with sqlite3.connect(old_home / "state.sqlite") as database:
        (study,) = database.execute("SELECT value FROM rows WHERE key = 'study' ORDER BY partition").fetchone()

    result = read_result(run_made_up(json.loads(study), steady(0), old_home, began_at=BEGAN_AT + 200 * 86400))

    lines = json.loads(output_of("history", "nightly", "--json"))["lines"]
    assert ([len(line["points"]) for line in lines], result.regressions, result.suspected) == ([11] * 9, [], [])


def test_figures_that_are_now_those_of_short_trials_are_marked_corrected_and_raise_no_regression(old_home):
    def slower_in_short_trials(trial):
        return steady(0, iops=6000 if trial.options["runtime"] in ("1s", "10s") else 10_000)(trial)

    with sqlite3.connect(old_home / "state.sqlite") as database:
        (study,) = database.execute("SELECT value FROM rows WHERE key = 'study' ORDER BY partition").fetchone()

    for night in (200, 201, 202):
        bundle = run_made_up(json.loads(study), slower_in_short_trials, old_home, began_at=BEGAN_AT + night * 86400)
        assert (read_result(bundle).regressions, read_result(bundle).suspected) == ([], [])

    lines = json.loads(output_of("history", "nightly", "--json"))["lines"]
    points = next(line["points"] for line in lines if line["workload"] == "short" and not line["baseline"])
    assert points[10]["value"] == pytest.approx(6000, rel=0.03)
    marked = [[mark for mark in point["marks"] if mark.startswith("corrected")] for point in points]
    assert marked == [[]] * 10 + [["corrected: the figure is that of short trials"]] + [[]] * 2


def test_a_study_that_the_old_release_left_running_goes_no_further_and_can_be_resumed(old_home, flipbench):
    with pytest.raises(FlipbenchError, match="upgraded while this study ran"):
        run_step("next_block", Context(Engine().world(), KILLED))

    done = flipbench("resume", KILLED, "--rounds", 2, "--json")

    result = json.loads(done.stdout)
    assert (result["status"], sum(m["trials"] for m in result["measurements"])) == ("completed", 5 + 4)


@pytest.mark.parametrize("bundle", ["completed"], indirect=True)
def test_an_old_undecided_verdict_is_shown_as_it_was_decided_with_a_reason(bundle):
    clear, unclear = read_result(bundle).comparisons
    assert (clear.verdict, clear.reason, unclear.verdict, unclear.reason) == ("worse", None, "undecided", "too-few-ios")


def test_a_schedule_opens_whole_and_starts_its_study(aws, monkeypatch):
    front, stored = Front(aws, monkeypatch), json.loads((FIXTURES / "schedule.json").read_text())
    for item in stored["items"]:
        aws.client("dynamodb").put_item(TableName="table", Item=item)
    front.scheduler.schedules["nightly"] = stored["scheduler"]
    study, schedule = (json.loads(item["v"]["S"]) for item in stored["items"])
    assert holds(front.request("GET", "/schedules/nightly")[1], schedule)

    scheduled.handler(front.scheduler.delivery("nightly", "2027-01-03T17:00:00Z"), None)

    run = front.request("GET", "/schedules/nightly")[1]["runs"][0]
    assert (run["outcome"], front.executions.names) == ("started", [run["study"]])
    assert holds(front.request("GET", f"/studies/{run['study']}/study")[1]["study"], study)
