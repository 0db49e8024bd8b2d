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
