import json
import resource
import shutil
import sys
from pathlib import Path

import pytest

import flipbench as library
from flipbench.results.bundle.bundles import open_bundle


def blocks_of(result):
    return [block for block in open_bundle(Path(result.bundle)).evidence().blocks if block.kind == "counted"]


@pytest.mark.slow
def test_a_hook_is_flipped_in_mirrored_random_order_and_put_back(study_file, switch, data):
    result = library.run_study(study_file(**switch.keys, seed=3, stop={"rounds": 6}))

    blocks = blocks_of(result)
    order = "".join(block.arm for block in blocks)
    assert {order[start : start + 4] for start in (0, 4, 8)} == {"abba", "baab"}
    for trial in (trial for block in blocks for trial in block.trials):
        assert switch.value_at(trial.started_at) == switch.value_at(trial.ended_at) == trial.arm
    assert (result.status, switch.value, list(data.iterdir())) == ("completed", "original", [])


def test_an_arm_that_leaves_a_setting_out_has_its_original(study_file, switch):
    result = library.run_study(study_file(**switch.keys | {"arms": ["plain", switch.keys["arms"][1]]}))
    seen = {(block.arm, switch.value_at(block.trials[0].started_at)) for block in blocks_of(result)}
    assert seen == {("plain", "original"), ("b", "b")}


def test_a_setting_that_does_not_take_gives_no_verdict(study_file, switch):
    result = library.run_study(study_file(**switch.keys | {"hooks": {"mode": {"get": "echo a", "set": "true"}}}))

    (comparison,) = result.comparisons
    assert (comparison.verdict, comparison.change, result.gate) == ("invalid", None, "fail")
    assert comparison.findings[0].code == "setting-not-proved"


def test_a_setting_that_someone_changes_during_a_block_gives_no_verdict(study_file, switch, tmp_path, monkeypatch):
    meddler = tmp_path / "bin" / "fio"
    meddler.parent.mkdir()
    meddler.write_text(
        f'#!/bin/sh\ncase "$*" in *trial-*) printf a > {switch.file};; esac\nexec {shutil.which("fio")} "$@"'
    )
    meddler.chmod(0o755)
    monkeypatch.setenv("PATH", str(meddler.parent), prepend=":")

    result = library.run_study(study_file(**switch.keys))

    assert (result.comparisons[0].verdict, switch.value) == ("invalid", "original")


def test_an_fio_error_marks_its_workload_and_the_others_finish(study_file):
    workloads = [{"name": "sound", "size": "1m"}, {"name": "broken", "size": "1m", "cpus_allowed": 9999}]
    result = library.run_study(study_file(workloads=workloads))

    sound, broken = result.comparisons
    assert (result.status, result.gate, sound.rounds) == ("completed", "fail", 2)
    assert (broken.verdict, broken.findings[0].code) == ("invalid", "io-error")


def test_a_study_in_which_every_trial_fails_has_failed(flipbench, study_file):
    done = flipbench("run", study_file(workloads=[{"size": "1m", "cpus_allowed": 9999}]), "--json")
    assert (done.returncode, json.loads(done.stdout)["status"]) == (1, "failed")
    assert "Every trial failed" in done.stderr


@pytest.mark.slow
def test_every_way_of_using_files_runs_in_real_fio(study_file, data):
    workloads = [
        {"name": "shared", "rw": "randrw", "size": "1m", "numjobs": 2, "files": "shared", "offset_increment": "1m"},
        {"name": "fresh", "rw": "write", "bs": "64k", "size": "3m", "numjobs": 2, "files": "fresh", "runtime": "none"},
        {"name": "deep", "rw": "randread", "working_set": "3m", "numjobs": 3, "iodepth": 8},
        {"name": "together", "size": "1m", "jobs": [{"rw": "read"}, {"rw": "write", "numjobs": 2}]},
        {"preset": "small-files", "size": "256k", "nrfiles": 16, "numjobs": 2},
    ]
    trial = {"runtime": "300ms", "ramp": "100ms", "soak": "600ms", "pause": "10ms"}
    result = library.run_study(study_file(arms=["only"], workloads=workloads, trial=trial, stop={"rounds": 1}))

    assert [(m.trials, m.failed_trials) for m in result.measurements] == [(1, 0)] * 6
    trials = {trial.workload: trial for trial in blocks_of(result)[0].trials}
    assert trials["fresh"].flows["write"].bytes == 6 << 20
    assert trials["shared"].flows.keys() == trials["together"].flows.keys() == {"read", "write"}
    assert list(data.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        {"rw": "read", "size": "32k", "nrfiles": 2},
        {"rw": "read", "size": "48k", "bs": "24k,16k"},
        {"rw": "write", "size": "32k", "nrfiles": 2, "files": "fresh"},
    ],
)
def test_no_job_is_lost_when_the_ramp_ends_with_a_pass_over_its_files(study_file, shape):
    """A pass is two I/Os, so fio's own ramp_time would lose every other job."""
    workload = {"bs": "16k", "numjobs": 12} | shape
    trial = {"runtime": "1s", "ramp": "200ms"}
    result = library.run_study(study_file(arms=["only"], workloads=[workload], trial=trial, stop={"rounds": 1}))

    ((measured,),) = (block.trials for block in blocks_of(result))
    assert measured.failure is None
    (output,) = Path(result.bundle).glob("blocks/*/local/trial-000.json")
    moved = [job[shape["rw"]]["io_bytes"] for job in json.loads(output.read_text())["jobs"]]
    assert sum(moved[:12]) > 0
    assert measured.flows[shape["rw"]].bytes == sum(moved[12:])


