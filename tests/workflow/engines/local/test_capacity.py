"""Capacity with real fio, on storage with a planted queue. The studies run side by side, since fio mostly sleeps."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.planted_study import run_planted_study
from tests.doubles.storage import Behaviour, KnownStorage

pytestmark = [pytest.mark.system, pytest.mark.alone]
# By name: the storage, and the workload's keys.
CASES = {
    "one job": (Behaviour(8, servers=8), {"capacity": {"p50": "< 12ms"}, "expect": {"capacity": ">= 400"}}),
    "stall": (
        Behaviour(2, servers=2, stall_ms=100, period_seconds=0.25),
        {"numjobs": 2, "capacity": {"p90": "< 20ms"}, "expect": {"capacity": ">= 300"}},
    ),
}


def run_case(name, folder, shim):
    behaviour, keys = CASES[name]
    folder.mkdir()
    storage = KnownStorage(folder / "storage", shim)
    study = {
        "name": "case",
        "target": storage.target(storage.folder("data", behaviour)),
        "workloads": [{"rw": "randread", "size": "4m"} | keys],
        "trial": {"runtime": "1500ms", "ramp": "500ms"},
        "stop": {"rounds": 4},
    }
    return run_planted_study(study, storage, folder)


@pytest.fixture(scope="module")
def results(tmp_path_factory, storage_shim):
    root = tmp_path_factory.mktemp("cases")
    with ThreadPoolExecutor() as pool:
        yield {name: pool.submit(run_case, name, root / name, storage_shim) for name in CASES}


def test_one_job_becomes_enough_to_load_eight_servers(results):
    result = results["one job"].result()
    capacity = result.measurements[0].capacity
    # One job would reach 125 IOPS, and the servers do 1,000.
    assert (capacity.jobs > 16, 125 < capacity.iops < 1100) == (True, True)
    assert max(point.iops for point in capacity.curve if point.within and point.offered_iops) > 600
    paced = [point for point in capacity.curve if point.offered_iops and point.offered_iops < 700]
    assert [point.iops for point in paced] == pytest.approx([point.offered_iops for point in paced], rel=0.35)
    assert "Latency against load" in (Path(result.bundle) / "report.html").read_text()


def test_stalls_that_a_trial_with_no_rate_hides_leave_no_capacity(results):
    (measurement,) = results["stall"].result().measurements
    # On a machine whose cores are full, the stalls could be the client's.
    verdict = "undecided" if measurement.capacity.is_lower_bound else "missed"
    assert (measurement.value, measurement.expectations[0].verdict) == (0, verdict)
