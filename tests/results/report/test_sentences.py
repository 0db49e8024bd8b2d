import subprocess
import sys

import pytest

from flipbench.core.formats.findings import new_finding
from flipbench.core.formats.results import (
    AutoRuntime,
    Comparison,
    LongTrials,
    Measurement,
    Regression,
    Result,
    WorkloadFacts,
)
from flipbench.results.report import wording
from flipbench.results.report.sentences import answer, headline
from tests.results.report import studies


def compared(verdict, change, interval, workload="randread-64k", metric="bandwidth", **more):
    sides = {"baseline": "a", "arm": "b", "rounds": 6} | more
    return Comparison(workload=workload, metric=metric, change=change, interval=interval, verdict=verdict, **sides)


def result_of(*comparisons, **keys):
    workloads = [WorkloadFacts(name="randread-64k", metric="bandwidth", fio={"rw": "randread", "bs": "64k"})]
    fixed = {"id": "1", "name": "n", "status": "completed", "gate": "pass", "bundle": "", "margin": 0.05}
    return Result(**fixed | keys, workloads=workloads, comparisons=[*comparisons])


@pytest.mark.parametrize(
    ("comparison", "sentence"),
    [
        (
            compared("worse", -0.21, (-0.25, -0.18)),
            "64 KiB random reads are 21% slower (between 18% and 25%) than with 'a'.",
        ),
        (compared("better", 0.3, (0.2, 0.4), "db"), "'db' is 30% faster (between 20% and 40%) than with 'a'."),
        (
            compared("better", 2.4, (2.1, 2.8), "db"),
            "'db' is 3.4 times as fast (between 3.1 and 3.8 times) as with 'a'.",
        ),
        (
            compared("better", -0.3, (-0.4, -0.2), "db", "p99"),
            "'db' has a p99 latency 30% lower (between 20% and 40%) than with 'a'.",
        ),
        (
            compared("worse", -0.06, (-0.09, -0.02), "db"),
            "'db' is 6.0% slower (between 2.0% and 9.0%) than with 'a', which may still be within the 5% margin.",
        ),
        (compared("same", 0.01, (-0.01, 0.03), "db"), "'db' is within 5% of 'a' in throughput (-1.0% to +3.0%)."),
        (
            compared("undecided", -0.04, (-0.1, 0.02), "db", rounds_to_decide=24),
            "'db' is undecided (throughput -4.0%: no worse than -10.0%, no better than +2.0%).",
        ),
        (
            compared("undecided", 0.04, (-0.02, 0.1), "db", "p99", reason="noise"),
            "'db' is undecided (p99 latency +4.0%: no worse than +10.0%, no better than -2.0%).",
        ),
        (
            compared("undecided", -0.4, None, "db", rounds=1, reason="too-few-rounds", explanation="Run more."),
            "'db' is undecided (throughput -40.0%). Run more.",
        ),
        (
            compared("invalid", None, None, "db", findings=[new_finding("setting-not-proved", "It was off.")]),
            "'db' is invalid, so no change is claimed (setting-not-proved).",
        ),
    ],
)
def test_each_verdict_has_its_sentence(comparison, sentence):
    assert headline(result_of(comparison)) == [f"With 'b', {sentence}"]


def test_the_largest_change_is_named_and_the_rest_are_counted(tmp_path):
    first, rest, same, capped, cheapest, regressed = answer(studies.encryption(tmp_path).result())
    assert first.startswith("With encryption on, 64 KiB random reads are 21% slower (")
    assert rest.startswith("Three more workloads are worse with encryption on, by ")
    assert " in " in rest and "IOPS" in rest
    assert capped.startswith("Both arms are capped for 'randread-256k' and 3 more, ")
    limit, watched = "four of them at the throughput capacity limit", "each arm was watched for at least 2 min"
    assert same == f"Six workloads are within 5% in IOPS or throughput, {limit}; {watched}."
    assert "'off', at about $412.50 a month" in cheapest
    assert regressed == "'randread-4k' with 'on' has regressed from its usual level (IOPS -12.0%)."


