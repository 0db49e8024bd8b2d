import random
import re

import pytest

from benchmarks import calibration
from benchmarks.replay import Speed, Trace, replay
from benchmarks.simulation import NOISES, comparisons_of, plan_of, simulate, studies
from flipbench.core.decision.tally import Tally
from tests.planned import planned, played


@pytest.mark.parametrize(("workloads", "count"), [(1, 100), (4, 25)])
def test_an_arm_that_only_slows_the_next_trial_is_named_and_never_called_better(workloads, count):
    results = studies(count, 2, calibration.carry_over, [0] * workloads)
    assert calibration.false_claims(results) == 0
    assert calibration.share_with_finding(results, "carry-over") >= 0.8


def test_the_finding_names_the_arm_and_a_pause_and_does_not_ask_for_more_rounds():
    ((comparison,),) = studies(1, 2, calibration.carry_over, [0])
    (finding,) = comparison.findings
    assert (comparison.verdict, comparison.rounds_to_decide) == ("undecided", None)
    assert re.search("followed one under 'arm1', iops was (19|20|21)% lower", finding.message)
    assert "trial.pause: 20s" in finding.remedy


def test_a_change_far_larger_than_the_carry_over_keeps_its_verdict_with_an_interval_that_holds_it():
    results = studies(30, 2, calibration.carry_over, [-0.9])
    assert (calibration.share_called(results, "worse"), calibration.misses(results, -0.9)) == (1, 0)


@pytest.mark.parametrize("noise", NOISES)
def test_other_noise_is_seldom_taken_for_it(noise):
    assert calibration.share_with_finding(studies(100, 2, NOISES[noise][1], [0]), "carry-over") <= 0.02


def test_under_auto_a_brief_carry_over_is_left_to_the_full_length_ramp():
    arms = [0]

    def slows_the_next_two_seconds(arm, start, seconds):
        arms.append(arm)
        return Speed(0.8 if arms[-2] else 1, 2, 1)

    plan = plan_of(1, 2, trial={"runtime": "auto"})
    for seed in range(5):
        (comparison,) = replay(plan, seed, Trace.white(0.01), slows_the_next_two_seconds).comparisons
        assert (comparison.verdict, comparison.change) == ("same", pytest.approx(0, abs=0.01))


def test_an_arm_is_not_said_to_miss_a_bound_that_only_the_other_s_carry_over_keeps_it_from():
    workloads = [{"name": "workload0", "rw": "randread", "expect": {"iops": "> 9900"}}]
    plan = plan_of(1, 2, stop={"rounds": 32})
    plan.workloads[0].bounds = planned(workloads=workloads).workloads[0].bounds

    tally, _ = simulate(plan, 1, calibration.carry_over, [0])

    (bound,) = (each for each in tally.judge(plan) if each.question.kind == "bound" and each.question.arm == 0)
    assert bound.question.estimate(0.01).ratios[1] < 9900
    assert bound.judgement.answer == "undecided"


@pytest.mark.parametrize(("workloads", "count"), [(3, 20), (10, 5)])
def test_with_a_flip_it_withholds_the_verdicts_of_workloads_that_seldom_came_first(workloads, count):
    results = studies(count, 2, calibration.carry_over, [0] * workloads, flip=True)
    messages = [finding.message for study in results for comparison in study for finding in comparison.findings]
    assert calibration.false_claims(results) == 0
    assert any(re.match(r"In a trial of 'workload\d' that followed one under 'arm1'", message) for message in messages)


@pytest.mark.parametrize(("flip", "verdict"), [(True, "undecided"), (False, "same")])
def test_another_workload_keeps_its_verdict_only_if_its_own_turns_could_have_shown_it(flip, verdict):
    plan = plan_of(2, 2, flip=flip, stop={"rounds": 16})

    def reading(workload, arm, round_number):
        slowed = workload == "workload0" and arms[-1] == "arm1"
        arms.append(arm)
        return chance.gauss(1000, 5) * (0.8 if slowed else 1)

    plan.seed, arms, chance = 1, [None], random.Random(1)
    assert [comparison.verdict for comparison in played(plan, reading)[0]] == ["undecided", verdict]


def test_one_that_noise_hides_seldom_makes_a_false_claim():
    def noisy(moment):
        return moment.chance.gauss(1, 0.06) * (0.8 if moment.arm_before == 1 else 1)

    assert calibration.false_claims(studies(200, 2, noisy, [0])) <= 0.02


def test_a_verdict_from_short_trials_is_dropped_when_another_workload_shows_it_later(shared):
    def slows_the_next_two_seconds(arm, start, seconds):
        arms.append(arm)
        return Speed(0.8 if arms[-2] else 1, 2, 1)

    arms, plan = [0], plan_of(10, 2, flip=True, trial={"runtime": "auto"})
    study = replay(plan, 6, Trace.read(shared / "noise" / "quiet-read.txt"), slows_the_next_two_seconds)
    assert {comparison.verdict for comparison in study.comparisons} <= {"same", "undecided"}


def test_a_study_that_is_cancelled_before_it_shows_never_calls_the_arm_that_causes_it_better():
    """That arm mostly follows itself, as it would in service, so `worse` is true of it."""
    plan, verdicts = plan_of(10, 2, flip=True), []
    for seed in range(20):
        tally = Tally.of(plan)
        for block in simulate(plan, seed, calibration.carry_over, [0] * 10)[1]:
            if block.round <= 7:
                tally.add(plan, block)
        tally.close_round(plan)
        verdicts += [each.verdict for each in comparisons_of(plan, tally)]
    assert set(verdicts) <= {"undecided", "worse"}
    assert verdicts.count("undecided") >= 0.8 * len(verdicts)
