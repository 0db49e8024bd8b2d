"""`stop.time`, and the work that runs only if it fits a study's deadline, cost and size."""

import math
import re

import pytest

from benchmarks.replay import Tires, Trace, replay, steady
from benchmarks.simulation import empty_summary, made_up_trial, plan_of
from benchmarks.time_to_answer import SEPARATE
from flipbench.core.decision.allowance import Allowance
from flipbench.core.decision.schedule import BlockSchedule
from flipbench.core.decision.tally import Tally
from flipbench.core.errors import BadInput
from flipbench.core.planning import size_limits
from flipbench.core.planning.blocks import TimeCase, block_seconds
from flipbench.core.planning.extent import extent, overhead_seconds
from flipbench.core.units import parse_seconds
from flipbench.results.report.notes import notes_of
from flipbench.results.report.sentences import headline
from tests.core.diagnosis.cases import FSX
from tests.planned import planned, result_of

CALM, NOISY = Trace.white(0.01), Trace.white(0.25)


def timed(time, workloads=1, count=2, **keys):
    return plan_of(workloads, count, **{"trial": {}, "stop": {"time": time}} | keys)


@pytest.mark.parametrize("time", ["20s", "90s", "5m", "1h"])
@pytest.mark.parametrize(
    "keys", [{}, {"arms": SEPARATE}, {"count": 1}, {"workloads": 3}, {"trial": {"runtime": "auto"}}]
)
def test_a_study_ends_within_its_time_with_figures(time, keys):
    plan = timed(time, **keys)
    study = replay(plan, 1, NOISY, steady(0)())
    assert study.seconds <= parse_seconds(time) >= extent(plan, TimeCase.WORST).seconds
    assert all(measurement.value for measurement in result_of(plan, study.blocks).measurements)


@pytest.mark.parametrize(("time", "runtime"), [("1m", 1), ("2m", 2), ("7m", 6), ("1h", 15)])
def test_trials_are_fitted_to_the_time_unless_the_study_states_their_length(time, runtime):
    plan = timed(time)
    result = result_of(plan, replay(plan, 1, CALM, steady(-0.2)()).blocks)
    assert (result.workloads[0].trial.runtime_seconds, result.comparisons[0].verdict) == (runtime, "worse")
    assert timed("10m", trial={"runtime": "15s"}).workloads[0].short_trials == []


def test_an_undecided_study_uses_its_time_and_still_checks_its_answer():
    plan = timed("5m")
    study = replay(plan, 1, NOISY, steady(0)())
    result = result_of(plan, study.blocks)
    assert (study.seconds > 270, study.comparisons[0].long_trials.trials) == (True, 1)
    assert re.search(r"undecided \(IOPS \S+: no worse than \S+%, no better than \+\S+%\)", headline(result)[0])
    assert any("to keep within its time" in note for note in notes_of(result))


@pytest.mark.parametrize("keys", [{"arms": SEPARATE}, {"arms": SEPARATE, "workloads": 5}, {}])
def test_a_time_that_is_too_short_gives_no_verdict_and_the_time_that_gives_one(keys):
    first = replay(timed("30s", **keys), 1, CALM, steady(-0.5)()).comparisons[0]
    assert (first.verdict, first.reason, first.change) == ("undecided", "too-few-rounds", pytest.approx(-0.5, abs=0.03))

    enough = re.search(r"--time (\w+)", first.explanation)[1]

    assert {c.verdict for c in replay(timed(enough, **keys), 1, CALM, steady(-0.5)()).comparisons} == {"worse"}


def test_a_time_in_which_no_round_fits_is_refused():
    with pytest.raises(BadInput, match=r"stop\.time: Not even one round fits in that time\. Give it at least 4m"):
        timed("30s", trial={"runtime": "15s"})


def test_a_fall_that_there_is_no_time_to_confirm_still_withholds_the_verdict():
    (comparison,) = replay(timed("10m"), 1, Trace.white(0.15), Tires(30, 1, 0.3)).comparisons
    assert (comparison.verdict, comparison.reason) == ("undecided", "not-sustained")


def run_until(plan, limit_seconds):
    """Runs a noisy study that would fail after `limit_seconds`. Returns its seconds, and its blocks."""
    schedule, now, blocks = BlockSchedule(tally=Tally.of(plan)), 0, []
    while block := schedule.next_block(plan, Allowance((plan.time_seconds or math.inf) - now, limit_seconds - now)):
        summary = empty_summary(plan, block, f"{len(blocks):05}").model_copy(update={"phase": block.phase})
        for workload in block.workloads:
            iops = 1000 + 120 * (block.arm % 2) * (block.round % 3 - 1) * (not block.long)
            summary.trials.append(made_up_trial(plan, block, workload, now, 15, iops))
        now += block_seconds(plan, block) + overhead_seconds(plan, block.arm, TimeCase.BEST)
        now += 1800 if (block.kind, block.phase) == ("prepare", 1) else 0
        schedule.record(plan, summary)
        blocks.append(summary)
    return now, blocks


