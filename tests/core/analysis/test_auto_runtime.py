"""`runtime: auto`, on a simulated clock. Every study is seeded."""

import math

import pytest

from benchmarks.replay import Credits, Speed, Trace, changes_after, halves_after, replay, steady
from benchmarks.simulation import FIRST_METHOD, plan_of
from benchmarks.time_to_answer import (
    MISLEADING,
    SUBTLE,
    mean_seconds,
    replay_many,
    share_missed,
    share_undecided,
    share_wrong,
)
from flipbench.core.analysis import resuming, verdicts
from flipbench.core.analysis.agreement import Agreement, ShortVerdict, worst_gap
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.analysis.intervals import STUDY_ALPHA, Sample
from flipbench.core.analysis.measurements import measure
from flipbench.core.analysis.schedule import BlockSchedule
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.findings import new_finding
from flipbench.core.planning.blocks import TimeCase
from flipbench.core.planning.extent import extent
from flipbench.core.state.records import Record
from flipbench.results.bundle.result import build_result
from flipbench.results.history.entries import entry_of
from flipbench.results.report.notes import notes_of
from flipbench.results.report.sentences import headline
from tests.planned import planned

CALM = Trace.white(0.01)


def auto(workloads=1, arms=2, **keys):
    return plan_of(workloads, arms, **{"trial": {"runtime": "auto"}} | keys)


def empty_credits():
    return Credits(capacity_seconds=4, refill_per_second=1, left_seconds=0)


def fast_then_slow(arm, start, seconds):
    return Speed(1.3, 3, 0.65) if arm else Speed(1, 0, 1)


def evidence_of(plan, blocks):
    evidence = Evidence(plan=plan)
    for block in blocks:
        evidence.add(block)
    return evidence


def resume(plan, blocks, trace, storage, rounds=None):
    """Resumes a study that ended after these blocks. Returns only what the second study ran."""
    evidence = evidence_of(plan, blocks)
    plan.resumptions.append(resuming.resumption_of(plan, evidence, "first", False, rounds))
    tally = resuming.replay(plan, evidence)
    tally.resume(plan)
    return replay(plan, plan.seed, trace, storage, tally)


def result_of(plan, blocks):
    record = Record(id="s", name="s", series="s", bundle="", created_at=0, status="completed")
    return build_result(record, evidence_of(plan, blocks))


def test_steady_storage_gets_one_pilot_an_arm_and_then_one_second_trials():
    plan = auto()
    study = replay(plan, 1, CALM, steady(0)())
    result = result_of(plan, study.blocks)

    assert [block.kind for block in study.blocks[:4]] == ["prepare", "pilot", "pilot", "counted"]
    assert notes_of(result)[0].startswith("runtime: auto chose trials of 1s after a ramp of 250ms: they read as")
    assert headline(result)[0].endswith("; each arm was watched for 8 s.")
    assert [measurement.trials for measurement in result.measurements] == [8, 8]
    assert (extent(plan, TimeCase.BEST).trials, study.seconds) == (18, pytest.approx(61.8))


def test_an_arm_that_halves_under_load_gets_a_ramp_that_outlasts_its_fast_start():
    plan = auto()
    for seconds, ramp in ((0.9, 1), (2.5, 3), (4.5, 5)):
        result = result_of(plan, replay(plan, 1, Trace.white(0.002), halves_after(seconds)()).blocks)
        chosen = result.workloads[0].auto_runtime
        assert (chosen.ramp_seconds, result.comparisons[0].change) == (ramp, pytest.approx(-0.5, abs=0.005))
        assert "under 'arm1', a trial starts faster than it ends" in chosen.reason


def test_short_trials_that_the_pilots_contradict_are_dropped_with_their_figures():
    plan = auto()
    study = replay(plan, 1, CALM, empty_credits())
    result = result_of(plan, study.blocks)

    (comparison,), chosen = result.comparisons, result.workloads[0].auto_runtime
    assert (comparison.verdict, comparison.rounds, chosen.runtime_seconds) == ("worse", 4, 15)
    assert "in short trials, against full-length ones" in chosen.reason
    assert [m.value for m in result.measurements] == pytest.approx([10_000, 5_000], rel=0.01)
    assert comparison.interval == study.comparisons[0].interval
    assert study.seconds < extent(plan, TimeCase.WORST).seconds


def test_a_study_cancelled_at_any_point_never_gives_the_verdict_of_misleading_short_trials():
    plan = auto()
    blocks = replay(plan, 1, CALM, empty_credits()).blocks
    seen = {result_of(plan, blocks[:count]).comparisons[0].verdict for count in range(len(blocks) + 1)}
    assert seen == {"undecided", "worse"}


def test_the_state_of_a_study_can_be_stored_after_every_block():
    plan = auto(workloads=2, arms=3)
    study = replay(plan, 2, CALM, empty_credits())
    schedule = BlockSchedule(tally=Tally.of(plan))
    for summary in study.blocks:
        block = schedule.next_block(plan)
        assert (block.kind, block.round, plan.arms[block.arm].name) == (summary.kind, summary.round, summary.arm)
        schedule.record(plan, summary)
        schedule = BlockSchedule.model_validate_json(schedule.model_dump_json())
    assert schedule.next_block(plan) is None
    assert verdicts.comparisons(plan, schedule.tally) == study.comparisons


