"""`stop.time`, and the work that runs only if it fits a study's deadline, cost and size."""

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
from flipbench.core.planning.extent import extent
from flipbench.core.units import parse_seconds
from flipbench.results.report.notes import notes_of
from flipbench.results.report.sentences import headline
from tests.planned import result_of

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
    with pytest.raises(BadInput, match=r"stop\.time: Not even one round fits in that time\. Give it at least 3m"):
        timed("30s", trial={"runtime": "15s"})


def test_a_fall_that_there_is_no_time_to_confirm_still_withholds_the_verdict():
    (comparison,) = replay(timed("10m"), 1, Trace.white(0.15), Tires(30, 1, 0.3)).comparisons
    assert (comparison.verdict, comparison.reason) == ("undecided", "not-sustained")


def run_until(plan, limit_seconds):
    """Runs a noisy study that would fail after `limit_seconds`. Returns its seconds, and its blocks."""
    schedule, now, blocks = BlockSchedule(tally=Tally.of(plan)), 0, []
    while block := schedule.next_block(plan, Allowance(limit_seconds=limit_seconds - now)):
        summary = empty_summary(plan, block, f"{len(blocks):05}")
        for workload in block.workloads:
            iops = 1000 + 120 * block.arm * (block.round % 3 - 1) * (not block.long)
            summary.trials.append(made_up_trial(plan, block, workload, now, 15, iops))
        now += block_seconds(plan, block)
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


@pytest.mark.parametrize(("time", "runtime"), [("60s", 1), ("2m", 2)])
def test_slow_storage_gets_longer_trials_only_if_their_first_look_fits_the_time(time, runtime):
    plan = timed(time, trial={"runtime": "auto"})
    result = result_of(plan, replay(plan, 1, Trace([6.0] * 100), steady(-0.5)()).blocks)
    assert (result.workloads[0].trial.runtime_seconds, result.comparisons[0].verdict) == (runtime, "worse")
