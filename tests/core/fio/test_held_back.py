import random

import pytest

from flipbench.core.fio.held_back import Backlog, counted_from_due
from flipbench.core.fio.large_blocks import sizes_hide_waits
from flipbench.core.formats.flows import Flow, bin_of, merge_histograms, percentiles_us

TAIL = ["99", "99.9"]
SPREADS = {
    "none": lambda rng: 1,
    "exponential": lambda rng: rng.expovariate(1),
    "lognormal": lambda rng: rng.lognormvariate(0, 0.5),
    "heavy tail": lambda rng: rng.lognormvariate(0, 1),
}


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


def test_rare_slow_syncs_do_not_wait_for_themselves():
    flows = {"write": flow_of(([100] + [0.2] * 99) * 20), "sync": flow_of([100] * 20)}
    assert counted_from_due(flows, 0.005, 1)["sync"] == flows["sync"]


def test_the_syncs_of_unpaced_writes_are_never_late():
    flows = {"read": flow_of([1] * 400), "write": flow_of([200] + [1] * 399), "sync": flow_of([0.5] * 400)}
    assert counted_from_due(flows, 0.005, 1, unpaced={"write"})["sync"] == flows["sync"]
    assert counted_from_due(flows, 0.005, 1, unpaced={"read"})["sync"].latency_mean_us > 5000


def followed(options, iops, stall_ms, period_ms, ms_per_mib=0, spread=lambda rng: 1):
    """Follows paced jobs through storage that stalls. Returns what fio times, and the times from when each was due."""
    rng, timed, due_ms, moved = random.Random(1), [], [], 0
    entries = [entry.split("k/") for entry in options.get("bssplit", "4k/100").split(":")]
    sizes, shares = ([int(entry[place]) for entry in entries] for place in (0, 1))
    mean_kib = sum(size * share for size, share in zip(sizes, shares, strict=True)) / 100
    due = free = 0
    for kib in rng.choices(sizes, shares, k=40_000):
        sent = max(due, free)
        free = sent + max(stall_ms - sent % period_ms, 0) + (0.5 + ms_per_mib * kib / 1024) * spread(rng)
        timed.append(free - sent)
        due_ms.append(free - due)
        moved += kib * 1024
        due += 1000 / iops * (rng.expovariate(1) if "rate_process" in options else kib / mean_kib)
    return flow_of(timed).model_copy(update={"bytes": moved}), flow_of(due_ms)


@pytest.mark.parametrize(("iops", "stall_ms"), [(50, 20), (100, 15), (20, 30), (200, 200)])
def test_random_gaps_hide_no_stall(iops, stall_ms):
    options = {"rate_process": "poisson"}
    timed, true = followed(options, iops, stall_ms, 997)
    found = counted_from_due({"read": timed}, 1 / iops, 1, options=options)["read"]
    assert percentiles_us(found.histogram, TAIL) == pytest.approx(percentiles_us(true.histogram, TAIL), rel=0.2)


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("gaps", [{}, {"rate_process": "poisson"}], ids=["even", "random"])
@pytest.mark.parametrize(
    ("sizes", "iops", "stall_ms", "ms_per_mib"),
    [
        ("4k/60:64k/40", 50, 20, 0),
        ("4k/90:1024k/10", 30, 0, 4),
        ("4k/90:1024k/10", 30, 40, 4),
        ("4k/90:1024k/10", 30, 200, 4),
        ("4k/90:1024k/10", 200, 200, 4),
    ],
)
def test_mixed_sizes_give_the_tail_or_say_that_it_may_be_higher(sizes, iops, stall_ms, ms_per_mib, gaps, spread):
    options = {"bssplit": sizes} | gaps
    timed, true = followed(options, iops, stall_ms, 997, ms_per_mib, SPREADS[spread])
    found = counted_from_due({"read": timed}, 1 / iops, 1, options=options)["read"]
    lowest = 0 if sizes_hide_waits(timed, found, options) else 0.75
    true_us = percentiles_us(true.histogram, TAIL)
    for percentile, found_us in percentiles_us(found.histogram, TAIL).items():
        assert lowest < found_us / true_us[percentile] < 1.25


@pytest.mark.parametrize("spread", ["none", "exponential", "lognormal"])
def test_the_usual_spread_of_large_blocks_is_not_taken_for_stalls(spread):
    options = {"bssplit": "4k/90:1024k/10"}
    timed, _ = followed(options, 30, 0, 997, 4, SPREADS[spread])
    assert not sizes_hide_waits(timed, counted_from_due({"read": timed}, 1 / 30, 1, options=options)["read"], options)


@pytest.mark.parametrize("gaps", [{}, {"rate_process": "poisson"}], ids=["even", "random"])
def test_a_slow_large_block_holds_nothing_back_within_its_own_gap(gaps):
    options = {"bssplit": "4k/90:1024k/10"} | gaps
    timed, true = followed(options, 30, 0, 997, 4, lambda rng: 40 if rng.random() < 0.01 else 1)
    found = counted_from_due({"read": timed}, 1 / 30, 1, options=options)["read"]
    true_us = percentiles_us(true.histogram, TAIL)
    assert all(us < 1.25 * true_us[name] for name, us in percentiles_us(found.histogram, TAIL).items())