def test_of_many_undecided_changes_the_largest_is_named():
    result = result_of(compared("undecided", 0.01, None, "db", rounds=1), compared("undecided", -0.215, None, rounds=1))
    largest = "64 KiB random reads with 'b', throughput -21.5%"
    assert headline(result)[0] == f"Both workloads are undecided (the largest: {largest})."


def test_a_tiering_study_leads_with_tiering(tmp_path):
    first = headline(studies.tiering(tmp_path).result())[0]
    assert first.startswith("With 'a', SSD use rose by 8 GiB at its peak and tiering drained in 3 min; with 'b'")


def test_one_arm_gives_its_levels_and_the_expectation_that_it_missed(tmp_path):
    sweep, levels, expectations = headline(studies.one_arm(tmp_path).result())
    assert "still rising at iodepth 64" in sweep
    assert levels.startswith("'randread-4k-iodepth1' ran at 3,0")
    assert expectations.startswith("Expectations: 3 met, 1 missed; 'randread-4k-iodepth1'")


def test_the_headline_of_the_largest_study_is_short_and_keeps_what_fails_the_gate():
    cases = [
        ("worse", -0.2, (-0.3, -0.1)),
        ("better", 0.2, (0.1, 0.3)),
        ("same", 0, (-0.01, 0.01)),
        ("undecided", 0, (-0.2, 0.2)),
        ("invalid", None, None),
    ]
    long = "長" * 200
    comparisons = [compared(*cases[n % 5], f"{long}{n}", arm=f"{long}{n % 15}") for n in range(7500)]
    regression = Regression(workload=long, arm=long, metric="iops", change=-0.2, message=long)
    sentences = headline(result_of(*comparisons, status="failed", cause="x\n" * 9999, regressions=[regression] * 999))
    assert len(sentences) == 5
    assert len(" ".join(sentences).encode()) < 1500
    assert sentences[0].startswith("This study failed. x x")
    assert all(word in " ".join(sentences) for word in ("slower", "invalid", "regressed"))


def test_a_study_that_measured_nothing_claims_nothing():
    unrun = compared("undecided", None, None, rounds=0)
    empty = Measurement(workload="randread-64k", arm="a", trials=0, metric="iops")
    result = result_of(unrun, status="failed", cause="No room.", measurements=[empty])
    assert headline(result) == ["This study failed. No room.", "Nothing was measured."]


@pytest.mark.parametrize(
    ("change", "text"), [(-0.9996, "-99.96%"), (0.0003, "+0.03%"), (-0.215, "-21.5%"), (0, "0%"), (5e21, ">+999,999%")]
)
def test_rounding_never_turns_a_change_into_all_or_nothing(change, text):
    assert wording.signed(change) == text


def test_a_percentile_in_fios_last_bin_reads_at_least():
    assert wording.level("p99", 17_112_760.32) == "at least 17.1 s"
    assert wording.level("p99", 16_900_000) == "16.9 s"
    assert wording.level("latency", 17_112_760.32) == "17.1 s"


def test_sentences_load_no_chart_library():
    code = "import sys, flipbench.results.report.sentences; print({'vl_convert', 'jinja2', 'rich'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("seconds", "change", "unseen_fall", "said"),
    [(1, 0.3, 0.6, True), (1, -0.3, 0.6, True), (1, -0.9, 0.6, False), (1, 0.1, 0.2, False), (15, 0.3, 0.6, False)],
)
def test_the_headline_says_if_noise_could_hide_that_a_verdict_of_short_trials_does_not_last(
    seconds, change, unseen_fall, said
):
    checked = LongTrials(seconds=20, trials=1, value=change, outcome="agrees", is_loss=False, unseen_fall=unseen_fall)
    verdict = "better" if change > 0 else "worse"
    result = result_of(compared(verdict, change, (change - 0.05, change + 0.05), long_trials=checked))
    result.workloads[0].auto_runtime = AutoRuntime(runtime_seconds=seconds, ramp_seconds=0, reason="")
    words = "reads is that of 1s trials: under longer load, noise could hide a fall of up to 60%."
    assert (words in " ".join(headline(result))) == said
