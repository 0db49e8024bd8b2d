"""Real fio, on storage whose history matters."""

import json

import pytest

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


def test_an_arm_that_tires_is_not_called_faster_and_its_verdict_is_shown_first(flipbench, study_file, storage):
    # The default lengths would take ten minutes: benchmarks/planted_storage.py runs those.
    arms = two_folders(storage, service_ms=1, slow_after_seconds=0.9, slow_factor=8, recover_seconds=0.05)
    trial = {"runtime": "200ms", "ramp": "0s", "pause": "100ms", "sustain": "2s"}

    done = flipbench("run", study_file(arms=arms, trial=trial, stop={"rounds": 6}), "--gate", "--json", env=storage.env)

    (comparison,) = json.loads(done.stdout)["comparisons"]
    assert (done.returncode, comparison["verdict"], comparison["reason"]) == (3, "undecided", "not-sustained")
    assert comparison["long_trials"]["value"] == pytest.approx(-0.75, abs=0.05)
    assert (
        "Provisional, until long trials have checked that it lasts:\n  randread-4k, b against a: better" in done.stderr
    )
