"""How long the clients stand idle between commands, through the state machine."""

import time
from itertools import pairwise

import pytest

from flipbench.core.diagnosis.minutes import covered_minutes
from tests.doubles.windows.agent import WindowsImage
from tests.workflow.engines.cloud.harness import Clock, Cloud
from tests.workflow.engines.cloud.simulated_agent import DELAYS, SimulatedAgent
from tests.workflow.engines.cloud.studies import encryption, on_a_nas

FLIPPED = [{"name": f"n{count}", "settings": {"nfs.nconnect": count}} for count in (1, 2)]


def simulated(aws, folder):
    began = time.time()
    return Cloud(aws, folder, SimulatedAgent, Clock(lambda: began)).running()


@pytest.mark.slow
def test_once_an_arm_has_run_its_commands_are_seen_to_end_within_seconds_and_with_few_polls(aws, tmp_path, monkeypatch):
    monkeypatch.setitem(DELAYS, "connect", 22)
    with simulated(aws, tmp_path) as cloud:
        result = cloud.run(on_a_nas(arms=FLIPPED, trial={"runtime": "1s", "ramp": "0s"}, stop={"rounds": 3}))
        ends = [block.trials[-1].ended_at for block in cloud.bundle(result.id).evidence().blocks if block.counts]
        last_steps = " ".join(cloud.steps).split("measure")[-1].split()
    busy_seconds = sum(DELAYS.values()) + 1
    assert max(after - before - busy_seconds for before, after in pairwise(ends[2:])) < 3.5
    assert last_steps.count("collect") <= 3


@pytest.mark.slow
@pytest.mark.parametrize(("connect_seconds", "minutes_apart"), [(12, 2), (60, 3)])
def test_a_lone_client_diagnoses_the_first_minute_that_it_is_ready_for(
    aws, tmp_path, monkeypatch, connect_seconds, minutes_apart
):
    """It connects in 12 s until the diagnosis, and the second case is later than any lead that this teaches."""

    def slow_down_for_the_last_command(event, run):
        if cloud.steps.count("measure") == 4:
            monkeypatch.setitem(DELAYS, "connect", connect_seconds)
        return run()

    with simulated(aws, tmp_path) as cloud:
        aws.add(WindowsImage())
        cloud.around = slow_down_for_the_last_command
        result = cloud.run(encryption(clients={"os": "windows"}, diagnose={"rounds": 1}))
        blocks = [block for block in cloud.bundle(result.id).evidence().blocks if block.kind == "diagnose"]
    (first,), (second,) = (covered_minutes(block.trials[0]) for block in blocks)
    assert second - first == 60 * minutes_apart
