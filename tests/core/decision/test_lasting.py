"""The long trials that check whether an answer lasts, on a simulated clock."""

import random
from xml.etree import ElementTree

import pytest

from benchmarks.replay import Speed, Tires, Trace, replay, steady
from benchmarks.resumable import ResumableStudy
from benchmarks.simulation import plan_of
from benchmarks.time_to_answer import STEADY, TIRING, replay_many, share_seen
from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.trials import Reading
from flipbench.results.report.gate import gate_sentence
from flipbench.results.report.junit import render_junit
from flipbench.results.report.sentences import headline
from tests.core.diagnosis.cases import FSX, HUGE, diagnosed
from tests.planned import planned, played, result_of

CALM = Trace.white(0.01)
READS = {"name": "workload0", "rw": "randread"}


def usual(workloads=1, count=2, **keys):
    return plan_of(workloads, count, **{"trial": {}} | keys)


def long_trials(blocks):
    return [(trial.workload, trial.arm) for block in blocks for trial in block.trials if trial.length == "long"]


def test_a_clear_change_is_shown_within_170_s_and_checked_within_420_s():
    study = replay(usual(), 1, CALM, steady(-0.3)())
    assert (study.comparisons[0].verdict, study.comparisons[0].provisional) == ("worse", False)
    assert study.shown_seconds <= 170 < study.seconds <= 420


def test_storage_that_tires_is_not_called_faster_and_fails_the_gate():
    plan = planned(workloads=[READS | {"expect": {"iops": ">= 9000"}}])
    blocks = replay(plan, 1, CALM, Tires(45, 4 / 3, 1 / 3)).blocks
    result = result_of(plan, blocks)

    (comparison,), (expectation,) = result.comparisons, result.measurements[1].expectations
    assert [(each.verdict, each.reason) for each in (comparison, expectation)] == [("undecided", "not-sustained")] * 2
    assert comparison.long_trials.value == pytest.approx(-2 / 3, abs=0.01)
    assert (result.measurements[0].expectations[0].verdict, result.rounds_to_resume) == ("met", None)
    assert gate_sentence(result) == "The gate failed: two answers are contradicted by a loss under lasting load."
    assert "the change was -67%, against +33%" in headline(result)[0]
    assert "Use trial.ramp: 120s" in headline(result)[0]
    arms = [arm for _, arm in long_trials(blocks)]
    assert arms[2:] == arms[1::-1]


def test_the_ramp_that_it_gives_finds_the_lasting_change():
    (comparison,) = replay(usual(trial={"ramp": "120s"}), 1, CALM, Tires(45, 4 / 3, 1 / 3)).comparisons
    assert (comparison.verdict, comparison.change) == ("worse", pytest.approx(-2 / 3, abs=0.01))


def test_storage_that_gets_faster_under_load_withholds_the_verdict_but_passes_the_gate():
    plan = usual()
    result = result_of(plan, replay(plan, 1, CALM, Tires(45, 0.8, 1.2)).blocks)
    assert (result.comparisons[0].reason, result.gate) == ("not-sustained", "pass")


def test_storage_that_both_arms_tire_is_not_blamed_on_the_one_that_went_second():
    def tires_at_last(arm, start, seconds):
        began.append(start)
        return Speed(1, 0, 0.5 if start - began[0] > 200 else 1)

    began = []
    (comparison,) = replay(usual(), 1, CALM, tires_at_last).comparisons
    assert (comparison.verdict, comparison.long_trials.trials) == ("same", 2)


def test_only_the_heaviest_workload_is_checked_until_an_answer_is_overturned():
    def checked(storage):
        plan = planned(workloads=[{"name": "small", "bs": "4k"}, {"name": "large", "bs": "1m"}])

        def with_flows(summary):
            for trial in summary.trials:
                trial.flows = {
                    "read": Flow(ios=100, bytes=100 * (2**20 if trial.workload == "large" else 4096), seconds=1)
                }
                if (trial.length, trial.arm) == ("long", "b"):
                    trial.readings = {metric: Reading(100 * storage, 1e-4) for metric in trial.readings}

        return list(dict.fromkeys(workload for workload, _ in long_trials(played(plan, lambda *_: 100, with_flows)[1])))

    assert (checked(1), checked(0.5)) == (["large"], ["large", "small"])


def test_a_single_level_that_falls_gives_both_figures():
    plan = usual(count=1)
    (measurement,) = result_of(plan, replay(plan, 1, CALM, lambda *_: Speed(1, 30, 0.5)).blocks).measurements
    (finding,) = (finding for finding in measurement.findings if finding.code == "not-sustained")
    assert (measurement.value, measurement.long_trials.value) == pytest.approx((10_000, 5_000), rel=0.01)
    assert "120s of unbroken load" in finding.message


