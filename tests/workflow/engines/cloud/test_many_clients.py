import time

import pytest

from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas


@pytest.mark.slow
def test_a_hundred_clients_are_summed_and_driven_in_batches(aws, tmp_path):
    began = time.time()
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as cloud:
        cloud.agent.iops = lambda options, place: 1000 + place
        result = cloud.run(on_a_nas(arms=["all"], clients={"count": 100}, trial={"runtime": "10s"}))

        (measurement,) = result.measurements
        assert (result.status, measurement.findings, cloud.leftovers()) == ("completed", [], {})
        assert measurement.read.iops == sum(range(1000, 1100))
        assert measurement.read.latency_p50_us == pytest.approx(1e6 / 1051, rel=0.002)
        sent = [len(call.parameters["InstanceIds"]) for call in aws.calls if call.operation == "SendCommand"]
        assert sent == [50, 50] * 3
        assert [call for call in aws.calls if call.operation == "GetCommandInvocation"] == []
        assert len(cloud.ec2.launches) == 1
        cloud.check_permissions()
