"""What `inspect` and `compare` say beyond the totals: syncs, caches, single jobs and metadata."""

import json

import pytest

from flipbench.results.imported.comparing import compare_paths
from flipbench.results.imported.inspection import inspect_run
from flipbench.results.imported.runs import read_output
from flipbench.results.imported.terminal import render_run, render_runs
from tests.results.imported.samples import codes, document, entry, normal, run, runs, terse
from tests.results.imported.test_real_fio import fio

DIRECT = "--name=job --rw=randread --size=1g --direct=1"
BUFFERED_WRITES = "--name=job --rw=write --size=1g"
LAID_OUT = "job: Laying out IO file (1 file / 1024MiB)\n"


def disk(reads, writes=3, queued_ms=900, more=""):
    counts = f"ios={reads}/{writes}, merge=0/0, ticks=1/1, in_queue={queued_ms}, util=9.00%"
    return f"\nDisk stats (read/write):\n  sda: {counts}{more}\n"


def inspected(text):
    return inspect_run("out", run(text))


@pytest.fixture
def compared(tmp_path):
    def compare(before, after, vary=(), **criteria):
        for name, texts in (("before", before), ("after", after)):
            (tmp_path / name).write_text("".join(texts))
        return compare_paths([f"{name}={tmp_path / name}" for name in ("before", "after")], vary, None, **criteria)

    return compare


@pytest.mark.parametrize("form", ["normal", "json", "json+"])
def test_real_syncs_have_figures_of_their_own(tmp_path, form):
    printed = fio(tmp_path, "--name=a", "--size=256k", "--rw=write", "--fdatasync=1", f"--output-format=json,{form}")
    start = printed.index("{")
    document_, end = json.JSONDecoder().raw_decode(printed, start)
    found = inspected(printed[:start] + printed[end:] if form == "normal" else printed)
    timed = document_["jobs"][0]["sync"]["lat_ns"]
    assert found.groups[0].sync.latency_mean_us == pytest.approx(timed["mean"] / 1000, rel=0.01)
    assert found.groups[0].sync.latency_p99_us == pytest.approx(timed["percentile"]["99.000000"] / 1000, rel=0.05)
    assert "leave out the wait for syncs" in found.notes[-1]
    assert "\n    sync " in render_run(found)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (normal(iops=400_000), "which only memory does"),
        (normal(iops=400_000, command=DIRECT), "which only memory does"),
        (normal(rw="read", command="--name=job --size=1m --invalidate=0"), "39 times over"),
        (normal(rw="read", command="--name=job --size=1m"), None),
        (normal(command=DIRECT) + disk(12), "10,000 reads, but its disk line (sda) shows 12"),
        (normal(command=DIRECT) + disk(9900), None),
        (normal(command=DIRECT) + disk(0, 0), None),
        (normal(command=DIRECT) + disk(0, more=", aggrios=5000/0, aggrmerge=0/0"), None),
        (normal(rw="read") + disk(80), None),
        (terse(disks=[1]), "shows 1"),
        (normal(rw="write", command=BUFFERED_WRITES), "never synced"),
        (normal(rw="write", command=f"{BUFFERED_WRITES} --end_fsync=1"), None),
        (normal(rw="write", command=f"{BUFFERED_WRITES} --fsync_on_close=1"), None),
        (normal(rw="write", command=f"{BUFFERED_WRITES} --fsync_on_close=1").replace("3.36", "3.7"), "stops its clock"),
        (normal(rw="write"), None),
    ],
    ids=lambda value: value if value and len(value) < 60 else "",
)
def test_io_that_never_reached_storage_gets_a_warning(text, reason):
    found = run(text)
    assert codes(found) == (["fits-in-cache"] if reason else [])
    if reason:
        assert reason in found.findings[0].message


def test_posixaio_has_no_depth_on_linux_and_may_have_elsewhere():
    text = normal(engine="posixaio", depth=32, command=f"{DIRECT} --iodepth=32").replace(" 1=100.0%", " 1=0.0%")
    text = text.replace("32=0.0%", "32=100.0%")
    (finding,) = run(text + disk(10_000, queued_ms=9800)).findings
    assert (finding.code, "queue held 0.98" in finding.message) == ("depth-not-reached", True)
    assert codes(run(text)) == []
    assert "may not be real" in run(text).notes[0]


def test_a_rate_far_from_what_was_asked_gets_a_warning_in_a_mix_and_in_one_job_of_several():
    assert codes(run(document(entry(options={"rate_iops": "500"})))) == ["rate-not-reached"]
    mix = {"rw": "randrw", "direct": "1"}
    assert codes(run(document(entry(options=mix | {"rate_iops": "9000,3000"})))) == ["rate-not-reached"]
    assert codes(run(document(entry(options=mix | {"rate_iops": "9000,1000"})))) == ["held-back"]
    (finding,) = run(document(entry(), entry(jobname="paced", options={"rate_iops": "4000"}))).findings
    assert finding.message == "Job 'paced': It reached 25% of the rate that was asked for."


def together(small, large):
    return document(entry(small, jobname="small"), entry(large, 128, jobname="large"), at=1e9 + 100 * (small + large))


