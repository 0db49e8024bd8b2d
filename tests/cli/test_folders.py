"""`run` and `plan` with folders, with real fio."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.laws import checks
from flipbench.cli import folders
from flipbench.cli.main import cli
from flipbench.core.errors import BadInput
from flipbench.core.formats.trials import Timing
from flipbench.core.planning import short_trials
from flipbench.loading import folder_study
from flipbench.loading.devices import MachineLoad
from flipbench.results.bundle.bundles import open_bundle


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(short_trials, "_TIMINGS", (Timing(0, 0.1),))
    monkeypatch.setattr(folder_study, "_QUICK_FILE_BYTES", 4 * 2**20)
    monkeypatch.setattr(folder_study, "_FURTHER_FILE_BYTES", 4 * 2**20)
    monkeypatch.setattr(folders, "watch_load", lambda disks: MachineLoad(8, 0.2, {}))


def invoke(*arguments):
    done = CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False, standalone_mode=False)
    assert not done.return_value, done.output
    return done


def words(text):
    return " ".join(text.split())


@pytest.mark.slow
def test_two_folders_are_an_ordinary_study_and_the_printed_one_runs(tmp_path):
    paths = [Path("-private: 'é'") / "data", Path('other "日本" #') / "data"]
    for path in paths:
        path.mkdir(parents=True)
        (path / "mine").write_text("kept")

    done = invoke("run", "--time", "6s", "--out", "out", "--gate", "--", *paths)

    assert done.stderr.startswith("Folder:")
    for said in ("are on the same file system", "8 MiB of new files in each folder", "too short for a verdict"):
        assert said in words(done.stderr)
    assert f"Measured on {tmp_path}" in words(done.stdout)
    bundle = open_bundle(tmp_path / "out")
    result = bundle.result()
    assert [c.reason for c in result.comparisons] == ["too-few-rounds"] * 5
    assert [*checks.swapping_inverts(result, bundle), *checks.everything_agrees(result, bundle)] == []
    assert "randread-4k" in invoke("history", result.series).stdout
    for form in ("md", "csv", "json", "junit", "html"):
        assert "private" in invoke("report", "out", "--format", form, "--output", "-").stdout
        assert "private:" not in invoke("report", "out", "--format", form, "--output", "-", "--redact").stdout

    printed = done.stdout[done.stdout.index("# These trials lasted only 0.1 s.") :]
    shortened = re.sub("trial: .*\nstop: .*", "trial: {runtime: 100ms, ramp: 0s}\nstop: {rounds: 1}", printed)
    Path("further.yaml").write_text(shortened, encoding="utf-8")
    further = json.loads(invoke("run", "further.yaml", "--json").stdout)
    assert [m["trials"] for m in further["measurements"]] == [1] * 14
    assert [[(each.name, each.read_text()) for each in path.iterdir()] for path in paths] == [[("mine", "kept")]] * 2


def test_plan_describes_a_folder_and_leaves_nothing(data):
    said = words(invoke("plan", data).stdout)
    assert re.search(rf"Folder: {data} \S+ .*free \(rw.*Writes: 8 MiB.*Machine: quiet enough.*synced-write", said)
    assert json.loads(invoke("plan", data, "--json").stdout)["space_bytes"] == 8 * 2**20
    assert not list(data.iterdir())


@pytest.mark.parametrize(
    ("load", "said"),
    [
        (MachineLoad(2, 1, {}), "use 1.0 of 2 cores"),
        (MachineLoad(8, 0, {"sda": 0.6}), "sda is at work 60% of the time"),
    ],
)
def test_a_busy_machine_is_said_to_be(data, monkeypatch, load, said):
    monkeypatch.setattr(folders, "watch_load", lambda disks: load)
    assert re.search(f"Machine: too busy to measure well: .*{said}", words(invoke("plan", data).stdout))


@pytest.mark.parametrize(("flag", "value"), [("--time", "1s"), ("--api", "http://127.0.0.1:9")])
def test_a_flag_that_cannot_be_kept_is_refused_by_its_name(data, flag, value):
    with pytest.raises(BadInput, match=f"^{flag}: "):
        invoke("run", data, flag, value)


def test_a_time_with_room_for_one_round_plans_that_round(data):
    assert re.search(r"Trials: [\d to]+, in 1 round ", words(invoke("plan", data, "--time", "20s").stdout))


def test_a_long_trial_is_promised_only_if_the_time_has_room_for_it(data):
    assert "checks that the answer lasts" not in words(invoke("plan", data, data, "--time", "20s").stdout)
    assert "checks that the answer lasts" in words(invoke("plan", data, data).stdout)
