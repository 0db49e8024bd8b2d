"""Several rounds in one command, and `runtime: auto`, through the state machine."""

import time

import pytest

from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas


@pytest.mark.slow
def test_the_pilots_share_one_command_and_the_rounds_up_to_a_look_another(aws, tmp_path):
    began = time.time()
    arms = ["a", {"name": "b", "fio": {"iodepth": 2}}]
    workloads = [{"rw": "randread", "size": "1m", "bs": ["4k", "8k"]}]
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as cloud:
        cloud.agent.iops = lambda options, place: 1000 * int(options["iodepth"])
        result = cloud.run(on_a_nas(arms=arms, workloads=workloads, trial={"runtime": "auto"}, stop={}))
        bundle = cloud.bundle(result.id)

        assert [(c.verdict, c.rounds, c.change) for c in result.comparisons] == [("better", 8, pytest.approx(1))] * 2
        assert {workload.auto_runtime.runtime_seconds for workload in result.workloads} == {1}
        commands = [bundle.read_block(f"{number:05}") for number in (1, 2, 3)]
        assert [(block.kind, len(block.trials)) for block in commands] == [
            ("prepare", 0),
            ("pilot", 4),
            ("counted", 32),
        ]
        assert bundle.read_block("00004") is None
        assert {block.round for block in bundle.evidence().blocks if block.counts} == set(range(1, 9))
