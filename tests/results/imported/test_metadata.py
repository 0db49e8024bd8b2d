"""`inspect` and `compare` of real fio's metadata engines."""

import pytest

from flipbench.results.imported.comparing import compare_paths
from flipbench.results.imported.inspection import inspect_run
from tests.results.imported.samples import codes, normal, run
from tests.results.imported.test_real_fio import fio


@pytest.mark.parametrize("form", ["json", "normal"])
@pytest.mark.parametrize("size", ["--filesize=64k", "--size=6400k"])
def test_the_blocks_of_a_file_are_not_counted_as_operations(tmp_path, form, size):
    job = ["--name=m", "--ioengine=filecreate", "--nrfiles=100", size, "--openfiles=1", f"--output-format={form}"]
    command = f"$ fio {' '.join(job)}\n" if form == "normal" else ""
    found = inspect_run("out", run(command + fio(tmp_path, *job)))

    (group,) = found.groups
    assert group.operations.iops * group.seconds == pytest.approx(100, abs=1)
    assert "16 blocks of each file" in found.findings[0].message


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--ioengine=filestat", "--output-format=json"], "came from the client's cache"),
        (["--ioengine=filecreate", "--loops=3", "--output-format=json"], "opened its 100 files 300 times"),
        (["--ioengine=filedelete"], "does not show the files' size"),
    ],
)
def test_operations_that_may_not_be_what_they_seem_get_a_warning(tmp_path, options, said):
    found = run(fio(tmp_path, "--name=m", "--nrfiles=100", "--filesize=4k", "--openfiles=1", *options))
    assert [said in finding.message for finding in found.findings] == [True]


def test_metadata_jobs_that_end_apart_are_not_described_as_reads(tmp_path, storage, monkeypatch):
    for name, value in storage.env.items():
        monkeypatch.setenv(name, value)
    shared = ["--ioengine=filecreate", "--filesize=4k", "--openfiles=1", "--thread", "--output-format=json"]
    jobs = ["--name=few", "--nrfiles=10", "--name=many", "--nrfiles=100"]
    (group,) = run(fio(storage.folder("slow", create_ms=2), *shared, *jobs)).groups
    (note,) = (note for note in group.notes if "ended apart" in note)
    assert "create ran at" in note


def test_creates_are_compared_in_operations_a_second(tmp_path, storage, monkeypatch):
    for name, value in storage.env.items():
        monkeypatch.setenv(name, value)
    for side, create_ms in (("old", 2), ("new", 4)):
        (tmp_path / side).mkdir()
        for repeat in range(3):
            folder = storage.folder(f"{side}{repeat}", create_ms=create_ms)
            job = ["--name=m", "--ioengine=filecreate", "--nrfiles=50", "--filesize=4k", "--openfiles=1", "--thread"]
            (tmp_path / side / f"{repeat}.json").write_text(fio(folder, *job, "--output-format=json+"))
    sides = [f"{side}={tmp_path / side}" for side in ("old", "new")]

    for metric in (None, "ops", "iops"):
        result = compare_paths(sides, [], None, metric)
        assert [(c.metric, c.verdict) for c in result.comparisons] == [("ops", "worse")]
        assert [m.value for m in result.measurements] == pytest.approx([500, 250], rel=0.1)
        assert (result.measurements[0].read, result.measurements[0].metadata.bytes_per_second) == (None, 0)
    assert compare_paths(sides, [], None, "p50").comparisons[0].change == pytest.approx(1, abs=0.1)
    assert "moves no data" in compare_paths(sides, [], None, "bandwidth").comparisons[0].findings[0].message
    compare_paths(sides, [], tmp_path / "out")
    assert "ops/s" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(("metric", "verdict"), [("p99", "same"), ("p99.99", "undecided")])
def test_runs_with_too_few_ios_for_a_percentile_get_no_verdict_on_it(tmp_path, metric, verdict):
    for side in ("old", "new"):
        (tmp_path / side).write_text("".join(normal(iops=1000 + pid, pid=pid) for pid in (1, 2, 3)))
    (comparison,) = compare_paths(
        [f"{side}={tmp_path / side}" for side in ("old", "new")], [], None, metric
    ).comparisons
    assert (comparison.verdict, "too-few-ios" in codes(comparison)) == (verdict, verdict == "undecided")


def test_stats_from_the_clients_cache_get_no_verdict(tmp_path):
    for side, ops in (("old", 1000), ("new", 200_000)):
        command = "--name=job --ioengine=filestat --filesize=4k --nrfiles=100"
        runs = (normal(rw="read", engine="filestat", command=command, iops=ops + pid, pid=pid) for pid in (1, 2, 3))
        unit = "usec" if side == "new" else "msec"
        (tmp_path / side).write_text("".join(runs).replace("percentiles (msec)", f"percentiles ({unit})"))
    (comparison,) = compare_paths([f"{side}={tmp_path / side}" for side in ("old", "new")], [], None).comparisons
    assert (comparison.verdict, comparison.reason) == ("undecided", "fits-in-cache")
