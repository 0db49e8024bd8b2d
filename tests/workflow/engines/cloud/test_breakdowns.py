"""Metadata and named jobs through the state machine, with real fio on two clients."""

import json

import pytest

from flipbench.core.formats.tasks import TrialReport
from flipbench.core.measure.trial import summarize_trial
from tests.workflow.engines.cloud.harness import Cloud
from tests.workflow.engines.cloud.studies import on_a_nas


@pytest.mark.slow
def test_two_clients_are_summed_for_each_job_and_for_metadata(aws, tmp_path):
    jobs = [{"name": "slow", "rate_iops": 50}, {"name": "quick", "rate_iops": 200}]
    workloads = [
        {"name": "mix", "size": "1m", "rate_process": "linear", "jobs": jobs},
        {"name": "delete", "ioengine": "filedelete", "nrfiles": 25, "numjobs": 2},
    ]
    study = on_a_nas(arms=["a"], workloads=workloads, clients={"count": 2}, trial={"runtime": "2s", "ramp": "0s"})
    with Cloud(aws, tmp_path).running() as cloud:
        result = cloud.run(study)
        blocks = cloud.bundle(result.id).evidence().blocks
        assert (result.status, cloud.leftovers()) == ("completed", {})

    trials = {trial.workload: trial for block in blocks for trial in block.trials}
    counts = {name: part.flows["read"].ios for name, part in trials["mix"].jobs.items()}
    assert counts == pytest.approx({"slow": 200, "quick": 800}, rel=0.2)
    assert trials["delete"].metadata.ios == 100


@pytest.mark.parametrize(("apart", "failure"), [(0, None), (3, "start-skew")])
def test_clients_that_began_together_but_deleted_at_different_times_are_not_summed(apart, failure):
    side = {"runtime": 2000, "clat_ns": {"N": 1000, "mean": 2e6, "bins": {"2000000": 1000}}}
    job = {"error": 0, "usr_cpu": 1, "sys_cpu": 1, "iodepth_level": {"1": 100}, "read": side}
    output = json.dumps({"fio version": "fio-3.33", "global options": {"ioengine": "filedelete"}, "jobs": [job]})
    runs = [(TrialReport(exit_code=0, started_at=0, ended_at=10 + late), output) for late in (0, apart)]
    trial = summarize_trial("t", "delete", "a", 1, None, runs)

    assert (trial.readings["ops"].value, trial.failure and trial.failure.code) == (1000, failure)


@pytest.mark.parametrize(("on_windows", "codes"), [(False, []), (True, ["fits-in-cache"])])
def test_stats_that_are_quick_for_the_clients_own_system_came_from_its_cache(on_windows, codes):
    side = {"runtime": 2000, "clat_ns": {"N": 1000, "mean": 1e5, "bins": {"100000": 1000}}}
    job = {"error": 0, "usr_cpu": 1, "sys_cpu": 1, "iodepth_level": {"1": 100}, "read": side}
    output = json.dumps({"fio version": "fio-3.33", "global options": {"ioengine": "filestat"}, "jobs": [job]})
    report = TrialReport(exit_code=0, started_at=0, ended_at=10, on_windows=on_windows)

    trial = summarize_trial("t", "stat", "a", 1, None, [(report, output)])

    assert [finding.code for finding in trial.findings] == codes
