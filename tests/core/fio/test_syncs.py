import pytest

from flipbench.core.fio.syncs import add_waits, writes_and_syncs
from flipbench.core.formats.flows import Flow, percentiles_us

MS = 1_000_000


def in_ms(histogram, *wanted):
    return pytest.approx([value / 1000 for value in percentiles_us(histogram, wanted).values()], rel=0.01)


def test_each_write_waits_for_its_sync():
    histogram = add_waits({1 * MS: 1000}, {4 * MS: 980, 30 * MS: 20})
    assert (in_ms(histogram, "50", "99"), sum(histogram.values())) == ([5, 31], 1000)


def test_only_as_many_writes_wait_as_there_are_syncs():
    assert in_ms(add_waits({1 * MS: 1000}, {10 * MS: 250}), "74", "76") == [1, 11]


def test_the_quick_syncs_that_follow_reads_do_not_dilute_the_wait():
    assert in_ms(add_waits({1 * MS: 100}, {1000: 900, 10 * MS: 100}), "1") == [11]


@pytest.mark.parametrize(
    ("version", "depth", "write_ms", "sync_ms", "latency_ms", "sync_is_timed"),
    [
        ("fio-3.41", 1, 2, 10, 12, True),
        ("fio-3.41", 4, 2, 10, 12, True),
        ("fio-3.33", 1, 2, 12, 12, False),
        ("fio-3.33", 4, 10, 1770, 10, False),
        ("fio-3.36", 4, 10, 1770, 10, False),
    ],
)
def test_libaio_counts_the_wait_once(version, depth, write_ms, sync_ms, latency_ms, sync_is_timed):
    """Ten paced writes of 2 ms, each with a sync of 10 ms, as fio 3.33 and 3.41 time them."""

    def side(count, milliseconds):
        return {"total_ios": count, "runtime": 500, "lat_ns": {"N": count, "mean": milliseconds * MS}}

    job = {"read": side(0, 0), "trim": side(0, 0), "write": side(10, write_ms), "sync": side(10, sync_ms)}
    job["write"]["clat_ns"] = job["write"]["lat_ns"]
    job["sync"]["lat_ns"]["bins"] = {str(sync_ms * MS): 10}
    plain = Flow(ios=10, bytes=1, seconds=0.5, latency_total_us=write_ms * 10_000, histogram={write_ms * MS: 10})
    options = {"ioengine": "libaio", "iodepth": str(depth), "rate_iops": "20"}

    writes, syncs = writes_and_syncs([job], plain, options, version)

    assert in_ms(writes.histogram, "50", "99") == [latency_ms, latency_ms]
    assert (writes.latency_mean_us, bool(syncs.histogram)) == (pytest.approx(latency_ms * 1000), sync_is_timed)
