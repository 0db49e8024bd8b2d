"""Results from made-up trials: which rounds their figures come from, and which verdicts their I/Os support."""

import pytest

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.trials import BlockSummary, TrialSummary, readings_of
from flipbench.core.state.records import new_id
from flipbench.core.study.model import Study
from flipbench.results.bundle.result import build_result
from flipbench.results.history.entries import Entry, entry_of
from flipbench.results.history.lines import read_history
from flipbench.results.history.regressions import find_drops
from flipbench.results.history.series import SeriesStore
from flipbench.results.report import wording
from flipbench.results.report.markdown import render_markdown
from flipbench.results.report.sentences import answer
from flipbench.results.report.spreadsheet import summary_csv, trials_csv
from flipbench.results.report.terminal import print_result
from flipbench.results.report.verdict_table import verdicts
from flipbench.workflow.engines.local.sqlite import SqliteTable
from flipbench.workflow.steps.accept import new_record
from tests.planned import LOCAL, planned

MS = 1_000_000


def result_of(trials, day=1, synced=False, omits_sync_time=False, **keys):
    """`trials` has each one's round, arm and histogram of writes, over one second."""
    plan = planned(**keys)
    for cell in plan.workloads[0].cells:
        cell.omits_sync_time = omits_sync_time
    evidence = Evidence(plan=plan)
    for number, (round_number, arm, histogram) in enumerate(trials):
        ios, total_us = sum(histogram.values()), sum(ns * count for ns, count in histogram.items()) / 1000
        flow = Flow(ios=ios, bytes=ios * 4096, seconds=1, latency_total_us=total_us, histogram=histogram)
        sync = flow.model_copy(update={"bytes": 0}) if synced else None
        figures = {"flows": {"write": flow}, "sync": sync, "readings": readings_of({"write": flow}, sync)}
        trial = TrialSummary(name="t", workload="w", arm=arm, started_at=number, ended_at=number + 1, **figures)
        evidence.add(BlockSummary(name=f"{number:05}", kind="counted", round=round_number, arm=arm, trials=[trial]))
    record = new_record(new_id(86400 * day), Study.parse(LOCAL | keys), "", 0)
    record.status, record.started_at = "completed", 86400 * day
    return build_result(record, evidence), evidence


def rounds(count, **histograms):
    """Returns mirrored rounds, with the same histogram for an arm in each."""
    order = list(histograms)
    return [(n, arm, histograms[arm]) for n in range(1, count + 1) for arm in (order if n % 2 else order[::-1])]


def writing(**keys):
    return [{"name": "w", "rw": "randwrite"} | keys]


def test_a_round_that_was_cut_short_is_in_no_figure_of_the_comparison():
    trials = [*rounds(2, a={MS: 5000}, b={MS: 5500}), (3, "a", {9 * MS: 50_000})]

    result, _ = result_of(trials, workloads=writing())

    assert verdicts(result, result.comparisons).rows[0][1:4] == ["5,000 IOPS", "5,500 IOPS", "+10.0%"]
    assert result.comparisons[0].changes["latency"] == pytest.approx(0)


def test_rounds_that_a_baseline_ran_on_for_another_arm_are_left_out():
    together = rounds(4, a={MS: 1000}, b={MS: 500}, c={MS: 1000})
    later = [(n + 4, arm, histogram) for n, arm, histogram in rounds(2, a={MS: 100}, c={MS: 100})]

    result, _ = result_of(together + later, workloads=writing(), arms=["a", "b", "c"])

    stopped = result.comparisons[0]
    assert (stopped.baseline_value, stopped.value, stopped.changes["bandwidth"]) == pytest.approx((1000, 500, -0.5))


@pytest.mark.parametrize(
    ("ios", "bound", "verdict", "short"),
    [
        (5000, "< 2ms", "met", False),
        (1000, "< 2ms", "met", True),  # All the trials together have enough.
        (100, "< 2ms", "undecided", True),
        (100, "< 500us", "missed", True),  # The true tail can only be slower.
    ],
)
def test_a_bound_on_a_percentile_needs_enough_ios(ios, bound, verdict, short):
    result, _ = result_of(rounds(6, a={MS: ios}), arms=["a"], workloads=writing(expect={"p99.9": bound}))

    (measurement,) = result.measurements
    assert measurement.expectations[0].verdict == verdict
    assert ("too-few-ios" in [finding.code for finding in measurement.findings]) == short


