"""Turns trial by trial and the order term."""

import math
import random

import pytest
from scipy import stats

from benchmarks import calibration
from benchmarks.simulation import NOISES, plan_of, simulate, studies
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.trials import Reading
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.stats import intervals
from flipbench.core.stats.intervals import OrderTerm, Sample
from tests.planned import planned, played

NAS = {"kind": "nfs", "server": "nas.example.com", "export": "/bench"}


def test_arms_that_need_no_flip_are_neighbours_at_each_workload_and_rounds_are_mirrored():
    rounds = {}
    for block in simulate(plan_of(3, 2, stop={"rounds": 8}), 1, NOISES["normal"][1], [0] * 3)[1]:
        rounds.setdefault(block.round, []).extend((trial.workload, trial.arm) for trial in block.trials)
    for number in range(1, 9, 2):
        workloads = [workload for workload, _ in rounds[number]]
        assert workloads[::2] == workloads[1::2]
        assert rounds[number + 1] == rounds[number][::-1]


def test_the_order_term_is_the_intercept_of_a_straight_line():
    chance, sample, order = random.Random(1), Sample(), OrderTerm()
    lags = [1, -1, 3, -3, 2, -2, 1, -1, 3]
    logs = [0.1 - 0.02 * lag + chance.gauss(0, 0.01) for lag in lags]
    for lag, log in zip(lags, logs, strict=True):
        sample.add(Reading(math.exp(log), 0))
        order.add(lag, Reading(math.exp(log), 0), sample)
    line = stats.linregress(lags, logs)
    expected = (line.intercept, stats.t.ppf(0.995, 7) * line.intercept_stderr)
    assert intervals.estimate_with_order(sample, order, 0.01) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("noise", "flip", "most"), [("drift", True, 0.02), ("drift", False, 0.02), ("burst", False, 0.08)]
)
def test_ten_workloads_are_decided_in_spite_of_drift_or_a_burst(noise, flip, most):
    assert calibration.share_called(studies(30, 2, NOISES[noise][1], [0] * 10, flip), "undecided") <= most


@pytest.mark.parametrize(
    ("keys", "commands"),
    [
        ({}, 5),
        ({"arms": ["a", {"name": "b", "settings": {"nfs.nconnect": 4}}]}, 32),
        ({"trial": {"runtime": "2m"}}, 8),
        ({"trial": {"runtime": "40m"}}, 32),
        ({"clients": {"count": 100}}, 8),
        # One step can read the output of only three such trials.
        ({"clients": {"count": 10}, "workloads": [{"numjobs": 500}]}, 16),
        # Each client syncs for as long as it needs, so only a new command starts them together again.
        ({"clients": {"count": 2}, "workloads": [{"rw": "write", "direct": 0}]}, 32),
        ({"clients": {"count": 2}, "workloads": [{"rw": "write"}]}, 5),
    ],
)
def test_on_aws_rounds_share_a_command_up_to_a_look_unless_arms_flip(keys, commands):
    plan = planned(**{"target": NAS, "clients": {"count": 1}, "stop": {"max_rounds": 16}} | keys)
    plan.workloads[0].sustain_seconds = 0
    schedule, blocks = (
        BlockSchedule(tally=Tally.of(plan)),
        played(plan, lambda w, arm, round: 100 + 40 * (arm == "b") * (round % 3 - 1))[1],
    )
    sent = 0
    while schedule.next_block(plan):
        sent += 1
        for _ in schedule.command(plan):
            schedule.record(plan, blocks.pop(0))
    assert sent == 1 + commands == extent(plan, TimeCase.WORST).blocks


def test_an_arm_that_goes_on_alone_for_its_expectation_stays_within_the_planned_commands():
    workloads = [{"rw": "randread", "expect": {"iops": ">= 100"}}]
    plan = planned(target=NAS, clients={"count": 1}, workloads=workloads, stop={"max_rounds": 200, "time": "2h"})
    blocks = played(plan, lambda w, arm, round: 1000 if arm == "b" else 100 * 1.1 ** (-1) ** round)[1]
    assert [block.arm for block in blocks if block.round > 16] == ["a"] * 184
    schedule, sent = BlockSchedule(tally=Tally.of(plan)), 0
    while schedule.next_block(plan):
        sent += 1
        for _ in schedule.command(plan):
            schedule.record(plan, blocks.pop(0))
    assert sent <= extent(plan, TimeCase.WORST).blocks
