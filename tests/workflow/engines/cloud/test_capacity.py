"""A search for a capacity through the state machine, with real fio on two clients."""

import pytest

from tests.workflow.engines.cloud.harness import Cloud
from tests.workflow.engines.cloud.studies import on_a_nas


@pytest.mark.slow
def test_two_clients_share_each_rate_of_a_search(aws, tmp_path, monkeypatch):
    workloads = [{"rw": "randread", "size": "1m", "numjobs": 2, "capacity": {"p50": "< 1us"}}]
    study = on_a_nas(arms=["a"], workloads=workloads, clients={"count": 2}, trial={"runtime": "1s", "ramp": "0s"})
    # One rate stands for the whole descent, which takes an agreed start time for each trial.
    monkeypatch.setattr("flipbench.core.analysis.capacity_search._DESCENT", (0.02,))
    with Cloud(aws, tmp_path).running() as cloud:
        result = cloud.run(study)
        assert (result.status, cloud.leftovers()) == ("completed", {})

    paced, unthrottled = result.measurements[0].capacity.curve
    assert (result.measurements[0].value, unthrottled.offered_iops) == (0, None)
    assert paced.iops == pytest.approx(paced.offered_iops, rel=0.3)
