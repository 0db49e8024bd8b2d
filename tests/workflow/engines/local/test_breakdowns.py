"""Real fio, on storage with planted times for metadata and for each kind of I/O."""

import contextlib
import json
import os
from pathlib import Path

import pytest

import flipbench as library

SHORT = {"runtime": "500ms", "ramp": "0s"}


def run(flipbench, study, storage=None):
    done = flipbench("run", study, "--json", env=storage and storage.env)
    return json.loads(done.stdout or pytest.fail(done.stderr))


def codes(measurement):
    return {finding["code"] for finding in measurement["findings"]}


def test_create_stat_and_delete_each_get_their_planted_time_and_leave_no_file(flipbench, study_file, storage):
    planted = {"create": 4, "stat": 2, "delete": 8}
    folder = storage.folder("a", **{f"{operation}_ms": ms for operation, ms in planted.items()})
    workloads = [{"preset": "metadata", "numjobs": 2, "nrfiles": 40, "expect": {"iops": ">= 350"}}]
    study = study_file(target=storage.target(folder), arms=[{"name": "a"}], workloads=workloads, trial=SHORT)
    result = run(flipbench, study, storage)

    for measurement, (operation, ms) in zip(result["measurements"], planted.items(), strict=True):
        assert (measurement["workload"], measurement["metric"], measurement["read"]) == (operation, "ops", None)
        assert measurement["value"] == pytest.approx(2 * 1000 / ms, rel=0.05)
        assert measurement["metadata"]["latency_p50_us"] == pytest.approx(1000 * ms, rel=0.03)
        assert "fits-in-cache" not in codes(measurement)
    assert result["measurements"][2]["expectations"][0]["verdict"] != "met"
    # The second round created and deleted every file again.
    assert (storage.counts(folder)["create"], storage.counts(folder)["delete"]) == (160, 160)
    assert not list(folder.iterdir())


def test_a_stat_that_the_clients_cache_answers_says_so(flipbench, study_file):
    workloads = [{"name": "stat", "ioengine": "filestat", "nrfiles": 20}]
    result = run(flipbench, study_file(arms=[{"name": "a"}], workloads=workloads, stop={"rounds": 1}))

    assert any("came from the client's cache" in finding["message"] for finding in result["findings"])


def test_a_slow_log_misses_its_own_bound_and_the_workloads_though_its_writes_are_few(flipbench, study_file, storage):
    folder = storage.folder("a", service_ms=1, sync_ms=19)
    bound = {"p90": "< 5ms"}
    jobs = [
        {"name": "日誌 $HOME #1", "rw": "write", "fdatasync": 1, "expect": bound},
        {"name": "data", "rw": "randwrite", "numjobs": 2, "expect": bound},
    ]
    workloads, trial = [{"size": "8m", "jobs": jobs, "expect": bound}], SHORT | {"runtime": "1200ms"}
    study = study_file(
        target=storage.target(folder), arms=[{"name": "a"}], workloads=workloads, trial=trial, stop={"rounds": 3}
    )
    result = run(flipbench, study, storage)

    (measurement,) = result["measurements"]
    verdicts = {each["job"]: each["verdict"] for each in measurement["expectations"]}
    assert (verdicts, result["gate"]) == ({None: "missed", "日誌 $HOME #1": "missed", "data": "met"}, "fail")
    log, data = measurement["jobs"]
    assert log["sync"]["latency_p50_us"] == pytest.approx(19_000, rel=0.03)
    assert (log["write"]["iops"], data["write"]["iops"]) == pytest.approx((50, 2000), rel=0.05)


@pytest.mark.parametrize("other_rw", ["randread", "randwrite"])
def test_a_job_that_falls_short_of_its_own_rate_misses_its_bound_on_latency(flipbench, study_file, storage, other_rw):
    # At 1 ms each it reaches 1,000 of its 1,145 a second, and the other job's 2,000 have no rate to be held to.
    jobs = [
        {"name": "paced", "rate_iops": 1145, "expect": {"p50": "< 5ms"}},
        {"name": "other", "numjobs": 2, "rw": other_rw},
    ]
    target, workloads = (
        storage.target(storage.folder("a", service_ms=1)),
        [{"rw": "randread", "size": "8m", "jobs": jobs}],
    )
    trial = SHORT | {"runtime": "1500ms"}
    result = run(flipbench, study_file(target=target, arms=["a"], workloads=workloads, trial=trial), storage)

    (expectation,) = result["measurements"][0]["expectations"]
    assert (expectation["verdict"], expectation["reason"]) == ("missed", "rate-not-reached")
    assert "Job 'paced': It reached 87%" in expectation["explanation"]


def test_a_job_at_its_rate_does_not_explain_one_that_has_none(flipbench, study_file, storage):
    workloads = [{"size": "8m", "jobs": [{"rw": "randread", "rate_iops": 100}, {"rw": "randwrite"}]}]
    study = study_file(target=storage.target(storage.folder("a")), arms=["a"], workloads=workloads, trial=SHORT)

    assert run(flipbench, study, storage)["measurements"][0]["limit"]["name"] == "unknown"


def childrens_cpu_seconds():
    """Stands for the busy time of a machine that runs nothing but this process's children."""
    ticks = 0
    for children in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in children.read_text().split():
                ticks += sum(map(int, Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK")


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="Linux lists no process's children here")
def test_cpu_finds_the_planted_cost_where_throughput_is_level(study_file, storage, monkeypatch):
    monkeypatch.setattr("flipbench_runner.system.busy_seconds", childrens_cpu_seconds)
    for name, value in storage.env.items():
        monkeypatch.setenv(name, value)
    folders = {name: storage.folder(name, service_ms=5, cpu_us=us) for name, us in (("a", 500), ("b", 1000))}
    arms = [{"name": name, "target": storage.target(folder)} for name, folder in folders.items()]
    workloads = [{"rw": "randread", "size": "1m", "metric": "cpu"}]
    study = study_file(arms=arms, workloads=workloads, trial={"runtime": "2500ms", "ramp": "0s"}, stop={"rounds": 1})
    result = library.run_study(study)

    cheap, dear = (measurement.value for measurement in result.measurements)
    assert dear - cheap == pytest.approx(500, rel=0.25)
    assert [m.cpu.fio_us_per_io for m in result.measurements] == pytest.approx([cheap, dear], rel=0.15)
    assert result.comparisons[0].changes["iops"] == pytest.approx(0, abs=0.05)
