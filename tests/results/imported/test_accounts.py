"""A run's own figures must add up. Where they do not, the right figure is given, or the verdict is withheld."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from flipbench.results.imported.runs import read_output
from tests.results.imported.samples import codes, document, entry, normal, run, runs, side, terse
from tests.results.imported.test_inspection import DIRECT, compared, disk, inspected  # noqa: F401
from tests.results.imported.test_real_fio import fio

ASYNC = {"ioengine": "libaio", "direct": "1"}


def timed(iops, mean_us, p99_us=None, submit_us=0, whole=False, kib=4):
    """A direction whose completions take `mean_us`, after `submit_us` in the submit call."""
    percentiles = {"percentile": {"50.000000": mean_us * 1000, "99.000000": (p99_us or 2 * mean_us) * 1000}}
    return side(
        iops,
        kib,
        slat_ns={"mean": submit_us * 1000},
        clat_ns={"mean": mean_us * 1000} | ({} if whole else percentiles),
        lat_ns={"mean": (mean_us + submit_us) * 1000} | (percentiles if whole else {}),
    )


def repeats(*entries):
    return [document(*entries, at=1e9 + 100 * n) for n in range(3)]


@pytest.fixture
def judged(compared):  # noqa: F811
    def judge(before, after, metric):
        (found,) = compared(repeats(before), repeats(after), metric=metric).comparisons
        return found

    return judge


@pytest.mark.parametrize("form", ["normal", "json", "terse"])
def test_real_ios_in_flight_as_the_ramp_ends_are_counted(tmp_path, form):
    job = ["--name=a", "--size=1m", "--rw=randread", "--ioengine=posixaio", "--iodepth=64", "--thinktime=2ms"]
    job += ["--iodepth_batch_complete_max=1", "--ramp_time=400ms", "--runtime=300ms", "--time_based"]
    (group,) = inspected(f"$ fio {' '.join(job)}\n" + fio(tmp_path, *job, f"--output-format={form}")).groups
    assert group.read.iops * 4096 == pytest.approx(group.read.bytes_per_second, rel=0.01)


@pytest.mark.parametrize(("ramp", "iops"), [("5", 100), ("0", 90)])
def test_iops_come_from_the_bytes_only_where_a_ramp_explains_the_gap(ramp, iops):
    short = side(100) | {"iops": 90.0, "total_ios": 900}
    found = inspected(document(entry(options=ASYNC | {"iodepth": "128", "ramp_time": ramp}, read=short)))
    assert found.groups[0].read.iops == iops
    assert any("as its ramp ended" in note for note in found.notes) == (iops == 100)


@pytest.mark.parametrize(("submit_us", "jobs", "blocks"), [(1990, 1, True), (10, 1, False), (1990, 4, False)])
def test_a_submit_call_that_blocks_has_no_depth(submit_us, jobs, blocks):
    options = ASYNC | {"iodepth": "8", "numjobs": str(jobs)}
    read = timed(500, 16_000 * jobs - submit_us, submit_us=submit_us)
    assert codes(run(document(entry(options=options, read=read)))) == ["depth-not-reached"] * blocks


@pytest.mark.parametrize(("quickest_us", "user_cpu", "blocks"), [(8, 30, True), (2100, 30, False), (8, 0, False)])
def test_a_submit_call_that_blocks_shows_where_fio_is_busy_filling_buffers(quickest_us, user_cpu, blocks):
    write = timed(400, 19_000, submit_us=1000)
    write["clat_ns"]["min"] = quickest_us * 1000
    job = entry(options=ASYNC | {"iodepth": "8"}, write=write) | {"usr_cpu": user_cpu}
    assert codes(run(document(job))) == ["depth-not-reached"] * blocks


def test_text_and_terse_show_a_submit_call_that_blocks():
    text = normal(engine="io_uring", depth=8, iops=500).replace("1=100.0%, 2=0.0%, 4=0.0%, 8=0.0%", "8=100.0%")
    assert codes(run(text)) == []
    slow = text.replace("    clat (", "    slat (usec): min=1, max=9000, avg=1990.00, stdev=5.00\n    clat (")
    assert "99.5% of its time inside the submit call" in run(slow).findings[0].message
    line = terse(500).replace("100.0%;0.0%;0.0%;0.0%", "0.1%;0.1%;0.1%;99.7%")
    assert codes(run(line.replace(";10000;0;0;0;0;", ";10000;1;9000;1990;5;"))) == ["depth-not-reached"]


def test_percentiles_that_leave_out_the_time_to_submit_give_no_verdict(judged):
    def job(submit_us, p99_us=20, **more):
        return entry(options=ASYNC, read=timed(1e6 // (submit_us + 10), 10, p99_us, submit_us, **more))

    found = judged(job(500), job(2000), "p99")
    assert (found.verdict, found.reason) == ("invalid", "metrics-missing")
    assert "lat_percentiles=1" in found.findings[0].remedy
    assert "completion only" in inspected(document(job(500))).notes[0]
    assert judged(job(500), job(2000), "latency").verdict == "worse"
    assert judged(job(500, 900, whole=True), job(2000, 3600, whole=True), "p99").verdict == "worse"


@pytest.mark.parametrize(("submit_us", "verdict"), [(12, "same"), (300, "invalid")])
def test_a_small_time_to_submit_matters_only_if_it_changes_by_the_margin(judged, submit_us, verdict):
    before, after = (entry(options=ASYNC, read=timed(1e6 // (1000 + us), 1000, submit_us=us)) for us in (10, submit_us))
    assert judged(before, after, "p99").verdict == verdict


def test_the_time_to_open_files_is_in_the_mean_and_overrules_a_percentile(judged):
    options = {"nrfiles": "100", "openfiles": "1", "direct": "1"}
    quick, slow = (entry(options=options, read=timed(iops, 100)) for iops in (10_000, 1000))
    found = inspected(document(slow))
    assert (found.groups[0].read.latency_mean_us, codes(found)) == (pytest.approx(1000), ["untimed-wait"])
    assert judged(quick, slow, "latency").verdict == "worse"
    assert (judged(quick, slow, "p99").verdict, judged(quick, slow, "p99").reason) == ("undecided", "lower-bound-only")


def test_time_between_ios_that_nothing_explains_withholds_a_latency(judged):
    quick, slow = (entry(read=timed(iops, 100)) for iops in (10_000, 1000))
    assert "For 90% of its time" in inspected(document(slow)).notes[0]
    assert judged(quick, slow, "latency").verdict == "undecided"
    assert judged(slow, slow, "latency").verdict == "same"
    assert judged(quick, slow, "iops").verdict == "worse"


def paced(stalls, bins=True, each_us=100):
    """1,000 IOPS for 10 s, in which `stalls` I/Os take 200 ms."""
    histogram = {each_us * 1000: 10_000 - stalls} | ({200_000_000: stalls} if stalls else {})
    mean_ns = sum(ns * count for ns, count in histogram.items()) / 10_000
    percentiles = {"50.000000": each_us * 1000, "99.000000": each_us * 1000, "99.990000": max(histogram)}
    latency = {"mean": mean_ns, "max": max(histogram), "percentile": percentiles} | (
        {"bins": histogram} if bins else {}
    )
    return entry(options={"rate_iops": "1000", "direct": "1"}, read=side(1000, lat_ns=latency))


def test_a_paced_jobs_latency_counts_from_when_each_io_was_due(judged):
    found = inspected(document(paced(10)))
    # Each stall holds back about 220 I/Os, whose waits fall evenly from 200 ms. The slowest 100 of 2,200 make the p99.
    assert (found.groups[0].read.latency_p99_us, codes(found)) == (pytest.approx(191_000, rel=0.03), ["held-back"])
    assert judged(paced(0, each_us=300), paced(10), "p99").verdict == "worse"
    assert codes(inspected(document(paced(0)))) == []


def test_stalls_of_unpaced_writes_hold_back_the_paced_reads_of_their_job():
    options = {"rw": "randrw", "rate_iops": "1000,", "direct": "1"}
    found = inspected(document(entry(options=options, read=paced(0)["read"], write=paced(10)["read"])))
    (group,) = found.groups
    assert (group.read.latency_p99_us, codes(found)) == (pytest.approx(191_000, rel=0.03), ["held-back"])
    assert group.write.latency_p99_us < 1000


def test_without_a_histogram_a_paced_job_that_stalled_is_never_cleared(judged):
    steady, stalling = paced(0, bins=False, each_us=300), paced(10, bins=False)
    assert codes(run(document(stalling))) == ["held-back"]
    found = judged(steady, stalling, "p99")
    assert (found.verdict, found.reason) == ("undecided", "lower-bound-only")
    assert judged(steady, paced(0, bins=False), "p99").verdict == "better"


def test_a_job_behind_its_rate_is_found_among_its_clones_and_never_cleared(judged):
    def clone(iops):
        return entry(options={"rate_iops": "1000", "direct": "1", "numjobs": "20"}, read=timed(iops, 100))

    (finding,) = run(document(*[clone(1000)] * 19, clone(400))).findings
    assert finding.message == "One job reached 40% of the rate that was asked for."
    kept, behind = (entry(options={"rate_iops": "1000"}, read=timed(iops, 100)) for iops in (1000, 500))
    assert judged(kept, behind, "p99").verdict == "undecided"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (normal(command=DIRECT) + disk(2500), "shows 2,500"),
        (normal(rw="read", command="--name=job --direct=1") + disk(2500), "shows 2,500"),
        (normal(rw="read") + disk(80, more=", sectors=20000/0"), "shows 9.77 MiB"),
        (normal(command=DIRECT).replace("percentiles (msec)", "percentiles (usec)"), "half of them took at most 2"),
    ],
    ids=lambda value: value[:20],
)
def test_reads_that_the_device_saw_only_in_part_get_a_warning(text, said):
    assert said in run(text).findings[0].message


@pytest.mark.parametrize(("direct", "verdict"), [("1", "undecided"), ("0", "better")])
def test_direct_reads_from_memory_give_no_verdict(judged, direct, verdict):
    before, after = (entry(iops, options={"direct": direct}) for iops in (5000, 400_000))
    assert judged(before, after, "iops").verdict == verdict


def test_a_latency_of_different_mixtures_gives_way_to_each_jobs_own(compared):  # noqa: F811
    def jobs(write_us):
        writer = entry(jobname="w", options={"rw": "randwrite"}, write=timed(1e6 / write_us, write_us))
        return repeats(entry(read=timed(10_000, 100)), writer)

    result = compared(jobs(1000), jobs(10_000), metric="latency")
    found = {each.workload: (each.verdict, each.reason) for each in result.comparisons}
    assert found == {
        "randread+randwrite-4k": ("undecided", "mix-differs"),
        "randread-4k": ("same", None),
        "randwrite-4k": ("worse", None),
    }


@pytest.mark.parametrize(("seconds", "verdict"), [(10, "better"), (2, "undecided")])
def test_a_paced_job_that_ran_on_alone_is_never_cleared(compared, seconds, verdict):  # noqa: F811
    def jobs(read_us, write_seconds):
        writer = entry(1000, seconds=write_seconds, jobname="w", options={"rw": "randwrite"})
        return repeats(entry(options={"rate_iops": "100"}, read=timed(100, read_us)), writer)

    result = compared(jobs(2000, 10), jobs(500, seconds), metric="latency")
    assert {each.workload: each.verdict for each in result.comparisons}["randread-4k"] == verdict


def test_a_paced_job_that_was_told_to_outlast_the_others_is_judged(compared):  # noqa: F811
    def jobs(read_us):
        writer = entry(1000, seconds=5, jobname="w", options={"rw": "randwrite", "time_based": "", "runtime": "5"})
        return repeats(entry(options={"rate_iops": "100"}, read=timed(100, read_us)), writer)

    result = compared(jobs(500), jobs(2000), metric="latency")
    assert {each.workload: each.verdict for each in result.comparisons}["randread-4k"] == "worse"


def test_different_mixtures_whose_jobs_are_hidden_are_invalid(judged):
    def grouped(write_us):
        return entry(options={"numjobs": "2"}, read=timed(10_000, 100), write=timed(1e6 / write_us, write_us))

    found = judged(grouped(1000), grouped(10_000), "latency")
    assert (found.verdict, found.reason) == ("invalid", "mix-differs")
    assert judged(grouped(1000), grouped(10_000), "write.latency").verdict == "worse"
    assert judged(grouped(1000), grouped(1010), "latency").verdict == "same"


def test_percentiles_at_the_end_of_fios_scale_are_not_the_same(judged):
    stalled = entry(read=timed(1000, 1000, 17_112_760))
    assert judged(stalled, stalled, "p99").reason == "lower-bound-only"


def test_a_terse_job_that_ended_early_stays_in_its_run_and_a_missing_one_is_found():
    (group,) = run(terse(2000, seconds=2) + terse(600, percent=60)).groups
    assert len(group.jobs) == 2
    assert codes(run(terse(600, percent=60))) == ["lost-job"]
    assert [codes(each) for each in runs(terse(2000, seconds=2) + terse(300))] == [[], []]


def test_terse_lines_that_may_be_jobs_or_repeats_give_no_verdict(compared):  # noqa: F811
    line = terse(seconds=0.2, percent=0)
    assert compared([line * 2], [line * 2]).comparisons[0].verdict == "invalid"


def test_unified_terse_figures_are_not_reads_where_the_command_says_so():
    assert [*run("fio --name=job --rw=randwrite --unified_rw_reporting=1\n" + terse()).groups[0].flows] == ["write"]


@pytest.mark.parametrize("bins", [True, False])
def test_a_paced_job_whose_usual_latency_rounds_to_zero_is_read(bins):
    assert "held-back" in codes(run(document(paced(10, bins, each_us=0))))


def test_a_bin_longer_than_any_io_is_damage():
    text = document(paced(10)).replace('"200000000"', f'"{"9" * 18}"')
    assert "impossible" in read_output(text.encode()).faults[0]


def test_a_deep_queue_that_hides_the_time_to_open_files_withholds_a_gain(judged):
    options = {"nrfiles": "100", "openfiles": "1", "iodepth": "8"} | ASYNC
    full, waiting = (entry(options=options, read=timed(iops, us)) for iops, us in ((4000, 2000), (700, 1500)))
    assert judged(full, waiting, "latency").verdict == "undecided"
    assert judged(full, full, "latency").verdict == "same"


@pytest.mark.parametrize("form", ["json+", "json"])
def test_real_syncs_that_stall_under_a_rate_are_never_better(tmp_path, storage, compared, monkeypatch, form):  # noqa: F811
    job = ["--name=a", "--size=1m", "--rw=randwrite", "--fdatasync=1", "--rate_iops=200", "--runtime=2", "--time_based"]
    for name, value in storage.env.items():
        monkeypatch.setenv(name, value)
    folders = [
        storage.folder("steady", service_ms=0.1, sync_ms=2),
        # A run that ends in so short a stall still reaches its rate.
        storage.folder("stalling", service_ms=0.1, sync_ms=0.5, stall_ms=40, period_seconds=0.2),
    ]
    with ThreadPoolExecutor(6) as pool:
        texts = [*pool.map(lambda n: real_run(folders[n // 3], n, job, form), range(6))]
    (found,) = compared(texts[:3], texts[3:], metric="sync.p90").comparisons
    if form == "json+":
        assert found.verdict != "better"
        assert inspected(texts[3]).groups[0].sync.latency_p95_us > 16_000
    else:
        assert (found.verdict, found.reason) == ("undecided", "lower-bound-only")


def real_run(folder, number, job, form):
    (folder / str(number)).write_bytes(bytes(2**20))
    return fio(folder, *job, f"--filename={folder}/{number}", f"--output-format={form}")


def test_slow_ios_that_may_be_large_blocks_or_stalls_are_never_cleared(judged):
    steady, stalling = paced(0, each_us=300), paced(100)
    for job in (steady, stalling):
        job["job options"] = {"bssplit": "4k/99:1m/1", "rate": "14200k", "direct": "1", "numjobs": "1"}
        job["read"] |= {"io_bytes": 142_000 * 1024, "io_kbytes": 142_000, "bw": 14_200, "bw_bytes": 14_200 * 1024}
    assert "untimed-wait" in codes(run(document(stalling)))
    assert judged(steady, stalling, "p50").verdict != "better"
