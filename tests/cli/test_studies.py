"""list, status, cancel, fetch, history and cleanup on this machine, and the same over HTTP."""

import json
import re
import signal
import subprocess
import sys

import pytest

from flipbench import read_result, run_study
from flipbench.core.state.records import new_id
from flipbench.results.history.series import SeriesStore
from flipbench.workflow.engines.local.engine import Engine
from tests.api.serving import serving, until

pytestmark = pytest.mark.slow
ENDLESS = {"rounds": 5000}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve")) as served:
        yield served


@pytest.fixture
def start():
    """Starts `flipbench run` in the background."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "flipbench", "run", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
        process.communicate()


def under_way():
    index = Engine().index
    return until(lambda: next((i for i in index.open_ids() if index.get(i).progress.trials_done >= 2), None))


def test_a_study_with_a_job_file_runs_through_the_api_and_reads_the_same_there_and_here(served, flipbench, tmp_path):
    (tmp_path / "job.fio").write_text("[reads]\nrw=randread\nbs=4k\nsize=1m\n")
    workloads = [{"job_file": "job.fio", "expect": {"iops": "< 1"}}]
    study = served.study(name="sent", workloads=workloads, fio={"rate_iops": 200}, stop={"rounds": 4}, arms=["a"])
    (tmp_path / "study.json").write_text(json.dumps(study))
    done = flipbench("run", "study.json", "--out", "out", "--gate", "--json", env={"FLIPBENCH_API": served.url})
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["bundle"]) == (3, "completed", str(tmp_path / "out"))
    assert re.search(r"trials? done", done.stderr) and ": a," not in done.stderr
    assert read_result(tmp_path / "out").id == result["id"]
    for command in (["list", "--name", "sent"], ["status", result["id"], "--json"], ["history", "sent", "--json"]):
        there, here = flipbench(*command, "--api", served.url), flipbench(*command, env={"FLIPBENCH_HOME": served.home})
        assert there.stdout == here.stdout
        assert result["id"] in there.stdout
    copied = flipbench("fetch", result["id"], "--json", env={"FLIPBENCH_HOME": served.home})
    assert json.loads(copied.stdout)["report"] == str(tmp_path / result["id"] / "report.html")


def test_what_the_service_refuses_is_shown_at_its_line_of_the_file(served, flipbench, tmp_path):
    (tmp_path / "s.yaml").write_text("name: x\nworkloads: [{rw: read, size: 1m}]\ntarget: {kind: directory, path: .}\n")
    done = flipbench("plan", "s.yaml", "--api", served.url)
    assert (done.returncode, done.stderr.startswith("Error: s.yaml: line 3, target.path: ")) == (2, True)
    assert flipbench("status", "nothing", "--api", served.url).returncode == 2
    for done in (flipbench("schedule", "list"), flipbench("schedule", "list", "--api", served.url)):
        assert (done.returncode, "cron" in done.stderr) == (2, True)


def test_leaving_a_run_on_the_service_does_not_stop_it_and_cancel_does(served, flipbench, start, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(served.endless(name="left")))
    process = start(tmp_path / "study.json", "--api", served.url)
    until(lambda: re.search(r"trials? done", process.stderr.readline()))
    process.send_signal(signal.SIGINT)
    (study,) = served.client.studies(name="left")
    assert (process.wait(), f"flipbench cancel {study.id}" in process.stderr.read()) == (130, True)
    done = served.client.status(study.id).progress.trials_done
    until(lambda: served.client.status(study.id).progress.trials_done > done)
    flipbench("cancel", study.id, "--api", served.url).check_returncode()
    assert flipbench("status", study.id, "--wait", "--api", served.url).returncode == 130


def test_cancel_stops_a_study_that_another_process_runs(flipbench, study_file, start, data):
    process = start(study_file(stop=ENDLESS))
    study_id = under_way()
    assert "Verdicts so far" in flipbench("status", study_id).stdout
    assert json.loads(flipbench("cancel", study_id, "--json").stdout)["cancel_requested"]
    assert (process.wait(), list(data.iterdir())) == (130, [])


def test_cleanup_gives_the_manual_fix_and_fails_until_the_setting_is_back(flipbench, study_file, start, data, tmp_path):
    (mode := tmp_path / "mode").write_text("original\n")
    hooks = {"mode": {"get": "cat mode", "set": 'test ! -e broken && echo "$FLIPBENCH_VALUE" > m && mv m mode'}}
    arms = [{"name": name, "settings": {"hook.mode": name}} for name in "ab"]
    process = start(study_file(stop=ENDLESS, hooks=hooks, arms=arms))
    under_way()
    process.kill()
    process.wait()
    (tmp_path / "broken").touch()
    done = flipbench("cleanup")
    assert (done.returncode, "by hand" in done.stdout, "original" in done.stdout) == (1, True, True)
    (tmp_path / "broken").unlink()
    done = flipbench("cleanup", "--json")
    assert (done.returncode, json.loads(done.stdout)["studies"][0]["restored"]) == (0, True)
    assert (mode.read_text(), list(data.iterdir()), Engine().index.open_ids()) == ("original\n", [], [])


def test_a_second_bad_night_fails_the_gate_and_its_bundles_rebuild_the_history(flipbench, study_file, tmp_path):
    path = study_file(arms=["only"], fio={"rate_iops": 200})
    first = run_study(path, out=tmp_path / "first")
    assert (first.gate, first.regressions) == ("pass", [])
    series = SeriesStore(Engine().table, "test")
    (entry,) = series.latest(10)
    for night in range(1, 6):
        faster = [level._replace(value=20_000 + night) for level in entry.levels]
        series.put(entry.model_copy(update={"study": new_id(night), "levels": faster}))
    done = flipbench("run", path, "--gate", "--json", "--out", "second")
    (regression,) = json.loads(done.stdout)["regressions"]
    assert (done.returncode, regression["arm"], regression["change"] < -0.9) == (3, "only", True)
    assert "REGRESSED" in flipbench("history", "test", "--chart", "chart.html").stdout
    assert "<svg" in (tmp_path / "chart.html").read_text()
    elsewhere = {"FLIPBENCH_HOME": tmp_path / "elsewhere"}
    line, _ = json.loads(flipbench("history", "test", "second", "first", "--json", env=elsewhere).stdout)["lines"]
    assert [point["regressed"] for point in line["points"]] == [False, True]
    assert line["points"][0]["value"] == first.measurements[0].value
