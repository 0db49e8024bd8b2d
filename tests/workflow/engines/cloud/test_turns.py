"""Several rounds in one command, and `runtime: auto`, through the state machine."""

import json
import time

import pytest

from tests.workflow.engines.cloud.direct_agent import hand_in
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas

# Where I/O may be billed, as to a server in an unknown zone, the first round has a command of its own.
UNMETERED = {"kind": "ebs"}


@pytest.mark.slow
def test_short_rounds_share_a_command_up_to_a_look_and_each_long_trial_has_its_own(aws, tmp_path):
    began = time.time()
    arms = ["a", {"name": "b", "fio": {"iodepth": 2}}]
    workloads = [{"rw": "randread", "size": "1m", "bs": ["4k", "8k"]}]
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as cloud:
        cloud.agent.iops = lambda options, place: 1000 * int(options["iodepth"])
        result = cloud.run(
            on_a_nas(target=UNMETERED, arms=arms, workloads=workloads, trial={"runtime": "auto"}, stop={})
        )
        bundle = cloud.bundle(result.id)

        assert [(c.verdict, c.rounds, c.change) for c in result.comparisons] == [("better", 16, pytest.approx(1))] * 2
        assert {workload.auto_runtime.runtime_seconds for workload in result.workloads} == {1}
        commands = [bundle.read_block(f"{number:05}") for number in range(1, 6)]
        assert [(block.kind, len(block.trials)) for block in commands] == [
            ("prepare", 0),
            # The first pair shows whether the trials have enough I/Os.
            ("counted", 8),
            ("counted", 56),
            ("diagnose", 1),
            ("diagnose", 1),
        ]
        assert bundle.read_block("00006") is None
        assert {block.round for block in bundle.evidence().blocks if block.counts} == set(range(1, 17))


@pytest.mark.slow
def test_a_cancel_in_the_middle_of_a_command_keeps_its_finished_rounds(aws, tmp_path):
    began = time.time()
    with Cloud(aws, tmp_path, SimulatedAgent, Clock(lambda: began)).running() as cloud:

        def cancel_after_five_trials(seconds):
            if seconds > 100 and cloud.agent._running:
                _, invocation, files = cloud.agent._running.pop()
                finished = {name: json.dumps(file) for name, file in files.items() if "trial-000" < name < "trial-005"}
                hand_in(cloud, invocation, finished | {"report.json": json.dumps({"status": "stopped"})})
                cloud.request("POST", f"/studies/{cloud.index.open_ids()[0]}/cancel")

        cloud.on_wait = cancel_after_five_trials
        result = cloud.run(on_a_nas(target=UNMETERED, trial={"runtime": "30s"}, stop={"rounds": 4}))

        assert (result.status, result.comparisons[0].rounds) == ("cancelled", 2)
        assert sorted(measurement.trials for measurement in result.measurements) == [2, 3]
