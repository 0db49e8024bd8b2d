"""What a series says of its latest night."""

import math
import random

import pytest

from flipbench.core.formats.results import Regression
from flipbench.core.state.index import Index
from flipbench.core.state.records import Record, new_id
from flipbench.results.history.catalog import list_series
from flipbench.results.history.levels import usual_if_regressed
from flipbench.results.history.lines import read_history
from flipbench.results.history.standing import SeriesSummary
from flipbench.results.history.words import history_text, remarks
from flipbench.workflow.engines.local.sqlite import SqliteTable
from tests.results.history.nights import READS, judge, night, steady

OTHER = {"workloads": [READS, READS | {"name": "other", "rw": "randwrite"}]}


@pytest.fixture
def table(tmp_path):
    return SqliteTable(tmp_path / "state.sqlite")


def summary(table):
    (only,) = list_series(table).series
    return only


def text(table):
    return "\n".join(history_text(read_history(table, "nightly", 30)))


def test_the_first_bad_night_is_said_at_once_with_the_usual_level_and_the_second_says_since_when(table):
    first, second = judge(table, *steady(), night(8, b=621), night(9, b=621))[-2:]
    bad = first.suspected[0]
    assert (first.regressions, bad.baseline, bad.studies, bad.usual) == ([], None, 1, pytest.approx(901.5))
    assert "is at 621 IOPS, against its usual 901 IOPS (IOPS -31.1%)" in bad.message
    points = read_history(table, "nightly", 30, arm="b").lines[0].points
    assert [(point.suspected, point.regressed) for point in points[-3:]] == [(0, 0), (1, 0), (0, 1)]
    assert (summary(table).state, summary(table).drop) == ("regressed", second.regressions[0])
    assert (summary(table).drop.since, summary(table).drop.studies) == (first.id, 2)
    assert "-31.1% from its usual 901 IOPS, since 1970-01-09" in text(table)


def test_a_drop_that_has_become_the_usual_level_is_still_said(table):
    results = judge(table, *steady(20), *(night(number, b=600 + number % 3) for number in range(20, 50)))
    assert all(result.regressions or result.suspected for result in results[20:])
    assert (results[-1].regressions, summary(table).state) == ([], "declined")
    assert (summary(table).drop.since, summary(table).drop.usual) == (results[20].id, pytest.approx(901, abs=1))


def test_a_decline_of_a_third_of_a_percent_a_night_is_said(table):
    judge(table, *(night(number, b=900 * 0.997**number) for number in range(60)))
    assert (summary(table).state, summary(table).drop.change) == ("declined", pytest.approx(-0.15, abs=0.01))


def test_only_a_series_whose_lines_were_all_judged_says_no_regression(table):
    nights = steady(6)
    judge(table, *nights[:5])
    assert "Too little history" in text(table)
    judge(table, nights[5])
    assert "No regression" in text(table)


@pytest.mark.parametrize("failing", [slice(1, 2), slice(0, 2)], ids=["one arm", "every arm"])
def test_a_workload_that_fails_outright_does_not_end_a_regression(table, failing):
    result, plan = night(10)
    for measurement in result.measurements[failing]:
        measurement.trials, measurement.failed_trials = 0, 4
    judge(table, *steady(), night(8, b=600), night(9, b=600), (result, plan))
    assert (summary(table).state, summary(table).missing) == ("figures-missing", ["w"])
    assert f"no sound figure for 'w'. See study {result.id}" in text(table)


@pytest.mark.parametrize(("day", "state"), [(3.5, "steady"), (9, "failed")])
def test_a_series_whose_latest_study_failed_says_so(table, day, state):
    judge(table, *steady())
    at = day * 86400
    Index(table).add(Record(id=new_id(at), name="n", series="nightly", bundle="", created_at=at, status="failed"), None)
    assert summary(table).state == state


