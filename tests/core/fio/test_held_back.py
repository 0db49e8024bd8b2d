import random

import pytest

from flipbench.core.fio.held_back import Backlog, counted_from_due
from flipbench.core.formats.flows import Flow, bin_of, merge_histograms, percentiles_us


def flow_of(times_ms):
    histogram = merge_histograms({bin_of(round(ms * 1e6)): 1} for ms in times_ms)
    return Flow(ios=len(times_ms), bytes=1, seconds=1, latency_total_us=sum(times_ms) * 1000, histogram=histogram)


def from_due(times_ms, gap_ms):
    """Returns each I/O's time from when it was due, for one evenly paced job."""
    wait, latencies = 0, []
    for ms in times_ms:
        latencies.append(wait + ms)
        wait = max(wait + ms - gap_ms, 0)
    return latencies


@pytest.mark.parametrize(("usual_ms", "stall_ms", "every"), [(1, 200, 200), (0.1, 2000, 5000), (3, 20, 50)])
def test_the_waits_are_those_of_a_job_that_is_followed_io_by_io(usual_ms, stall_ms, every):
    times = ([stall_ms] + [usual_ms] * (every - 1)) * 10
    found, true = counted_from_due({"read": flow_of(times)}, 0.005, 1)["read"], flow_of(from_due(times, 5))
    assert percentiles_us(found.histogram) == pytest.approx(percentiles_us(true.histogram), rel=0.1)
    assert found.latency_mean_us == pytest.approx(true.latency_mean_us, rel=0.05)


def test_ios_that_end_within_the_gap_hold_nothing_back():
    flow = flow_of([1, 2, 4.9] * 100)
    assert counted_from_due({"read": flow}, 0.005, 1) == {"read": flow}


def test_a_job_that_never_catches_up_waits_half_of_its_backlog_on_average():
    found = counted_from_due({"read": flow_of([8] * 1000)}, 0.008, 1, [Backlog(0.6, 1000)])["read"]
    assert found.latency_mean_us == pytest.approx(308_000, rel=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_no_io_is_lost_and_no_percentile_falls(seed):
    rng = random.Random(seed)
    flow = flow_of([rng.choice([0, rng.lognormvariate(0, 2)]) for _ in range(rng.randint(1, 500))])
    found = counted_from_due({"write": flow}, rng.choice([0.0001, 0.01]), rng.choice([1, 8]))["write"]
    before, after = percentiles_us(flow.histogram), percentiles_us(found.histogram)
    assert sum(found.histogram.values()) == flow.ios
    assert all(after[key] >= value for key, value in before.items())
