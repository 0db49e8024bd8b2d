"""Real fio, on storage whose history matters."""

import json

import pytest

import flipbench as library

pytestmark = pytest.mark.system


def two_folders(storage, **behaviour):
    folders = {"a": storage.folder("a"), "b": storage.folder("b", **behaviour)}
    return [{"name": name, "target": storage.target(folder)} for name, folder in folders.items()]


def test_an_arm_that_only_slows_the_next_trial_gets_no_verdict(flipbench, study_file, storage):
    arms, trial = two_folders(storage, carry_over=1.5), {"runtime": "100ms", "ramp": "0s"}
    done = flipbench("run", study_file(arms=arms, trial=trial, stop={"rounds": 12}, seed=1), "--json", env=storage.env)

    (comparison,) = json.loads(done.stdout)["comparisons"]
    (finding,) = [finding for finding in comparison["findings"] if finding["code"] == "carry-over"]
    assert (comparison["verdict"], "under 'b'" in finding["message"]) == ("undecided", True)


def test_auto_sees_from_the_pilots_that_an_arm_halves_under_load(study_file, storage, monkeypatch):
    # With a full length of 15 s this would take minutes: benchmarks/planted_storage.py does that.
    monkeypatch.setattr("flipbench.core.planning.cells.FULL_RUNTIME_SECONDS", 2.5)
    for name, value in storage.env.items():
        monkeypatch.setenv(name, value)
    arms = two_folders(storage, slow_after_seconds=0.7, slow_factor=2, recover_seconds=0.05)
    result = library.run_study(study_file(arms=arms, trial={"runtime": "auto", "ramp": "1s"}, stop={"rounds": 1}))

    assert result.workloads[0].auto_runtime.ramp_seconds == 1
    assert result.comparisons[0].change == pytest.approx(-0.5, abs=0.05)