def test_an_arm_whose_long_trial_fails_is_not_cleared():
    def fail(summary):
        if summary.arm == "b" and summary.kind == "diagnose":
            summary.trials[0].failure = new_finding("interrupted", "fio stalled.")

    (comparison,), blocks, _ = played(planned(), lambda *_: 100, fail)
    assert (comparison.verdict, comparison.reason, len(long_trials(blocks))) == ("undecided", "failed-trial", 2)
    assert "A long trial failed" in comparison.explanation


@pytest.mark.parametrize("trace", ["quiet-read", "busy-read"])
def test_on_recorded_noise_a_halving_after_45_s_is_seen_and_steady_storage_raises_no_alarm(shared, trace):
    noise = Trace.read(shared / "noise" / f"{trace}.txt")
    tiring, calm = (
        replay_many(usual(), range(50), noise, case) for case in (TIRING["halves after 45 s"], STEADY["identical arms"])
    )
    assert (share_seen(tiring) >= 0.95, share_seen(calm) <= 0.02) == (True, True)


def test_a_bound_on_latency_is_not_met_by_an_arm_that_cannot_keep_up_the_offered_rate():
    def slows(summary):
        for trial in summary.trials:
            ios = 300 if trial.length == "long" else 1000
            trial.flows = {"read": Flow(ios=60 * ios, bytes=60 * 4096 * ios, seconds=60)}

    plan = planned(arms=["a"], workloads=[READS | {"rate_iops": 1000, "expect": {"latency": "< 5ms"}}])
    result = result_of(plan, played(plan, lambda *_: 1000, slows)[1])

    (expectation,) = result.measurements[0].expectations
    assert (expectation.verdict, expectation.reason, result.gate) == ("undecided", "not-sustained", "fail")
    assert "It reached 30% of the rate that was offered" in expectation.explanation


def test_one_unlucky_long_trial_in_an_earlier_phase_is_seldom_taken_for_a_lasting_gap():
    arms = [{"name": "size", "settings": {"fsx.throughput_capacity": [128, 256]}}]
    plan = planned(arms=arms, target=FSX | {"accept_slow_changes": True}, workloads=[READS], diagnose={"rounds": 0})
    studies = [ResumableStudy(plan, {"workload0": 0.06}, seed=seed) for seed in range(150)]
    for study in studies:
        study.run()
    assert sum(study.comparisons()[0].long_trials.outcome == "overturns" for study in studies) <= 3


@pytest.mark.parametrize("spread", [0.5, 0.65])
def test_long_trials_that_all_reverse_a_verdict_overturn_it_however_noisy_the_short_ones_were(spread):
    def storage(arm, start, seconds):
        if seconds > 10:
            return Speed(1, 0, 0.65 if arm else 1)
        return Speed(1, 0, (1.3 if arm else 1) * chance.lognormvariate(0, spread))

    chance = random.Random(1)
    (comparison,) = replay(usual(trial={"runtime": "auto"}), 1, CALM, storage).comparisons
    assert (comparison.verdict, comparison.change) == ("worse", pytest.approx(-0.35, abs=0.02))


@pytest.mark.parametrize(("iops", "sustain", "gate"), [(2000, "2m", "fail"), (250, "2m", "pass"), (2000, "0s", "pass")])
def test_a_bound_that_only_burst_credits_meet_fails_the_gate_unless_the_load_is_brief(iops, sustain, gate):
    target, workloads = {"kind": "ebs", "type": "gp2"}, [{"iodepth": 32, "expect": {"iops": f">= {iops}"}}]
    keys = {"arms": ["a"], "trial": {"sustain": sustain}}
    result = diagnosed(lambda *_: 3000, client=HUGE, target=target, workloads=workloads, **keys)
    assert (result.measurements[0].expectations[0].verdict, result.gate) == ("met", gate)


def test_a_gate_that_fails_for_burst_credits_says_so_in_its_sentence_and_in_junit():
    workloads = [{"iodepth": 32, "expect": {"iops": ">= 2000", "p99": "< 10s"}}]
    keys = {"arms": ["a"], "trial": {"sustain": "2m"}, "target": {"kind": "ebs", "type": "gp2"}}
    result = diagnosed(lambda *_: 3000, client=HUGE, workloads=workloads, **keys)
    assert gate_sentence(result) == "The gate failed: one expected load is only carried on burst credits."
    failures = [each.get("message") for each in ElementTree.fromstring(render_junit(result)).iter("failure")]
    assert failures == ["The expected load needs burst credits, so it cannot last."]
