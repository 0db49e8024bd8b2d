import json
import threading
import time

import pytest

from flipbench.core.formats.tasks import ClientReport, TrialReport
from flipbench_runner.task import run_task
from tests.runner.orders import task
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import DELAYS, SimulatedAgent
from tests.workflow.engines.cloud.studies import on_a_nas


class OneSlowClient(SimulatedAgent):
    """Its first client takes 100 s longer to connect than the others."""

    slow = None

    def start(self, invocation):
        self.slow = self.slow or invocation.node
        usual = DELAYS["connect"]
        try:
            DELAYS["connect"] += 100 if invocation.node == self.slow else 0
            super().start(invocation)
        finally:
            DELAYS["connect"] = usual


@pytest.mark.slow
def test_after_a_block_that_a_client_began_late_the_next_ones_start_together(aws, tmp_path):
    began = time.time()
    arms = [{"name": f"n{count}", "settings": {"nfs.nconnect": count}} for count in (1, 2)]
    with Cloud(aws, tmp_path, OneSlowClient, Clock(lambda: began)).running() as cloud:
        result = cloud.run(on_a_nas(arms=arms, clients={"count": 2}, trial={"runtime": "10s"}, stop={"rounds": 2}))
        trials = [trial for block in cloud.bundle(result.id).evidence().blocks for trial in block.trials]
    assert [trial.failure and trial.failure.code for trial in trials] == ["start-skew", None, None, None]


def test_the_runner_says_when_it_was_ready(data, tmp_path):
    (tmp_path / "work").mkdir()
    run_task(task(data), "i-1", tmp_path / "work", threading.Event(), {})
    report, run = (
        json.loads((tmp_path / "work/task-1" / n).read_text()) for n in ("report.json", "trial-000.run.json")
    )
    report, run = ClientReport(**report), TrialReport(**run)
    assert report.connected_at <= report.ready_at <= run.started_at