@pytest.mark.parametrize(
    ("trial", "mark"),
    [
        ({"pause": "30s"}, "trial.pause: 0s → 30s"),
        ({"soak": "1m"}, "trial.soak: 0s → 60s"),
        ({"warmup_rounds": 2}, "trial.warmup_rounds: 0 → 2"),
    ],
)
def test_other_rests_are_marked_and_learn_a_level_of_their_own(table, trial, mark):
    edited = judge(table, *steady(), *(night(number, 700, 500, trial=trial) for number in range(8, 13)))[8:]
    assert not any(result.regressions or result.suspected for result in edited)
    assert [any("was edited" in notice for notice in result.notices) for result in edited[:2]] == [True, False]
    assert read_history(table, "nightly", 30).lines[0].points[8].marks[0] == mark
    assert judge(table, *(night(number, 400, 500, trial=trial) for number in (13, 14)))[1].regressions


@pytest.mark.parametrize(("levels", "regresses"), [((600, 600, 600), False), ((900, 600, 600), True)])
def test_a_new_workload_hides_only_a_drop_that_came_with_it(table, levels, regresses):
    results = judge(table, *steady(), *(night(8 + n, b=level, **OTHER) for n, level in enumerate(levels)))
    assert bool(results[-1].regressions) == regresses


def test_a_comparison_shows_an_arms_loss_that_the_noise_between_nights_hides(table):
    levels = [1000, 1150, 870, 1080, 930] * 2
    nights = [night(number, level, level * 0.9) for number, level in enumerate(levels)]
    result = judge(table, *nights, night(10, 1000, 750), night(11, 980, 735))[-1]
    assert [(each.arm, each.baseline) for each in result.regressions] == [("b", "a")]


def test_an_arm_has_not_regressed_when_only_its_baseline_got_faster(table):
    results = judge(table, *steady(20), *(night(number, a=1400) for number in range(20, 40)))
    assert not any(result.regressions or result.suspected for result in results)


def test_a_hundred_lines_have_no_more_false_alerts_than_ten():
    chance = random.Random(1)
    values = [math.exp(chance.gauss(0, 0.1)) for _ in range(40_000)]
    windows = [values[start : start + 22] for start in range(len(values) - 22)]
    of_ten = [window for window in windows if usual_if_regressed(window, True, 0.05, lines=10)]
    of_a_hundred = [window for window in of_ten if usual_if_regressed(window, True, 0.05, lines=100)]
    assert 10 * len(of_a_hundred) <= len(of_ten) > 5


@pytest.mark.parametrize(
    ("options", "corrected"),
    [
        ({"rate_iops": 1000}, {"latency"}),
        ({"rate_iops": 1000, "metric": "p99"}, {"p99"}),
        ({"rw": "read", "nrfiles": 8, "openfiles": 1, "metric": "latency"}, {"latency"}),
        ({"buffer_compress_percentage": 50}, {"iops"}),
        ({"rw": "write", "files": "fresh"}, {"iops"}),
        ({"metric": "p99", "jobs": [{"bs": "4k"}, {"bs": "8k"}]}, {"p99"}),
        ({"metric": "p99"}, set()),
    ],
)
def test_a_figure_that_0_1_0_measured_in_another_way_is_marked_and_is_no_regression(table, options, corrected):
    keys = {"workloads": [READS | options]}
    earlier = steady(**keys)
    for cell in (cell for _, plan in earlier for cell in plan.workloads[0].cells):
        cell.counts_untimed_waits = cell.prepares_own_data = False
    level = 5000 if "metric" in options else 500
    later = [night(number, level, level * 0.9, latency_us=(800, 800), **keys) for number in (8, 9)]
    result = judge(table, *earlier, *later)[-1]
    lines = read_history(table, "nightly", 30).lines
    assert {line.metric for line in lines if "corrected" in "".join(line.points[8].marks)} == corrected
    assert {each.metric for each in result.regressions} == {line.metric for line in lines} - corrected


def test_the_arm_of_a_study_that_lists_none_is_not_named():
    drop = Regression(workload="w", arm="measured", metric="iops", change=-0.3, message="")
    summary = SeriesSummary(name="n", last_study="1", last_at=None, regressed=True, drop=drop)
    assert [remark.text for remark in remarks(summary)] == ["The IOPS of 'w' is -30.0% from its usual level."]
