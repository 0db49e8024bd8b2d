"""Studies on planted storage, where fio's own figures mislead. They run side by side, since fio mostly sleeps."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.planted_study import run_planted_study
from tests.doubles.storage import Behaviour, KnownStorage

pytestmark = [pytest.mark.system, pytest.mark.alone]
READS = {"rw": "randread", "size": "4m"}
STATS = {"ioengine": "filestat", "nrfiles": 50}
# By name: the workload, the storage of each arm, and any further keys of the study.
CASES = {
    "stall": (
        READS | {"numjobs": 4, "total_rate_iops": 800, "metric": "p99", "expect": {"p99": "< 10ms"}},
        [Behaviour(2), Behaviour(1, stall_ms=200)],
        {"trial": {"runtime": "2s", "ramp": "0s"}},
    ),
    "stall in a half-paced mix": (
        READS | {"rw": "randrw", "rate_iops": "200,", "metric": "read.p95", "expect": {"read.p95": "< 20ms"}},
        [Behaviour(1), Behaviour(0.5, stall_ms=200)],
        {"trial": {"runtime": "2s", "ramp": "0s"}},
    ),
    "stalling syncs": (
        {"rw": "randwrite", "size": "4m", "fdatasync": 1, "rate_iops": 200, "ioengine": "psync", "metric": "sync.p95"}
        | {"expect": {"sync.p95": "< 10ms"}},
        [Behaviour(0.1, sync_ms=2), Behaviour(0.1, sync_ms=1, stall_ms=200)],
        {"trial": {"runtime": "2s", "ramp": "0s"}},
    ),
    "overload": (
        READS | {"numjobs": 4, "total_rate_iops": 520, "rate_process": "linear", "expect": {"p99": "< 10ms"}},
        [Behaviour(4), Behaviour(8)],
        {"trial": {"runtime": "1s", "ramp": "0s"}},
    ),
    "starved job": (
        {
            "size": "16m",
            "expect": {"p90": "< 25ms"},
            "jobs": [
                {"rw": "write", "bs": "8k", "fdatasync": 1, "rate_iops": 200},
                {"rw": "write", "bs": "256k", "rate_iops": 200},
            ],
        },
        [Behaviour(2, sync_ms=18)],
        {},
    ),
    "slow writer": (
        {"size": "4m", "metric": "p90", "expect": {"p90": "< 10ms"}, "jobs": [READS, {"rw": "randwrite"}]},
        [Behaviour(1, write_ms=5), Behaviour(1, write_ms=20)],
        {},
    ),
    "deep queue": (
        READS,
        [Behaviour(2, servers=1)] * 2,
        {"fio": [{"iodepth": 8}, {"iodepth": 128}], "trial": {"runtime": "500ms", "ramp": "400ms"}},
    ),
    "open": (
        {"preset": "small-files", "nrfiles": 16, "size": "256k", "metric": "p90", "expect": {"p90": "< 5ms"}},
        [Behaviour(2, open_ms=1), Behaviour(1.5, open_ms=20)],
        {},
    ),
    "empty syncs": (
        {"rw": "randrw", "rwmixread": 70, "size": "4m", "fdatasync": 1, "metric": "sync.p50"}
        | {"expect": {"sync.latency": "< 10ms"}},
        [Behaviour(0.5, sync_ms=ms, empty_sync_ms=0.02) for ms in (4, 12)],
        {},
    ),
    "ingest": (
        {"preset": "ingest", "size": "8m", "numjobs": 2},
        [Behaviour(write_ms=20, first_write_ms=21), Behaviour(write_ms=14, first_write_ms=30)],
        {"trial": {"runtime": "2s", "ramp": "100ms"}},
    ),
    "compressible": (
        {"rw": "read", "bs": "64k", "size": "4m", "buffer_compress_percentage": 60},
        [Behaviour(4), Behaviour(4.4, compresses=True)],
        {},
    ),
    "paced job outlasts": (
        {"runtime": "none", "jobs": [{"rw": "write", "size": "512k"}, READS | {"size": "256k", "rate_iops": 100}]},
        [Behaviour(1), Behaviour(2)],
        {},
    ),
    "paced job ends alone": (
        {
            "runtime": "none",
            "expect": {"write.latency": "< 20ms"},
            "jobs": [
                {"rw": "write", "size": "40k"},
                READS | {"name": "app", "size": "128k", "rate_iops": 50, "expect": {"p50": "< 2ms"}},
            ],
        },
        [Behaviour(1, write_ms=10, servers=1)],
        {},
    ),
    "cached stats": (STATS | {"expect": {"ops": ">= 5000"}}, [Behaviour(stat_ms=1), Behaviour(stat_ms=0)], {}),
    "slow spells": (
        READS | {"numjobs": 4, "total_rate_iops": 200, "expect": {"p95": "< 10ms"}},
        [Behaviour(1, burst_ios=1400, burst_speedup=20, ms_per_mib=19 * 256)],
        {"stop": {"rounds": 16}, "trial": {"runtime": "500ms", "ramp": "0s"}},
    ),
    "blocking submit": (READS | {"iodepth": 16}, [Behaviour(2, blocks_submit=True), Behaviour(2)], {}),
    "cached": (READS | {"expect": {"iops": ">= 1000"}}, [Behaviour(2), Behaviour(0)], {}),
    "cached writes": ({"rw": "randwrite", "size": "4m"}, [Behaviour(2), Behaviour(0)], {}),
    "open in a deep queue": (
        {"rw": "read", "nrfiles": 16, "size": "512k", "openfiles": 1, "file_service_type": "sequential"}
        | {"iodepth": 8, "metric": "latency", "expect": {"p90": "< 5ms"}},
        [Behaviour(2), Behaviour(1.5, open_ms=10)],
        {},
    ),
    "one job is full": (
        {
            "files": "fresh",
            "rw": "write",
            "jobs": [
                {"name": "log", "size": "4m", "rate_iops": 50, "expect": {"p50": "< 5ms"}},
                {"name": "bulk", "size": "128k", "iodepth": 8},
            ],
        },
        [Behaviour(2, servers=1)],
        {},
    ),
}


def run_case(name, folder, shim):
    workload, behaviours, keys = CASES[name]
    folder.mkdir()
    storage = KnownStorage(folder / "storage", shim)
    names, options = ("old", "new"), keys.get("fio", [{}, {}])
    arms = [
        {"name": name, "fio": fio, "target": storage.target(storage.folder(name, behaviour))}
        for name, fio, behaviour in zip(names, options, behaviours, strict=False)
    ]
    study = {"trial": {"runtime": "500ms", "ramp": "0s"}, "stop": {"rounds": 4}} | keys | {"fio": {}}
    return run_planted_study(study | {"name": "case", "arms": arms, "workloads": [workload]}, storage, folder)


@pytest.fixture(scope="module")
def results(tmp_path_factory, storage_shim):
    root = tmp_path_factory.mktemp("cases")
    with ThreadPoolExecutor(7) as pool:
        yield {name: pool.submit(run_case, name, root / name, storage_shim) for name in CASES}


def verdicts(result):
    return [expectation.verdict for each in result.measurements for expectation in each.expectations]


def codes(found):
    return {finding.code for finding in found.findings}


def test_latency_under_a_rate_counts_from_when_an_io_was_due(results):
    result = results["stall"].result()
    old, new = result.measurements
    assert (old.value, new.value) == (pytest.approx(2000, rel=0.05), pytest.approx(191_000, rel=0.1))
    assert (result.comparisons[0].verdict, verdicts(result)) == ("worse", ["met", "missed"])
    assert "held-back" in codes(new) - codes(old)


def test_a_stall_of_unpaced_writes_holds_back_the_paced_reads_of_their_job(results):
    result = results["stall in a half-paced mix"].result()
    old, new = result.measurements
    assert (old.value, new.value) == (pytest.approx(1000, rel=0.05), pytest.approx(155_000, rel=0.2))
    assert (result.comparisons[0].verdict, verdicts(result)) == ("worse", ["met", "missed"])


def test_a_sync_is_as_late_as_the_write_that_it_follows(results):
    result = results["stalling syncs"].result()
    old, new = result.measurements
    assert (old.value, new.value) == (pytest.approx(2000, rel=0.05), pytest.approx(155_000, rel=0.2))
    assert (result.comparisons[0].verdict, verdicts(result)) == ("worse", ["met", "missed"])


def test_a_backlog_that_grows_without_end_misses_a_bound_on_latency(results):
    result = results["overload"].result()
    assert verdicts(result) == ["met", "missed"]
    assert "rate-not-reached" in codes(result.measurements[1])
    assert result.measurements[1].limit.name != "offered-rate"


def test_a_starved_job_is_seen_beside_one_with_the_same_rate(results):
    result = results["starved job"].result()
    assert verdicts(result) == ["missed"]
    assert "rate-not-reached" in codes(result.measurements[0])
    assert result.measurements[0].limit.name != "offered-rate"


def test_a_job_that_slows_down_cannot_hide_in_its_smaller_share(results):
    result = results["slow writer"].result()
    assert (result.comparisons[0].verdict, result.comparisons[0].change) == ("worse", pytest.approx(3, rel=0.05))
    assert verdicts(result) == ["met", "missed"]
    assert "mix-differs" in codes(result.comparisons[0])


def test_the_ios_in_flight_as_the_ramp_ends_are_counted(results):
    result = results["deep queue"].result()
    assert [each.value for each in result.measurements] == pytest.approx([500, 500], rel=0.02)
    assert result.comparisons[0].verdict == "same"


def test_the_time_to_open_a_file_is_counted(results):
    result = results["open"].result()
    assert [each.value for each in result.measurements] == pytest.approx([3000, 21_500] * 2, rel=0.1)
    assert [each.verdict for each in result.comparisons] == ["worse"] * 2
    assert verdicts(result) == ["undecided", "missed"] * 2


def test_syncs_with_nothing_to_write_are_left_out(results):
    result = results["empty syncs"].result()
    assert (result.comparisons[0].verdict, result.comparisons[0].change) == ("worse", pytest.approx(2, rel=0.05))
    assert verdicts(result) == ["met", "missed"]


def test_an_ingest_never_goes_on_by_overwriting(results):
    result = results["ingest"].result()
    assert (result.comparisons[0].verdict, result.comparisons[0].change) == ("worse", pytest.approx(-0.3, abs=0.03))
    assert [each.write.ios for each in result.measurements] == [4 * 16] * 2
    assert "short-run" in codes(result.measurements[0])


def test_compressible_reads_get_compressible_files(results):
    assert results["compressible"].result().comparisons[0].change == pytest.approx(1.27, rel=0.1)


def test_a_paced_job_does_not_set_the_length_of_a_trial(results):
    comparison = results["paced job outlasts"].result().comparisons[0]
    assert (comparison.verdict, comparison.change) == ("worse", pytest.approx(600 / 1100 - 1, abs=0.04))


def test_a_paced_job_that_ran_on_alone_does_not_meet_a_bound_on_its_latency(results):
    (measurement,) = results["paced job ends alone"].result().measurements
    found = {each.job: (each.verdict, each.reason) for each in measurement.expectations}
    assert found == {None: ("met", None), "app": ("undecided", "lower-bound-only")}
    assert "ran-alone" in codes(measurement)


def test_stats_that_memory_answered_get_no_verdict(results):
    result = results["cached stats"].result()
    assert (result.comparisons[0].verdict, result.comparisons[0].reason) == ("undecided", "fits-in-cache")
    assert verdicts(result) == ["missed", "undecided"]


@pytest.mark.parametrize(("before_ms", "verdict"), [(1, "better"), (0, "undecided")])
def test_a_setting_is_judged_on_cached_stats_only_if_it_turns_the_cache_on(storage, tmp_path, before_ms, verdict):
    folder = storage.folder("data")
    hooks = {"cache": storage.hook(folder, off=Behaviour(stat_ms=before_ms), on=Behaviour(stat_ms=0))}
    arms = [{"name": name, "settings": {"hook.cache": name}} for name in ("off", "on")]
    study = {"name": "case", "target": storage.target(folder), "hooks": hooks, "arms": arms, "workloads": [STATS]}
    study |= {"trial": {"runtime": "100ms"}, "stop": {"rounds": 4}}

    (comparison,) = run_planted_study(study, storage, tmp_path).comparisons

    assert (comparison.verdict, comparison.reason) == (verdict, None if before_ms else "fits-in-cache")


def test_a_bound_is_not_met_while_all_trials_together_miss_it(results):
    (measurement,) = results["slow spells"].result().measurements
    assert measurement.read.latency_p95_us > 10_000 > measurement.expectations[0].interval[1]
    assert (measurement.expectations[0].verdict, measurement.expectations[0].reason) == ("undecided", "pooled-miss")


def test_a_submit_call_that_blocks_shows_that_the_depth_is_not_real(results):
    old, new = results["blocking submit"].result().measurements
    assert "depth-not-reached" in codes(old) - codes(new)


def test_direct_reads_that_memory_answered_get_no_verdict(results):
    result = results["cached"].result()
    assert (result.comparisons[0].verdict, result.comparisons[0].reason) == ("undecided", "fits-in-cache")
    assert verdicts(result) == ["missed", "undecided"]


def test_direct_writes_that_memory_answered_get_no_verdict(results):
    comparison = results["cached writes"].result().comparisons[0]
    assert (comparison.verdict, comparison.reason) == ("undecided", "fits-in-cache")


def test_a_deep_queue_that_hides_slow_opens_is_not_called_quick(results):
    result = results["open in a deep queue"].result()
    assert (result.comparisons[0].verdict, verdicts(result)[1]) == ("undecided", "undecided")
    assert "untimed-wait" in codes(result.measurements[1])


def test_a_bound_is_not_met_under_a_load_that_ended_early(results):
    (expectation,) = results["one job is full"].result().measurements[0].expectations
    assert (expectation.verdict, expectation.reason) == ("undecided", "mix-differs")
