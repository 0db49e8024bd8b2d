"""Studies that invite a wrong answer, with real fio on storage whose behaviour is planted."""

import html
import json

import pytest

from flipbench.core.formats.results import Result
from flipbench.results.report.sentences import answer

pytestmark = pytest.mark.alone


@pytest.fixture
def run(storage, study_file, flipbench):
    """Runs a workload on a folder for each arm. An arm is given as the folder's behaviour, with any `fio`."""

    def run(workload, runtime="300ms", rounds=2, **arms):
        listed = [
            {"name": name, "fio": arm.pop("fio", {}), "target": storage.target(storage.folder(name, **arm))}
            for name, arm in arms.items()
        ]
        keys = {"trial": {"runtime": runtime, "ramp": "0s"}, "stop": {"rounds": rounds}, "seed": 1}
        study = study_file(arms=listed, workloads=[{"size": "2m"} | workload], **keys)
        done = flipbench("run", study, "--json", env=storage.env)
        return Result.model_validate(json.loads(done.stdout))

    return run


def test_percentiles_include_the_sync_and_the_sync_can_be_judged_alone(run):
    expect = {"p90": "< 5ms", "sync.p90": "< 7ms"}
    workload = {"rw": "write", "bs": 2300, "direct": 0, "fdatasync": 1, "metric": "p90", "expect": expect}
    # The second arm's writes are quicker, and its syncs much slower.
    arms = {"a": {"service_ms": 2, "sync_ms": 4}, "b": {"service_ms": 1, "sync_ms": 11}}

    result = run(workload, "800ms", 4, **arms)

    a, b = result.measurements
    assert (a.value, b.value) == pytest.approx((6000, 12000), rel=0.05)
    assert (b.sync.latency_p50_us, b.write.includes_sync) == (pytest.approx(11000, rel=0.05), True)
    assert [e.verdict for m in (a, b) for e in m.expectations] == ["missed", "met", "missed", "missed"]
    assert (result.comparisons[0].verdict, result.gate) == ("worse", "fail")


def test_arms_with_different_block_sizes_are_compared_on_bandwidth(run):
    result = run({"rw": "read"}, rounds=4, small={"fio": {"bs": "64k"}}, large={"service_ms": 8, "fio": {"bs": "1m"}})

    (comparison,) = result.comparisons
    assert (comparison.workload, comparison.metric, comparison.verdict) == ("read", "bandwidth", "better")
    assert comparison.change == pytest.approx(3, rel=0.15)
    assert answer(result)[0].startswith("With 'large', sequential reads have throughput ")


def test_a_latency_bound_is_missed_below_the_offered_rate_and_every_format_says_why(run, flipbench):
    result = run({"rw": "randread", "total_rate_iops": 16000, "expect": {"p90": "< 50ms"}}, only={})

    (expectation,) = result.measurements[0].expectations
    assert (expectation.verdict, result.gate) == ("missed", "fail")
    assert "It reached 3% of the rate that was offered" in expectation.explanation
    for form in ("md", "html"):
        assert expectation.explanation in html.unescape(flipbench("report", result.bundle, "--format", form).stdout)


@pytest.mark.parametrize("options", [{"rw": "randread"}, {"rw": "randwrite", "fsync": 1}], ids=["random", "detuned"])
def test_jobs_with_a_rate_do_not_fire_together(run, options):
    # A third of what one server can do. In step, 16 jobs would wait 17 ms on average; spread out, about 3.
    workload = options | {"numjobs": 16, "total_rate_iops": 160, "metric": "latency"}

    result = run(workload, "1500ms", only={"service_ms": 2, "servers": 1})

    (measurement,) = result.measurements
    assert (measurement.failed_trials, 2000 <= measurement.value < 9000) == (0, True)
    assert "do not fire together" in result.notices[0]


def test_two_arms_at_their_rate_are_capped_and_the_headline_gives_the_latency(run):
    result = run({"rw": "randread", "rate_iops": 50}, "400ms", rounds=4, a={"service_ms": 2}, b={"service_ms": 8})

    (comparison,) = result.comparisons
    assert "capped" in [finding.code for finding in comparison.findings]
    assert comparison.changes["latency"] == pytest.approx(3, rel=0.3)
    assert "With 'b', 4 KiB random reads have a mean latency " in answer(result)[-1]
    assert " times as high (between " in answer(result)[-1]


def test_a_job_that_misses_its_rate_is_noticed_beside_one_that_has_none(run):
    jobs = [{"rw": "randread", "rate_iops": 5000}, {"rw": "randread", "numjobs": 2}]

    result = run({"jobs": jobs, "expect": {"latency": "< 50ms"}}, only={})

    (expectation,) = result.measurements[0].expectations
    assert (expectation.verdict, "One job reached" in expectation.explanation) == ("missed", True)


def test_percentiles_of_buffered_libaio_have_the_time_that_fio_spends_submitting(run):
    workload = {"rw": "randwrite", "direct": 0, "ioengine": "libaio", "metric": "p50"}

    result = run(workload, plain={"service_ms": 4}, synced={"service_ms": 4, "sync_ms": 6, "fio": {"fsync": 1}})

    assert [m.value for m in result.measurements] == pytest.approx([4000, 10_000], rel=0.05)