def test_a_paced_trial_with_a_long_ramp_measures_what_follows_the_ramp(study_file):
    """With its own ramp_time, fio 3.33 reports the ramp's I/O, and no latency."""
    keys = {"workloads": [{"size": "1m", "rate_iops": 100}], "trial": {"runtime": "300ms", "ramp": "700ms"}}
    (measurement,) = library.run_study(study_file(**keys, arms=["only"], stop={"rounds": 1})).measurements
    assert measurement.read.latency_mean_us > 0


def test_fio_may_open_more_files_than_the_usual_limit(flipbench, study_file):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    workload = {"size": "400k", "nrfiles": 100, "runtime": "none"}
    study = study_file(arms=["only"], workloads=[workload], stop={"rounds": 1})
    (measurement,) = json.loads(flipbench("run", study, "--json", preexec_fn=limit).stdout)["measurements"]
    assert (measurement["trials"], measurement["failed_trials"]) == (1, 0)


def test_the_result_can_be_rebuilt_from_the_bundle_wherever_it_is_moved(study_file, tmp_path):
    result = library.run_study(study_file(), out=tmp_path / "out")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    (moved / "result.json").unlink()

    # What its series says of it is not in the bundle.
    assert library.read_result(moved) == result.model_copy(update={"bundle": str(moved), "lines_without_history": None})
    jobs = [path.read_text() for path in moved.glob("blocks/*/local/trial-*.fio")]
    assert len({line for job in jobs for line in job.splitlines() if line.startswith("randseed=")}) == 4


def test_names_and_paths_full_of_syntax_stay_text(flipbench, study_file, switch, tmp_path):
    hostile = "a;b #c:d $(touch pwned) `x` ${HOME} '\"[g]%s"
    (tmp_path / hostile).mkdir()
    keys = switch.keys | {"arms": [{"name": hostile, "settings": {"hook.mode": hostile}}]}
    target = {"kind": "directory", "path": hostile}
    study = study_file(**keys, name=hostile, target=target, workloads=[{"name": hostile, "size": "1m"}])

    done = flipbench("run", study, "--json", env={"FLIPBENCH_HOME": str(tmp_path / f"{hostile} home")})

    (measurement,) = json.loads(done.stdout)["measurements"]
    assert (measurement["arm"], measurement["workload"], measurement["trials"]) == (hostile, hostile, 2)
    assert (list(tmp_path.rglob("pwned")), list((tmp_path / hostile).iterdir())) == ([], [])


def test_a_local_run_loads_no_aws_library_and_no_scipy(study_file, flipbench):
    done = flipbench("run", study_file(stop={"rounds": 1}), env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, "pydantic" in loaded) == (0, True)
    assert not loaded & {"boto3", "botocore", "aws_lambda_powertools", "moto", "scipy", "numpy"}


@pytest.mark.parametrize(
    ("keys", "place", "fix"),
    [
        ({"trail": {}}, "trail", "Did you mean 'trial'?"),
        ({"workloads": [{"size": "big"}]}, "workloads[0].size", "Write it like"),
        ({"arms": []}, "arms", "at least one"),
        ({"arms": ["a", {}]}, "arms[1]", "Give it a name"),
        ({"arms": ["a", "a"]}, "arms[1].name", "Rename or remove"),
        ({"target": {"kind": "directory", "path": "nowhere"}}, "target.path", "Create or mount"),
        ({"workloads": [{"size": "900t"}]}, "target.path", "Lower size"),
        ({"fio": {"exec_prerun": "touch pwned"}}, "fio.exec_prerun", "Remove it"),
        ({"fio": {"exec_pre": "touch pwned"}}, "fio.exec_pre", "Remove it"),
        ({"workloads": [{"filename": "/dev/sda"}]}, "workloads[0].filename", "Remove it"),
        ({"workloads": [{"ioengine": "external:/x.so"}]}, "workloads[0].ioengine", "Use one of"),
        ({"workloads": [{"rw": "read\nexec_prerun=x"}]}, "workloads[0].rw", "Use one of"),
        ({}, "fio", "Install it"),
    ],
)
def test_bad_input_exits_with_2_before_anything_changes(
    flipbench, study_file, switch, data, tmp_path, keys, place, fix
):
    without_fio = {} if keys else {"PATH": str(Path(sys.executable).parent)}
    done = flipbench("run", study_file(**switch.keys | keys), "--out", "out", env=without_fio)

    assert (done.returncode, done.stdout) == (2, "")
    assert f"study.json: {place}: " in done.stderr
    assert fix in done.stderr
    assert (switch.log.read_text(), list(data.iterdir()), (tmp_path / "out").exists()) == ("", [], False)


def test_an_earlier_bundle_is_never_overwritten(study_file, tmp_path):
    first = library.run_study(study_file(stop={"rounds": 1}), out=tmp_path / "out")
    with pytest.raises(library.BadInput, match="already holds a bundle"):
        library.run_study(study_file(), out=tmp_path / "out")
    assert library.read_result(tmp_path / "out") == first


def test_fio_never_measures_what_is_beneath_a_target_that_has_gone(study_file, switch, data):
    switch.keys["hooks"]["mode"]["set"] += f"; rm -rf {data}/*"
    workloads = [{"rw": "write", "size": "1m", "files": "fresh"}]

    result = library.run_study(study_file(**switch.keys, workloads=workloads))

    assert (result.status, "stays mounted" in result.cause, result.measurements[1].trials) == ("failed", True, 0)