def test_both_arms_fading_alike_is_noticed_since_their_levels_would_be_wrong():
    plan = auto()
    result = result_of(plan, replay(plan, 1, CALM, lambda arm, start, seconds: Speed(1, 4, 0.5)).blocks)
    assert [m.value for m in result.measurements] == pytest.approx([5_000, 5_000], rel=0.01)


def test_slow_storage_gets_trials_with_enough_ios():
    plan = auto()
    chosen = result_of(plan, replay(plan, 1, Trace([6.0] * 100), steady(0)()).blocks).workloads[0].auto_runtime
    assert (chosen.runtime_seconds, "too few I/Os for iops" in chosen.reason) == (4, True)


def test_storage_that_stalls_gets_trials_that_outlast_a_stall():
    plan = auto()
    stalling = Trace(([1000.0] * 50 + [0.0] * 25) * 40)
    chosen = result_of(plan, replay(plan, 1, stalling, steady(0)()).blocks).workloads[0].auto_runtime
    assert chosen.runtime_seconds > 2.5


def test_a_failed_pilot_leaves_trials_at_full_length():
    plan = auto()
    blocks = replay(plan, 1, CALM, steady(0)()).blocks[:3]
    blocks[1].trials[0].failure = new_finding("no-io", "It failed.")
    schedule = BlockSchedule(tally=Tally.of(plan))
    for summary in blocks:
        schedule.next_block(plan)
        schedule.record(plan, summary)
    block = schedule.next_block(plan)
    assert (block.kind, block.timings) == ("counted", {})


def test_history_keeps_one_line_whichever_length_was_chosen():
    plan = auto()
    results = [result_of(plan, replay(plan, 1, CALM, storage).blocks) for storage in (steady(0)(), empty_credits())]
    assert len({result.workloads[0].auto_runtime.runtime_seconds for result in results}) == 2
    short, full = ([level.key for level in entry_of(result, plan).levels] for result in results)
    assert short == full != []


@pytest.mark.parametrize("case", MISLEADING)
def test_the_interval_holds_the_full_length_figure(case):
    storage, change = MISLEADING[case]
    assert share_missed(replay_many(auto(), 40, Trace.white(0.05), storage), change) <= 0.05


def test_where_noise_hides_a_halving_from_the_pilots_the_result_says_so_and_does_not_rule_it_out(shared):
    plan, trace = auto(), Trace.read(shared / "noise" / "busy-fsync.txt")
    studies = [replay(plan, seed, trace, halves_after(3)()) for seed in range(100)]
    assert share_missed(studies, -0.5) <= 0.05
    unseen = (study for study in studies if study.tally.lengths[0].short and study.tally.questions[0].open)
    result = result_of(plan, next(unseen).blocks)
    assert result.comparisons[0].interval[0] < -0.5
    assert "could hide a factor of two" in notes_of(result)[0]


def test_an_arm_that_starts_faster_and_ends_slower_is_seldom_called_better_even_under_heavy_noise(shared):
    plan, trace = auto(), Trace.read(shared / "noise" / "busy-fsync.txt")
    studies = [replay(plan, seed, trace, fast_then_slow) for seed in range(60)]
    assert sum(study.comparisons[0].verdict == "better" for study in studies) <= 3


@pytest.mark.parametrize(("trace", "case"), [("quiet-read", "+10%, then -10%"), ("busy-read", "loses 30% after 3 s")])
def test_a_verdict_waits_for_the_pilots_to_rule_out_the_gap_that_would_make_it_wrong(shared, trace, case):
    storage, change = SUBTLE[case]
    studies = replay_many(auto(), 60, Trace.read(shared / "noise" / f"{trace}.txt"), storage)
    assert share_wrong(studies, change) <= 0.02


def test_the_pilots_are_held_against_a_comparisons_own_baseline(shared):
    def storage(arm, start, seconds):
        return [Speed(1, 0, 0.5), Speed(1, 0, 1), Speed(1.1, 3, 0.9)][arm]

    arms = ["a", "b", {"name": "c", "baseline": "b"}]
    plan = planned(arms=arms, workloads=[{"name": "w", "rw": "randread"}], trial={"runtime": "auto"})
    trace = Trace.read(shared / "noise" / "quiet-read.txt")
    assert sum(replay(plan, seed, trace, storage).comparisons[1].verdict == "better" for seed in range(100)) <= 2


def test_a_gain_within_the_margin_needs_pilots_that_rule_out_the_same_loss():
    def sample(mean, count):
        return Sample(count, mean, squares=0.02**2 * (count - 1))

    shorts, pilots = {0: sample(0, 24), 1: sample(0.04, 24)}, {0: sample(0, 1), 1: sample(-0.01, 1)}
    agreements = [
        worst_gap(shorts, pilots, [ShortVerdict(1, 0, verdict)], 0.05).agreement for verdict in ("same", "better")
    ]
    assert agreements == [Agreement.AGREES, Agreement.UNPROVEN]


