"""Capacity through the state machine: a search with real fio on two clients, and a verdict on a made-up queue."""

import time

import pytest

from tests.golden.made_up import offered_iops
from tests.workflow.engines.cloud import simulated_agent
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.studies import on_a_nas


@pytest.mark.slow
def test_two_clients_share_each_rate_of_a_search(aws, tmp_path, monkeypatch):
    workloads = [{"rw": "randread", "size": "1m", "numjobs": 2, "capacity": {"p50": "< 1us"}}]
    study = on_a_nas(arms=["a"], workloads=workloads, clients={"count": 2}, trial={"runtime": "1s", "ramp": "0s"})
    # One rate stands for the whole descent, which takes an agreed start time for each trial.
    monkeypatch.setattr("flipbench.core.decision.modes.capacity_search._DESCENT", (0.02,))
    # Whether four jobs that start together can try so light a load depends on the speed of the real disk.
    monkeypatch.setattr("flipbench.core.decision.modes.capacity_search._NEARLY_IDLE", 2)
    monkeypatch.setattr("flipbench.core.planning.size_limits.MAX_JOBS_ON_A_CLIENT", 8)
    with Cloud(aws, tmp_path).running() as cloud:
        result = cloud.run(study)
        assert (result.status, cloud.leftovers()) == ("completed", {})

    paced, _, unthrottled = result.measurements[0].capacity.curve
    assert (result.measurements[0].value, unthrottled.offered_iops) == (0, None)
    # How often the planned four are divided follows from the speed of the real disk.
    assert result.measurements[0].capacity.jobs in range(2 * 2, 2 * 8 + 1, 2 * 2)
    assert paced.iops == pytest.approx(paced.offered_iops, rel=0.3)


CLIENTS, JOBS = 3, 4


def job_on_a_shared_queue(plain_job, options):
    """Returns one job's output, on one M/M/1 server for all clients. Its peak is higher under io_uring."""
    peak_iops = 30_000 if options["ioengine"] == "io_uring" else 20_000
    iops = min(CLIENTS * (offered_iops(options["job file"]) or peak_iops), peak_iops)
    latency_ns = round(500_000 / max(1 - iops / peak_iops, 1 / 64))
    job = plain_job(options, iops / CLIENTS / options["job file"].count("[job"))
    job["read"] |= {"lat_ns": {"mean": latency_ns}, "clat_ns": {"bins": {latency_ns: job["read"]["total_ios"]}}}
    return job


@pytest.mark.slow
def test_three_clients_get_a_verdict_on_their_capacity_once_the_study_is_resumed(aws, tmp_path, monkeypatch):
    plain_job, began = simulated_agent._job, time.time()
    monkeypatch.setattr(simulated_agent, "_job", lambda options, _: job_on_a_shared_queue(plain_job, options))
    arms = ["plain", {"name": "uring", "fio": {"ioengine": "io_uring"}}]
    workload = {"rw": "randread", "numjobs": JOBS, "capacity": {"p99": "< 2ms"}, "expect": {"capacity": ">= 18000"}}
    trial = {"runtime": "15s", "ramp": "0s"}
    study = on_a_nas(arms=arms, workloads=[workload], clients={"count": CLIENTS}, trial=trial, stop={"rounds": 2})
    with Cloud(aws, tmp_path, simulated_agent.SimulatedAgent, Clock(lambda: began)).running() as cloud:
        first = cloud.run(study)
        status, reply = cloud.request("POST", f"/studies/{first.id}/resume", query={"rounds": "6"})
        cloud.run_out()
        result = cloud.result(reply["id"])
        assert (status, result.status, cloud.leftovers()) == (202, "completed", {})

    assert [each.comparisons[0].verdict for each in (first, result)] == ["undecided", "better"]
    # Latency is 2 ms at three quarters of the peak.
    for measurement, true_iops in zip(result.measurements, (15_000, 22_500), strict=True):
        low, high = measurement.capacity.interval
        assert low < true_iops < high
        assert measurement.value == pytest.approx(true_iops, rel=0.03)
    assert [m.expectations[0].verdict for m in result.measurements] == ["missed", "met"]
    # The resumed study did not search again.
    searches = [[sum(not p.counted for p in m.capacity.curve) for m in each.measurements] for each in (first, result)]
    assert searches[0] == searches[1]
