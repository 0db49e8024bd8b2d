"""What a verdict's own metric hides, and the figures beside a verdict agreeing with each other."""

import csv
import io
import random

import pytest

from flipbench.core.formats.results import Result
from flipbench.results.report.redact import redacted
from flipbench.results.report.sentences import headline
from flipbench.results.report.sources import Sources
from flipbench.results.report.spreadsheet import trials_csv
from tests.core.decision.test_caveats import MS, result_of, rounds, writing
from tests.core.diagnosis import cases


def run_on(flipbench, study_file, storage, workloads, **new):
    folders = {"old": storage.folder("old", service_ms=2), "new": storage.folder("new", **new)}
    arms = [{"name": name, "target": storage.target(folder)} for name, folder in folders.items()]
    study = study_file(arms=arms, workloads=workloads, trial={"runtime": "400ms", "ramp": "0s"}, stop={"rounds": 4})
    return Result.model_validate_json(flipbench("run", study, "--json", env=storage.env).stdout)


@pytest.mark.slow
def test_real_writes_that_slow_down_behind_faster_reads_are_in_the_headline(flipbench, study_file, storage):
    workloads = [{"name": "mix", "rw": "randrw", "rwmixread": 90, "size": "16m", "numjobs": 2}]
    result = run_on(flipbench, study_file, storage, workloads, service_ms=1, write_ms=11)

    changes = {effect.metric: effect.change for effect in result.comparisons[0].side_effects}
    assert changes["write.latency"] == pytest.approx(4.5, rel=0.1)
    assert "'mix' has a write mean latency 5." in " ".join(headline(result))


def test_a_tail_that_the_rate_hides_is_in_the_headline():
    trials = rounds(4, a={2 * MS: 10_000}, b={int(1.45 * MS): 9700, 20 * MS: 300})

    result, _ = result_of(trials, workloads=writing())

    worse = {effect.metric: effect.change for effect in result.comparisons[0].side_effects if effect.is_worse}
    assert worse == {"p99": pytest.approx(9), "p99.9": pytest.approx(9)}
    same, tail, median = headline(result)
    assert "within 5% of 'a' in IOPS" in same
    assert tail.startswith("With 'b', 'w' has a p99 latency 10 times as high (between 9.")
    assert tail.endswith("as with 'a': 20.0 ms against 2.00 ms.")
    assert "p50 latency 2" in median


@pytest.mark.parametrize(
    ("arm", "named"),
    [
        ({4 * MS: 2500}, set()),  # The verdict says that it is four times as slow.
        ({MS: 7840, 3 * MS: 160}, {"p99", "p99.9"}),  # A fifth slower, and the tail trebled.
        ({MS // 2: 19_600, MS * 3 // 2: 400}, {"p99", "p99.9"}),  # Twice as fast, and the tail went the other way.
    ],
)
def test_only_what_the_verdict_does_not_tell_is_a_side_effect(arm, named):
    result, _ = result_of(rounds(4, a={MS: 10_000}, b=arm), workloads=writing())
    assert {effect.metric for effect in result.comparisons[0].side_effects} == named


def test_noisy_tails_of_identical_arms_are_seldom_named():
    chance, named = random.Random(1), 0

    def noisy():
        shape = ((1, 9000, 0.1), (2, 800, 0.4), (5, 180, 0.8), (20, 20, 1.2))
        return {round(ms * MS * chance.lognormvariate(0, noise)): ios for ms, ios, noise in shape}

    for _ in range(200):
        trials = [(number, arm, noisy()) for number, arm, _ in rounds(4, a={}, b={})]
        named += bool(result_of(trials, workloads=writing())[0].comparisons[0].side_effects)
    assert named <= 5


def test_capped_arms_with_one_slow_trial_are_given_no_change_in_latency():
    def ran(workload, arm, block):
        return cases.Ran(1000, 20_000 if (arm, block.round) == ("b", 2) else 800)

    result = cases.diagnosed(ran, workloads=[{"rate_iops": 1000}])

    assert headline(result)[1:] == ["Both arms are capped, which can hide a cost; no difference in latency was shown."]


def test_the_change_in_a_percentile_is_that_of_the_two_measurements():
    # Most trials of 'b' are faster, but one has a stall that sets its p99 over all of them.
    trials = rounds(8, a={2 * MS: 1000}, b={MS: 1000})
    trials[1] = (1, "b", {MS: 800, 10 * MS: 200})

    result, _ = result_of(trials, workloads=writing())

    before, after = (m.write.latency_p99_us for m in result.measurements)
    assert result.comparisons[0].changes["p99"] == pytest.approx(after / before - 1) == 4


def test_a_change_that_the_arms_further_rounds_contradict_is_left_out():
    trials = [*rounds(2, a={MS: 5000}, b={2 * MS: 5000}), (3, "a", {9 * MS: 5000})]
    assert "latency" not in result_of(trials, workloads=writing())[0].comparisons[0].changes


def test_short_trials_that_were_dropped_for_longer_ones_are_not_counted_in_the_csv():
    evidence = cases.evidence_of(lambda *_: 100, trial={"runtime": "auto"}, stop={})
    result = cases.result_of(evidence)

    for shown in ((result, evidence), redacted(result, evidence, Sources())[:2]):
        rows = list(csv.DictReader(io.StringIO(trials_csv(*shown))))
        assert sum(row["counted"] == "yes" for row in rows) == sum(m.trials for m in result.measurements)
        assert [row["failure"] for row in rows if row["counted"] == "no"] == ["dropped"] * 4


def test_a_doubled_tail_is_told_where_the_judged_metric_could_not_be_read():
    trials = rounds(4, a={MS: 10_000}, b={MS: 9700, 20 * MS: 300})

    result, _ = result_of(trials, workloads=writing(metric="cpu"))

    assert result.comparisons[0].verdict == "invalid"
    assert "'w' has a p99 latency 20 times as high" in " ".join(headline(result))