def test_a_verdict_that_the_last_pilot_leaves_unproven_is_sought_at_full_length(shared):
    plan, trace = auto(), Trace.read(shared / "noise" / "quiet-read.txt")
    lengths = [replay(plan, seed, trace, changes_after(3, 1.04, 0.96)()).tally.lengths[0] for seed in range(30)]
    assert any("pilots did not bear out" in length.reason and length.full_length for length in lengths)


def test_the_result_says_how_large_a_gap_the_pilots_leave_possible():
    plan = auto()
    calm, noisy = (result_of(plan, replay(plan, 1, trace, steady(-0.3)()).blocks) for trace in (CALM, Trace.white(0.1)))
    assert "could hide" not in notes_of(calm)[0]
    assert "noise could hide a difference of" in notes_of(noisy)[0]


def test_the_levels_of_an_arm_that_stalls_are_those_of_all_its_ios():
    plan, (storage, change) = auto(stop={"rounds": 100}), MISLEADING["stalls for 1.5 s in 7.3"]
    result = result_of(plan, replay(plan, 1, CALM, storage()).blocks)
    assert result.workloads[0].auto_runtime.runtime_seconds == 1
    assert [m.value for m in result.measurements] == pytest.approx([10_000, 10_000 * (1 + change)], rel=0.04)


def test_under_heavy_noise_a_steady_loss_is_still_decided(shared):
    studies = replay_many(auto(), 100, Trace.read(shared / "noise" / "busy-fsync.txt"), steady(-0.2))
    assert share_undecided(studies) <= 0.1


def test_on_recorded_noise_identical_arms_are_decided_in_a_fraction_of_the_time(shared):
    trace = Trace.read(shared / "noise" / "quiet-read.txt")
    first, now = (replay_many(plan, 50, trace, steady(0)) for plan in (plan_of(1, 2, FIRST_METHOD), auto()))
    assert share_undecided(now) <= 0.02 < share_undecided(first)
    assert mean_seconds(now) <= 200
    assert share_missed(now, 0) <= 0.05


def test_a_study_that_ends_just_as_its_short_trials_are_given_up_shows_none_of_their_figures():
    plan = auto()
    blocks = replay(plan, 1, CALM, empty_credits()).blocks
    last_pilot = max(number for number, block in enumerate(blocks) if block.kind == "pilot")
    first_full = next(n for n, b in enumerate(blocks) if n > last_pilot and b.trials[0].ramp_seconds is None)
    assert [m.value for m in result_of(plan, blocks[:first_full]).measurements] == [None, None]


def test_short_trials_given_up_after_a_resumption_do_not_get_the_first_study_s_share_again():
    plan = auto()
    first = replay(plan, 1, CALM, empty_credits()).blocks
    shown = next(n for n, block in enumerate(first) if block.kind == "counted" and block.round == 19)

    tally = resume(plan, first[:shown], CALM, empty_credits()).tally

    (question,), (more,) = tally.questions, plan.resumptions[0].questions.values()
    assert (tally.lengths[0].full_length, tally.verdict(plan, question)) == (True, "worse")
    assert question.alpha * len(question.looks) == pytest.approx(more.alpha * len(more.looks))
    assert question.alpha * len(question.looks) < 0.7 * STUDY_ALPHA


def test_a_study_cancelled_between_its_pilots_runs_only_the_missing_one_and_keeps_to_its_rounds():
    plan, noisy = auto(), Trace.white(0.1)
    first = replay(plan, 1, noisy, steady(0)()).blocks[:2]

    blocks = resume(plan, first, noisy, steady(0)(), rounds=6).blocks

    assert [block.kind for block in blocks[:3]] == ["prepare", "pilot", "counted"]
    assert blocks[1].arm != first[1].arm
    assert max(block.round for block in blocks if block.counts) == 6


@pytest.mark.parametrize(("storage", "ran"), [(steady(0), 2), (halves_after(4.5), 7)])
def test_the_plan_of_a_resumed_study_allows_for_its_pilots_and_the_length_of_its_trials(storage, ran):
    plan = auto(stop={"margin": "0.01%", "precision": "0.01%"})
    first = replay(plan, 1, CALM, storage()).blocks[:ran]
    second = resume(plan, first, CALM, storage(), rounds=100 if ran > 2 else None)
    assert second.seconds <= extent(plan, TimeCase.WORST).seconds


def test_the_level_from_short_trials_allows_for_the_noise_that_they_share(shared):
    plan, trace = auto(), Trace.read(shared / "noise" / "quiet-read.txt")
    studies = (replay(plan, seed, trace, steady(0)()) for seed in range(60))
    levels = [measure(evidence_of(plan, study.blocks), "workload0", "arm0", "iops") for study in studies]
    usual = math.exp(sum(math.log(level.value) for level in levels) / len(levels))
    held = sum(level.interval[0] <= usual <= level.interval[1] for level in levels) / len(levels)
    assert held >= 0.9
