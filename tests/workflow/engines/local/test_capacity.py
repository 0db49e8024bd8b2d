"""Capacity with real fio, on storage with a planted queue."""

import json
from pathlib import Path

import pytest


@pytest.mark.system
@pytest.mark.slow
def test_storage_that_never_queues_is_held_by_the_depth_and_slow_storage_meets_no_rate(flipbench, study_file, storage):
    arms = [
        {"name": name, "target": storage.target(storage.folder(name, service_ms=service_ms))}
        for name, service_ms in (("quick", 5), ("slow", 20))
    ]
    workload = {"name": "reads", "rw": "randread", "size": "4m", "numjobs": 4, "capacity": {"p50": "< 10ms"}}
    trial = {"runtime": "700ms", "ramp": "0s"}
    study = study_file(arms=arms, workloads=[workload], trial=trial, stop={"rounds": 4})
    done = flipbench("run", study, "--json", env=storage.env)
    result = json.loads(done.stdout or pytest.fail(done.stderr))

    quick, slow = (measurement["capacity"] for measurement in result["measurements"])
    assert (quick["iops"], quick["ceiling"]) == (pytest.approx(800, rel=0.05), "depth")
    paced = [point for point in quick["curve"] if point["offered_iops"] and point["offered_iops"] < 700]
    assert [point["iops"] for point in paced] == pytest.approx([point["offered_iops"] for point in paced], rel=0.35)
    assert (slow["iops"], result["comparisons"][0]["verdict"], result["gate"]) == (0, "worse", "fail")
    assert "Latency against load" in (Path(result["bundle"]) / "report.html").read_text()
