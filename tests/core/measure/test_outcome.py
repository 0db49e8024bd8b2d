import json

import pytest

from flipbench.core.measure.outcome import read_outcome


@pytest.mark.parametrize(
    ("depth", "ios", "write_us", "sync_us", "latency_us"),
    [
        pytest.param(1, 5105, 39.7, 76.1, 115.8, id="psync"),
        pytest.param(1, 5179, 40.1, 102.2, 116.0, id="libaio"),
        pytest.param(8, 7717, 557.5, 609.8, 623.0, id="deep libaio"),
    ],
)
def test_write_latency_includes_fsync_and_counts_no_time_twice(depth, ios, write_us, sync_us, latency_us):
    """The figures are fio 3.33's, for 601 ms of 4 KiB writes with fsync=1."""

    def side(count, mean_us):
        totals = {"total_ios": count, "io_bytes": count * 4096, "runtime": 601}
        return totals | {"lat_ns": {"mean": mean_us * 1000, "N": count}, "clat_ns": {}}

    job = {"error": 0, "usr_cpu": 1, "sys_cpu": 1, "iodepth_level": {}, "read": side(0, 0), "trim": side(0, 0)}
    job |= {"write": side(ios, write_us), "sync": side(ios, sync_us)}
    output = json.dumps({"global options": {"iodepth": str(depth)}, "jobs": [job]})
    assert read_outcome(output, 0, "", 1, 0.6).flows["write"].latency_mean_us == pytest.approx(latency_us, abs=0.1)


def test_a_note_before_the_json_of_windows_fio_does_not_lose_the_trial(shared):
    output = (shared / "cases" / "windows-note-before-json.json").read_bytes().decode()
    outcome = read_outcome(output, 0, "", 1, None)
    assert outcome.failure is None
    assert outcome.flows == read_outcome(output.replace("\r\n", "\n"), 0, "", 1, None).flows != {}


def outcome_of(options, times_ms, block_bytes, seconds, runtime_seconds=None, disks=()):
    """Returns the outcome of one job. `times_ms` has how many I/Os took each time."""
    ios, idle = sum(times_ms.values()), {"total_ios": 0, "lat_ns": {"N": 0}}
    times = {"N": ios, "mean": sum(ms * 1e6 * count for ms, count in times_ms.items()) / ios}
    bins = {round(ms * 1e6): count for ms, count in times_ms.items()}
    side = {"io_bytes": round(ios * block_bytes), "runtime": seconds * 1000, "lat_ns": times, "clat_ns": {"bins": bins}}
    job = {"error": 0, "usr_cpu": 1, "sys_cpu": 1, "iodepth_level": {}}
    job |= dict.fromkeys(("read", "write", "trim", "sync"), idle) | {options["rw"]: side}
    output = json.dumps({"global options": options, "jobs": [job], "disk_util": disks})
    return read_outcome(output, 0, "", 1, runtime_seconds)


# A 4 MiB block has a gap of 200 ms, and the mean gap is 13 ms.
DRAWN = {"rw": "read", "bssplit": "64k/95:4m/5", "rate": "20m"}
DRAWN_BYTES = 0.95 * 2**16 + 0.05 * 2**22


@pytest.mark.parametrize(("stalls", "codes"), [({}, []), ({400: 5}, ["untimed-wait", "held-back"])])
def test_a_large_block_that_ends_within_its_own_gap_holds_nothing_back(stalls, codes):
    outcome = outcome_of(DRAWN, {1: 950, 40: 25, 60: 25} | stalls, DRAWN_BYTES, 13)
    assert [finding.code for finding in outcome.findings] == codes


@pytest.mark.parametrize("times_ms", [{1: 950, 300: 50}, {1: 975, 100: 25}], ids=["too slow", "too few"])
def test_slow_ios_that_their_size_does_not_explain_may_be_stalls(times_ms):
    assert "untimed-wait" in [finding.code for finding in outcome_of(DRAWN, times_ms, DRAWN_BYTES, 13).findings]


def test_stalls_that_outnumber_shortened_blocks_are_counted():
    outcome = outcome_of(DRAWN, {1: 995, 900: 5}, 0.995 * 2**16 + 0.005 * 2**22, 8)
    assert "held-back" in [finding.code for finding in outcome.findings]


def test_large_blocks_that_fio_shortened_are_not_taken_for_stalls():
    assert outcome_of(DRAWN, {1: 995, 10: 5}, 0.995 * 2**16 + 0.005 * 2**22, 4.12).findings == []


def test_a_paced_job_may_end_early_by_the_gap_of_its_largest_block():
    assert outcome_of(DRAWN, {1: 60, 50: 3}, DRAWN_BYTES, 0.82, runtime_seconds=1).failure is None


@pytest.mark.parametrize(
    ("options", "seen", "codes"),
    [
        pytest.param({"rw": "read"}, 20, ["fits-in-cache"], id="reads"),
        pytest.param({"rw": "write"}, 20, ["fits-in-cache"], id="writes"),
        pytest.param({"rw": "write", "end_fsync": "1"}, 20, ["untimed-wait"], id="writes that are synced"),
        pytest.param({"rw": "read"}, 0, [], id="a device without counters"),
    ],
)
def test_direct_io_that_the_device_did_not_see_came_from_memory(options, seen, codes):
    disk = {"read_ios": seen, "read_merges": 0, "write_ios": seen, "write_merges": 0}
    outcome = outcome_of(options | {"direct": "1"}, {0.2: 5000}, 2**20, 2, disks=[disk])
    assert [finding.code for finding in outcome.findings] == codes


def deep_outcome(submit_us, quickest_us, user_cpu=1, **options):
    """Returns the outcome of a libaio job that did 1,000 writes in a second."""
    idle = {"total_ios": 0, "lat_ns": {"N": 0}}
    write = {"io_bytes": 4_096_000, "runtime": 1000, "lat_ns": {"N": 1000, "mean": 2e6}}
    write |= {"slat_ns": {"mean": submit_us * 1000}, "clat_ns": {"min": quickest_us * 1000, "bins": {2_000_000: 1000}}}
    job = {"error": 0, "usr_cpu": user_cpu, "sys_cpu": 1, "iodepth_level": {}, "write": write}
    job |= dict.fromkeys(("read", "trim", "sync"), idle)
    options = {"rw": "write", "ioengine": "libaio", "iodepth": "16"} | options
    return read_outcome(json.dumps({"global options": options, "jobs": [job]}), 0, "", 1, None)


@pytest.mark.parametrize(("quickest_us", "codes"), [(8, ["depth-not-reached"]), (1500, [])])
def test_a_submit_call_that_blocks_shows_where_fio_is_busy_filling_buffers(quickest_us, codes):
    assert [finding.code for finding in deep_outcome(700, quickest_us, user_cpu=30).findings] == codes


def test_the_time_to_submit_a_batch_is_not_taken_for_a_job_that_is_always_busy():
    outcome = deep_outcome(990, 1000, iodepth_batch_submit="8", rate_iops="1010")
    assert (outcome.findings, outcome.flows["write"].latency_mean_us) == ([], pytest.approx(2000))