def test_different_jobs_that_ran_together_keep_their_own_figures():
    found = inspected(together(1000, 100))
    (group,) = found.groups
    assert [(job.name, job.fio["bs"], job.read.iops) for job in group.jobs] == [
        ("small", "4k", 1000),
        ("large", "128k", 100),
    ]
    assert (group.name, group.read.iops) == ("small+large", 1100)
    assert "ran at the same time" in found.notes[0]
    assert not inspected(document(entry(), entry())).groups[0].jobs


def test_one_jobs_loss_is_not_hidden_by_the_job_beside_it(compared):
    before, after = ([together(9000 + step, large + step / 10) for step in (0, 1, 2)] for large in (100, 50))
    verdicts = {comparison.workload: comparison.verdict for comparison in compared(before, after).comparisons}
    assert (verdicts["randread-4k"], verdicts["randread-128k"]) == ("same", "worse")


def test_runs_in_one_file_have_numbers_and_times():
    found = [inspect_run("out", each) for each in runs(normal() + normal(pid=71).replace("10:00:00", "10:05:00"))]
    assert [(each.number, each.time[11:16]) for each in found] == [(1, "10:00"), (2, "10:05")]
    assert "run 2, Mon Jan  5 10:05:00 2026" in render_runs(found)


def test_a_repeated_filename_keeps_both(tmp_path, compared):
    job = ["--name=a", "--size=64k", "--output-format=json", "--filename=x"]
    two = fio(tmp_path, *job, "--filename=y")
    assert inspected(two).groups[0].filenames == ["x", "y"]
    assert compared([fio(tmp_path, *job)], [two]).comparisons[0].verdict == "invalid"


def test_first_writes_against_overwrites_is_a_difference(compared):
    command = f"{BUFFERED_WRITES} --direct=1"
    first, again = (
        [normal(rw="write", command=command, between=between, iops=iops + n, pid=70 + n) for n in range(3)]
        for between, iops in ((LAID_OUT, 2000), ("", 1000))
    )
    (found,) = compared(first, again).comparisons
    assert (found.verdict, "first writes" in found.findings[0].message) == ("invalid", True)
    assert compared(first, again, ["files"]).comparisons[0].verdict == "worse"


def test_runs_of_milliseconds_get_a_warning(compared):
    (found,) = compared([normal(seconds=0.012)], [normal(seconds=0.012, pid=71)]).comparisons
    assert "short-run" in codes(found)


def test_the_metric_and_the_margin_can_be_chosen(compared):
    before, after = ([normal(iops=iops + n, pid=70 + n) for n in range(3)] for iops in (1000, 920))
    assert compared(before, after).gate == "fail"
    assert compared(before, after, margin="10%").comparisons[0].verdict == "same"
    assert compared(before, after, metric="latency").comparisons[0].change == pytest.approx(1000 / 920 - 1, abs=1e-3)
    (found,) = compared(before, after, metric="write.p99").comparisons
    assert (found.verdict, codes(found)) == ("invalid", ["metrics-missing"])


def test_percentiles_that_leave_out_syncs_give_no_verdict(compared):
    def runs_with(sync_ns):
        timed = [{"N": 900, "mean": sync_ns + n, "percentile": {"99.000000": 2 * sync_ns + n}} for n in range(3)]
        options = {"rw": "write", "fsync": "1"}
        entries = [entry(90 + n, options=options, sync={"lat_ns": each}) for n, each in enumerate(timed)]
        return [document(each, at=1e9 + 100 * n) for n, each in enumerate(entries)]

    (found,) = compared(runs_with(1e6), runs_with(9e6), metric="p99").comparisons
    assert (found.verdict, "sync.p99" in found.findings[0].remedy) == ("invalid", True)
    assert compared(runs_with(1e6), runs_with(9e6), metric="sync.p99").comparisons[0].verdict == "worse"


@pytest.mark.parametrize("operation", ["create", "stat", "delete"])
def test_a_real_metadata_engine_is_named_and_has_no_bandwidth(tmp_path, compared, operation):
    job = ["--name=m", f"--ioengine=file{operation}", "--nrfiles=300", "--filesize=4k", "--openfiles=1"]
    printed = fio(tmp_path, *job, "--thinktime=20")
    found = inspected(printed)
    (group,) = found.groups
    assert (group.operation, group.read, group.operations.bytes_per_second) == (operation, None, 0)
    assert group.operations.iops * group.seconds == pytest.approx(300, abs=1)
    assert "ops/s" in render_run(found)
    assert "B/s" not in render_run(found)
    (comparison,) = compared([printed], [printed]).comparisons
    assert (comparison.workload, comparison.metric) == (operation, "ops")


def test_text_appended_in_another_encoding_is_not_lost_in_silence():
    output = read_output(normal().encode("utf-16") + normal(pid=71).encode())
    assert (len(output.runs), "Save the parts as separate files" in output.faults[0]) == (1, True)


def test_the_reported_cases_get_their_findings(shared):
    expected = {
        "cached-reread.txt": ["fits-in-cache"],
        "cached-reread.json": ["fits-in-cache"],
        "fsync-on-close-3.1.txt": ["fits-in-cache"],
        "posixaio-depth.txt": ["depth-not-reached"],
        "sync-p99.txt": [],
        "four-jobs-together.json": ["held-back"],
    }
    assert {name: codes(run((shared / "cases" / name).read_bytes())) for name in expected} == expected