def test_a_tail_that_few_trials_catch_is_not_cleared_by_the_rest():
    trials = [(n, "a", {MS: 480, 50 * MS: 20} if n == 1 else {MS: 500}) for n in range(1, 17)]
    keys = {"arms": ["a"], "stop": {"rounds": 16}, "workloads": writing(expect={"p99.9": "< 10ms"})}

    (expectation,) = result_of(trials, **keys)[0].measurements[0].expectations

    assert (expectation.interval[1] < 10_000, expectation.verdict) == (True, "undecided")


@pytest.mark.parametrize(("ios", "verdict"), [(2000, "same"), (100, "undecided")])
def test_a_comparison_of_a_percentile_needs_enough_ios(ios, verdict):
    result, _ = result_of(rounds(6, a={MS: ios}, b={MS: ios}), workloads=writing(metric="p99.9"))

    (comparison,) = result.comparisons
    assert (comparison.verdict, "too-few-ios" in wording.caveat(comparison)) == (verdict, True)


def test_no_headline_gives_an_absurd_interval():
    trials = [(1, "a", {MS: 10}), (2, "a", {MS: 10_000})]
    (sentence,) = answer(result_of(trials, arms=["a"], workloads=writing())[0])
    assert sentence == "'w' ran at 316 IOPS (too few rounds to say how surely)."

    (sentence,) = answer(
        result_of(
            [*rounds(1, a={MS: 10}, b={MS: 10}), (2, "b", {MS: 10_000}), (2, "a", {MS: 10})], workloads=writing()
        )[0]
    )
    assert "with an interval too wide to tell" in sentence


@pytest.mark.parametrize(("synced", "note"), [(True, "includes the wait for fsync"), (False, "leave out the wait")])
def test_notices_and_what_percentiles_make_of_syncs_reach_the_terminal_and_markdown(capsys, synced, note):
    """A trial that syncs and has no `sync` was stored by the first release."""
    workloads = writing(metric="p99", fsync=1, rwmixread=30)
    result, _ = result_of(rounds(4, a={MS: 900}, b={MS: 900}), synced=synced, workloads=workloads)

    print_result(result)

    for text in (" ".join(capsys.readouterr().out.split()), render_markdown(result)):
        assert (note in text, "rwmixread changes nothing here" in text) == (True, True)


def test_the_spreadsheets_have_the_metric_that_was_judged():
    workloads = writing(metric="sync.p95", fsync=1)
    found = result_of(rounds(4, a={MS: 900}, b={2 * MS: 900}), synced=True, workloads=workloads)

    assert "sync_latency_p95_us" in trials_csv(*found).splitlines()[0]
    assert any("sync_latency_p95_us" in row and "worse" in row for row in summary_csv(*found).splitlines())


def test_history_marks_percentiles_that_gained_the_sync_and_sees_no_regression(tmp_path):
    table = SqliteTable(tmp_path / "state.sqlite")
    series = SeriesStore(table, "t")
    drops = []
    for day in range(1, 13):
        corrected = day > 8
        trials = rounds(4, a={(20 if corrected else 1) * MS: 900})
        result, evidence = result_of(trials, day, corrected, arms=["a"], workloads=writing(metric="p99", fsync=1))
        entry = entry_of(result, evidence.plan)
        if not corrected:
            # As the first release stored it.
            stored = entry.model_dump()
            entry = Entry.model_validate(stored | {"levels": [level[:4] for level in stored["levels"]]})
        found = find_drops(series, entry, 0.05)
        drops += found.regressed + found.suspected
        series.put(entry)

    (line,) = read_history(table, "t", 30).lines
    assert drops == []
    assert [point.marks for point in line.points if point.marks] == [
        ["corrected: percentiles include the wait for fsync"]
    ]


@pytest.mark.parametrize(("bound", "verdict"), [("< 10ms", "undecided"), ("< 100us", "missed")])
def test_a_study_begun_by_the_first_release_is_not_cleared_by_percentiles_without_their_syncs(bound, verdict):
    trials = rounds(4, a={MS: 5000}, b={MS // 2: 5000})
    workloads = writing(fdatasync=1, metric="p99", expect={"p99": bound})

    result, _ = result_of(trials, omits_sync_time=True, workloads=workloads, arms=["a", "b"])

    assert [m.expectations[0].verdict for m in result.measurements] == [verdict, verdict]
    assert result.comparisons[0].verdict == "undecided"
    assert "left the wait for fsync out" in result.comparisons[0].findings[-1].message
