"""`runtime: auto`, on a simulated clock. Every study is seeded."""

import math

import pytest

from benchmarks.replay import Credits, Speed, Trace, changes_after, halves_after, replay, steady
from benchmarks.simulation import comparisons_of, plan_of
from benchmarks.time_to_answer import (
    FADING,
    SEPARATE,
    STEADY,
    mean_seconds,
    replay_many,
    share_claiming,
    share_missed,
    share_seen,
    share_undecided,
)
from flipbench.core.analysis.measurements import measure
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.results.history.entries import entry_of
from flipbench.results.report.notes import notes_of
from flipbench.results.report.sentences import headline
from tests.planned import evidence_of, result_of

CALM = Trace.white(0.01)


def auto(workloads=1, count=2, **keys):
    return plan_of(workloads, count, **{"trial": {"runtime": "auto"}} | keys)


def empty_credits():
    return Credits(capacity_seconds=4, refill_per_second=1, left_seconds=0)


def test_steady_storage_gets_one_second_trials_and_then_one_long_trial_an_arm():
    plan = auto()
    study = replay(plan, 1, CALM, steady(0)())
    result = result_of(plan, study.blocks)

    assert [trial.length for block in study.blocks for trial in block.trials] == ["short"] * 32 + ["long"] * 2
    assert notes_of(result)[0].startswith("The figures are those of trials of 1s after a ramp of 250ms")
    assert notes_of(result)[1].startswith("Long trials of 20 s agreed with the figures, though noise could hide")
    assert headline(result)[0].endswith("; each arm was watched for 16 s.")
    assert [measurement.trials for measurement in result.measurements] == [16, 16]
    assert extent(plan, TimeCase.BEST).trials == 34


@pytest.mark.parametrize("storage", [halves_after(3), empty_credits])
def test_short_trials_that_the_long_ones_overturn_are_dropped_with_their_figures(storage):
    plan = auto()
    study = replay(plan, 1, CALM, storage())
    result = result_of(plan, study.blocks)

    (comparison,), chosen = result.comparisons, result.workloads[0].auto_runtime
    assert (comparison.verdict, comparison.rounds, chosen.runtime_seconds) == ("worse", 4, 15)
    assert ("did not last" in chosen.reason, comparison.provisional) == (True, False)
    assert [m.value for m in result.measurements] == pytest.approx([10_000, 5_000], rel=0.01)
    assert study.seconds < extent(plan, TimeCase.WORST).seconds


def test_a_study_cancelled_at_any_point_gives_the_verdict_of_misleading_short_trials_only_as_provisional():
    plan = auto()
    blocks = replay(plan, 1, CALM, empty_credits()).blocks
    seen = (result_of(plan, blocks[:count]).comparisons[0] for count in range(len(blocks) + 1))
    assert {comparison.verdict for comparison in seen if not comparison.provisional} == {"undecided", "worse"}


def test_the_state_of_a_study_can_be_stored_after_every_block():
    plan = auto(workloads=2, count=3)
    study = replay(plan, 2, CALM, empty_credits())
    schedule = BlockSchedule(tally=Tally.of(plan))
    for summary in study.blocks:
        block = schedule.next_block(plan)
        assert (block.kind, block.round, plan.arms[block.arm].name) == (summary.kind, summary.round, summary.arm)
        schedule.record(plan, summary)
        schedule = BlockSchedule.model_validate_json(schedule.model_dump_json())
    assert schedule.next_block(plan) is None
    assert comparisons_of(plan, schedule.tally) == study.comparisons


def test_slow_storage_gets_trials_with_enough_ios():
    plan = auto()
    result = result_of(plan, replay(plan, 1, Trace([6.0] * 100), steady(0)()).blocks)
    chosen = result.workloads[0].auto_runtime
    assert (chosen.runtime_seconds, "too few I/Os for iops" in chosen.reason) == (4, True)
    assert [measurement.trials for measurement in result.measurements] == [16, 16]


def test_history_keeps_one_line_and_one_method_whichever_length_was_used():
    plan = auto()
    results = [result_of(plan, replay(plan, 1, CALM, storage).blocks) for storage in (steady(0)(), empty_credits())]
    assert len({result.workloads[0].auto_runtime.runtime_seconds for result in results}) == 2
    short, full = ([(level.key, level.method) for level in entry_of(result, plan).levels] for result in results)
    assert short == full != []


@pytest.mark.parametrize("name", ["halves after 3 s", "credits refill", "loses 30% after 3 s", "+30%, then -35%"])
def test_on_recorded_noise_an_answer_that_does_not_last_is_seen(shared, name):
    studies = replay_many(auto(), range(30), Trace.read(shared / "noise" / "quiet-read.txt"), FADING[name])
    assert share_seen(studies) >= 0.95
    assert share_missed(studies, FADING[name]) <= 0.05


