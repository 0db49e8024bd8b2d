"""Turns trial by trial, the order term, and the method that a plan records."""

import math
import random

import pytest
from scipy import stats

from benchmarks import calibration
from benchmarks.simulation import FIRST_METHOD, NOISES, plan_of, simulate, studies
from flipbench.core.analysis import intervals
from flipbench.core.analysis.intervals import OrderTerm, Sample
from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.trials import Reading
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.planning.plan import Plan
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
def test_ten_workloads_are_decided_where_the_first_method_left_them_undecided(noise, flip, most):
    now, first = (
        studies(30, 2, NOISES[noise][1], [0] * 10, **keys) for keys in ({"flip": flip}, {"method": FIRST_METHOD})
    )
    assert calibration.share_called(now, "undecided") <= most
    assert calibration.share_called(first, "undecided") > 0.25


def test_a_plan_stored_without_a_method_keeps_the_order_and_the_intervals_that_it_had():
    """The figures are those of the first release."""
    stored = planned(arms=list("abc"), workloads=[{"bs": ["4k", "8k"]}]).model_dump(exclude={"method"})
    plan = Plan.model_validate(stored)
    comparisons, blocks, _ = played(plan, lambda workload, arm, round: 100 + (arm == "b") * (round * 7 % 5))
    assert "".join(block.arm for block in blocks[1:13]) == "abccbabaccab"
    assert (comparisons[0].rounds, comparisons[0].interval) == (8, pytest.approx((-0.002238812, 0.045105522)))


@pytest.mark.parametrize("stop", [{}, {"max_rounds": 6}, {"max_rounds": 40}, {"rounds": 5}])
def test_all_planned_looks_together_spend_the_promise_less_its_reserve(stop):
    plan = planned(workloads=[{"bs": ["4k", "8k"]}], stop=stop)
    tally = Tally.of(plan)
    spent = sum(tally.alpha * plan.method.look_weight(plan.looks, look) for look in plan.looks)
    assert spent * len(tally.questions) == pytest.approx(0.045)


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
    plan = planned(**{"target": NAS, "clients": {"count": 1}} | keys)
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
    plan = planned(target=NAS, clients={"count": 1}, workloads=workloads, stop={"max_rounds": 300})
    blocks = played(plan, lambda w, arm, round: 1000 if arm == "b" else 100 * 1.1 ** (-1) ** round)[1]
    assert [block.arm for block in blocks if block.round > 16] == ["a"] * 284
    schedule, sent = BlockSchedule(tally=Tally.of(plan)), 0
    while schedule.next_block(plan):
        sent += 1
        for _ in schedule.command(plan):
            schedule.record(plan, blocks.pop(0))
    assert sent <= extent(plan, TimeCase.WORST).blocks