@pytest.mark.parametrize(("limit", "rounds", "checked"), [(700, 16, False), (1000, 16, True), (1400, 26, True)])
def test_rounds_past_16_and_long_trials_never_run_into_a_deadline_or_a_cost_limit(limit, rounds, checked):
    plan = plan_of(1, 2, trial={})
    seconds, blocks = run_until(plan, limit)
    (comparison,) = result_of(plan, blocks).comparisons
    assert (seconds < limit, comparison.rounds, not comparison.provisional) == (True, rounds, checked)


def test_they_never_pass_the_limit_on_fio_runs_either(monkeypatch):
    plan = plan_of(1, 2, trial={})
    monkeypatch.setattr(size_limits, "MAX_FIO_RUNS", 45)
    assert sum(len(block.trials) for block in run_until(plan, 1e9)[1]) == 42


def test_long_trials_are_cut_to_the_time_that_the_first_look_leaves():
    (comparison,) = replay(timed("3m", arms=SEPARATE), 1, CALM, steady(-0.5)()).comparisons
    assert (comparison.verdict, comparison.provisional, comparison.long_trials.outcome) == ("worse", False, "agrees")


@pytest.mark.parametrize(("time", "runtime"), [("60s", 1), ("3m", 2)])
def test_slow_storage_gets_longer_trials_only_if_their_first_look_fits_the_time(time, runtime):
    plan = timed(time, trial={"runtime": "auto"})
    result = result_of(plan, replay(plan, 1, Trace([6.0] * 100), steady(-0.5)()).blocks)
    assert (result.workloads[0].trial.runtime_seconds, result.comparisons[0].verdict) == (runtime, "worse")


@pytest.mark.parametrize("trial", [{"ramp": "60s"}, {"ramp": "60s", "runtime": "auto"}])
def test_a_stated_ramp_is_kept_however_short_the_time(trial):
    (comparison,) = replay(timed("12m", trial=trial), 1, CALM, Tires(45, 4 / 3, 1 / 3)).comparisons
    assert (comparison.verdict, comparison.change) == ("worse", pytest.approx(-2 / 3, abs=0.01))


@pytest.mark.parametrize("time", ["2m", "3m", "4m", "5m", "8m"])
def test_a_clear_lasting_loss_fails_the_gate_whether_or_not_there_is_time_to_repeat_it(time):
    plan = timed(time)
    assert (
        result_of(plan, replay(plan, 1, CALM, Tires(21 if time == "8m" else 10, 4 / 3, 1 / 3, 0.5)).blocks).gate
        == "fail"
    )


def two_levels(expect=None, **stop):
    arms = [{"name": "a", "settings": {"fsx.throughput_capacity": [128, 256], "nfs.nconnect": [1, 2]}}]
    target = FSX | {"accept_slow_changes": True}
    keys = {"workloads": [{"rw": "randread", "expect": expect}]} if expect else {}
    return planned(**keys, target=target, arms=arms, stop=stop, diagnose={"rounds": 0})


def rounds_by_phase(blocks):
    return [max(block.round for block in blocks if block.counts and block.phase == phase) for phase in (0, 1)]


def test_each_level_of_a_slow_setting_gets_its_share_of_the_time():
    seconds, blocks = run_until(two_levels({"iops": ">= 1000"}, time="90m"), math.inf)
    first, second = (sum(block.counts for block in blocks if block.phase == phase) for phase in (0, 1))
    assert (seconds <= 90 * 60, 0.7 < first / second < 1.4) == (True, True)


def test_each_level_of_a_slow_setting_keeps_time_for_its_long_trials():
    plan = two_levels(time="90m")
    assert all(comparison.long_trials for comparison in result_of(plan, run_until(plan, math.inf)[1]).comparisons)


def test_an_answer_is_provisional_if_an_earlier_level_had_no_long_trial():
    plan = two_levels(time="90m")
    blocks = [block for block in run_until(plan, math.inf)[1] if (block.phase, block.kind) != (0, "diagnose")]
    assert [c.provisional for c in result_of(plan, blocks).comparisons if c.verdict == "same"] == [True]


def test_further_rounds_in_an_early_phase_leave_room_for_the_later_one():
    seconds, blocks = run_until(two_levels(), 80 * 60)
    assert (seconds < 80 * 60, rounds_by_phase(blocks)[1] >= 16) == (True, True)


def test_the_most_that_a_plan_gives_for_a_short_time_on_aws_is_no_less_than_the_least():
    plan = planned(target={"kind": "ebs"}, stop={"time": "10m"})
    assert extent(plan, TimeCase.WORST).trials >= extent(plan, TimeCase.BEST).trials > 0


def test_no_time_is_advised_where_it_is_the_stated_rounds_that_are_too_few():
    (comparison,) = replay(timed("", stop={"time": "1m", "rounds": 1}), 1, CALM, steady(-0.5)()).comparisons
    assert (comparison.reason, "--time" in comparison.explanation) == ("too-few-rounds", False)