def test_slow_noise_that_cancels_between_neighbours_is_seldom_taken_for_a_fall():
    studies = replay_many(auto(), range(100), Trace.wandering(0.1, 10), STEADY["identical arms"])
    assert share_seen(studies) <= 0.02


def test_the_result_says_how_large_a_fall_noise_could_hide():
    plan = auto()
    calm, noisy = (replay(plan, 1, trace, steady(-0.3)()).comparisons[0] for trace in (CALM, Trace.white(0.1)))
    assert calm.long_trials.unseen_fall < 0.1 < 0.25 < noisy.long_trials.unseen_fall


def test_a_gap_that_changes_no_answer_is_given_beside_the_verdict():
    (comparison,) = replay(auto(), 1, CALM, changes_after(3, 0.8, 0.4)()).comparisons
    (finding,) = comparison.findings
    assert (comparison.verdict, comparison.long_trials.trials, finding.code) == ("worse", 1, "not-sustained")
    assert "the change was -60%, against -20%" in finding.message


def test_both_arms_fading_alike_is_no_change_between_them():
    (comparison,) = replay(auto(), 1, CALM, lambda arm, start, seconds: Speed(1, 4, 0.5)).comparisons
    assert (comparison.verdict, comparison.long_trials.outcome) == ("same", "agrees")


def test_the_levels_of_an_arm_that_stalls_are_those_of_all_its_ios():
    plan, case = auto(stop={"rounds": 100}), STEADY["stalls for 1.5 s in 7.3"]
    result = result_of(plan, replay(plan, 1, CALM, case.storage()).blocks)
    assert result.workloads[0].auto_runtime.runtime_seconds == 1
    assert [m.value for m in result.measurements] == pytest.approx([10_000, 10_000 * (1 + case.short)], rel=0.04)


def test_under_heavy_noise_a_steady_loss_is_still_decided(shared):
    studies = replay_many(auto(), range(60), Trace.read(shared / "noise" / "busy-fsync.txt"), STEADY["a 20% loss"])
    assert share_undecided(studies) <= 0.07


def test_on_recorded_noise_identical_arms_are_decided_quickly(shared):
    case = STEADY["identical arms"]
    studies = replay_many(auto(), range(50), Trace.read(shared / "noise" / "quiet-read.txt"), case)
    assert (share_undecided(studies) <= 0.02, share_missed(studies, case) <= 0.05) == (True, True)
    assert mean_seconds(studies) <= 150


@pytest.mark.parametrize("keys", [{}, {"trial": {}, "stop": {"time": "3m"}}])
def test_identical_separate_storage_with_unrelated_noise_is_seldom_called_different(shared, keys):
    plan, trace = auto(arms=SEPARATE, **keys), Trace.read(shared / "noise" / "quiet-read.txt")
    assert share_claiming(replay_many(plan, range(60), trace, STEADY["identical arms"], separate=True)) <= 0.05


def test_rounds_on_separate_storage_stay_apart_when_few_workloads_are_left():
    plan = auto(workloads=16, arms=SEPARATE)
    plan.workloads[0].short_trials[0].max_rounds = 12
    for workload in plan.workloads[1:]:
        workload.short_trials[0].max_rounds = 4
    blocks = replay(plan, 1, Trace.white(0.1), steady(0)()).blocks
    starts = {block.round: block.trials[0].started_at for block in reversed(blocks) if block.counts}
    assert plan.workloads[0].first_timing.runtime_seconds == 1
    assert all(starts[number + 1] - starts[number] > 39 for number in range(5, 12))


def test_a_stated_runtime_that_leaves_such_rounds_close_together_keeps_its_verdict_with_a_finding():
    plan = auto(arms=SEPARATE, trial={"runtime": "1s", "ramp": "0s"})
    (comparison,) = replay(plan, 1, CALM, steady(-0.5)()).comparisons
    assert (comparison.verdict, [finding.code for finding in comparison.findings]) == ("worse", ["short-run"])


def test_the_level_from_short_trials_allows_for_the_noise_that_they_share(shared):
    plan, trace = auto(), Trace.read(shared / "noise" / "quiet-read.txt")
    studies = (replay(plan, seed, trace, steady(0)()) for seed in range(60))
    levels = [measure(evidence_of(plan, study.blocks), "workload0", "arm0", "iops") for study in studies]
    usual = math.exp(sum(math.log(level.value) for level in levels) / len(levels))
    held = sum(level.interval[0] <= usual <= level.interval[1] for level in levels) / len(levels)
    assert held >= 0.9
