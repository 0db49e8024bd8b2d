"""What the headline and the chart say of a plain sweep of depth."""

import pytest

from flipbench.results.report.charts.sweeps import sweep_charts
from flipbench.results.report.sentences import headline
from tests.core.diagnosis.cases import Ran, diagnosed


def swept(iops_by_arm, depths=(1, 4, 16, 64), key="iodepth", latency_us=None, **options):
    """Returns the result of a sweep. Unless it is given, latency is what keeps the whole depth in flight."""

    def ran(workload, arm, _):
        depth = int(workload.rpartition(key)[2])
        return Ran(iops_by_arm[arm][depths.index(depth)], latency_us)

    workload = {"name": "w", key: list(depths)} | options
    return diagnosed(ran, arms=list(iops_by_arm), workloads=[workload])


def said(result):
    return " ".join(headline(result))


@pytest.mark.parametrize(
    ("iops", "words"),
    [
        ([1000, 3900, 5000, 5050], "the knee is at iodepth 4 (3,900 IOPS at 1.03 ms), and the peak at iodepth 16"),
        ([1000, 4000, 16_000, 60_000], "still rising at iodepth 64"),
        ([1000, 1010, 990, 1020], "the knee and the peak are both at iodepth 1 "),
    ],
)
def test_a_sweep_of_depth_names_its_knee_and_peak_and_draws_its_own_metric(iops, words):
    result = swept({"a": iops}, metric="p99")
    assert words in said(result)
    assert "p99 latency" in str(sweep_charts(result)[0].spec)


@pytest.mark.parametrize("options", [{"ioengine": "psync"}, {"rate_iops": 1000}], ids=str)
def test_noise_does_not_choose_the_knee_of_a_depth_that_was_never_reached(options):
    result = swept({"a": [1000, 998, 1001, 1003]}, latency_us=900, **options)
    assert "For 'w', iodepth 64 was not reached, so the sweep shows no knee or peak." in said(result)


def test_an_offered_rate_is_not_called_the_peak():
    result = swept({"a": [1000, 4000, 8000, 7990]}, latency_us=1000, rate_iops=8000)
    assert "the offered rate is reached at iodepth 16" in said(result)


def test_a_sweep_that_starts_past_the_knee_does_not_place_it():
    assert "both at or below iodepth 16 " in said(swept({"a": [5000, 5000, 5000]}, depths=(16, 32, 64)))


def test_a_large_margin_does_not_move_the_peak():
    result = swept({"a": [1000, 3900, 5000, 5050]})
    result.margin = 0.3
    assert "the peak at iodepth 16" in said(result)


def test_an_arm_that_bends_elsewhere_gets_its_own_knee():
    words = said(swept({"a": [1000, 4000, 4000, 4000], "b": [1000, 4000, 16_000, 16_000]}))
    assert "For 'w' with 'a', the knee and the peak are both at iodepth 4 " in words
    assert "For 'w' with 'b', the knee and the peak are both at iodepth 16 " in words


def test_a_sweep_of_metadata_jobs_has_a_knee_in_operations_a_second():
    result = swept({"a": [500, 2000, 2000]}, depths=(1, 4, 16), key="numjobs", ioengine="filestat", nrfiles=10)
    assert "the knee and the peak are both at numjobs 4 (2,000 ops/s at 2.00 ms)" in said(result)
