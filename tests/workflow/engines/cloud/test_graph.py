"""What holds for every path through the state machine."""

import json
import re

import pytest

from flipbench.workflow.steps.registry import CLEAN_UP, FORWARD
from tests.cloud_template import ROOT

DEFINITION = json.loads((ROOT / "statemachines" / "study.asl.json").read_text())
STATES = DEFINITION["States"]
TASKS = {name: state for name, state in STATES.items() if state["Type"] == "Task"}


def step_of(task):
    return task["Parameters"].get("Payload", task["Parameters"])["step"]


def following(state):
    ways = [state, *state.get("Choices", []), *state.get("Catch", [])]
    return {way[key] for way in ways for key in ("Next", "Default") if key in way}


def test_each_task_runs_the_step_of_its_own_name_and_every_step_has_a_task():
    assert all(step_of(task) == re.sub("(?<=.)([A-Z])", r"_\1", name).lower() for name, task in TASKS.items())
    assert {step_of(task) for task in TASKS.values()} == {"submit", "queue", *FORWARD, *CLEAN_UP}


def test_every_task_after_the_first_catches_every_error():
    uncaught = [
        name for name, task in TASKS.items() if task.get("Catch", [{}])[-1].get("ErrorEquals") != ["States.ALL"]
    ]
    assert uncaught == [DEFINITION["StartAt"]]


@pytest.mark.parametrize("step", CLEAN_UP)
def test_no_path_ends_without_each_clean_up_step_unless_another_execution_has_taken_over(step):
    reached, frontier = set(), {DEFINITION["StartAt"]}
    while frontier:
        reached.add(name := frontier.pop())
        if name not in TASKS or step_of(TASKS[name]) != step:
            frontier |= following(STATES[name]) - reached
    assert {name for name in reached if STATES[name]["Type"] in ("Succeed", "Fail")} == {"Superseded"}
