"""Named jobs, metadata, CPU and repeats, in each format."""

import csv
import io
import json
import re

import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench.results.report import breakdowns
from flipbench.results.report.charts.gallery import gallery_of


@pytest.mark.slow
def test_every_format_and_the_history_keep_jobs_and_metadata_apart(flipbench, study_file, storage, tmp_path):
    target = storage.target(storage.folder("a", service_ms=2, sync_ms=18, create_ms=4))
    jobs = [{"name": "wal", "rw": "write", "fdatasync": 1, "expect": {"p50": "< 5ms"}}, {"name": "db.corp.example.com"}]
    workloads = [
        {"name": "db", "size": "1m", "jobs": jobs},
        {"name": "create", "ioengine": "filecreate", "nrfiles": 70},
    ]
    study = study_file(target=target, workloads=workloads, trial={"runtime": "400ms", "ramp": "0s"}, stop={"rounds": 3})
    terminal = flipbench("run", study, env=storage.env).stdout
    (bundle,) = (path.parent for path in tmp_path.rglob("result.json"))

    def report(*options):
        done = flipbench("report", bundle, *options, "--output", tmp_path / "out")
        assert done.returncode == 0, done.stderr
        return (tmp_path / "out").read_text(encoding="utf-8-sig")

    page = (bundle / "report.html").read_text()
    for text in (terminal, report("--format", "md"), re.sub(r"<[^>]*>", " ", page).replace("&#39;", "'")):
        assert re.search(r"wal\W+sync\W+[\d.]+\W+18(\.\d+)? ms", text)
        assert "'wal' p50 latency" in text
        assert re.search(r"create\W+a\W+2[45]\d\W+4(\.\d+)? ms", text)
    assert "fio alone" in page
    assert "cores" in page

    summary = csv.DictReader(io.StringIO(report("--format", "csv", "--summary")))
    means = {(row["workload"], row["metric"]): float(row["mean"]) for row in summary}
    assert means["db", "job_wal_latency_p50_us"] == pytest.approx(20_000, rel=0.03)
    assert means["create", "operations_per_second"] == pytest.approx(250, rel=0.05)
    assert "corp.example" not in report("--format", "html", "--redact") + report("--format", "csv", "--redact")

    rows = map(json.loads, flipbench("export", "--format", "jsonl").stdout.splitlines())
    values = {(row["workload"], row["metric"]): (row["value"], row["unit"]) for row in rows}
    assert values["db", "jobs.wal.sync.p50"] == (pytest.approx(18_000, rel=0.03), "microseconds")
    assert values["create", "ops"] == (pytest.approx(250, rel=0.05), "operations_per_second")

    lines = json.loads(flipbench("history", "test", "--json").stdout)["lines"]
    assert {("db/wal", "p50"), ("create", "ops")} <= {(line["workload"], line["metric"]) for line in lines}


def test_every_diskmark_case_is_drawn_across_sizes_with_its_range_over_mean(tmp_path):
    arms = [{"name": "size", "fio": {"size": ["3g", "1g", "6g"]}}]
    bundle = write_bundle(tmp_path, {"arms": arms, "workloads": [{"preset": "crystaldiskmark"}]})
    result, evidence = bundle.result(), bundle.evidence()
    trials = evidence.good["RND4KQ1T1-write", "size-1g"] = evidence.good["RND4KQ1T1-write", "size-1g"][:3]
    for trial, iops in zip(trials, (90, 100, 110), strict=True):
        trial.readings["iops"] = trial.readings["iops"]._replace(value=iops)
    charts = {chart.name: chart for chart in gallery_of(result, evidence).figures}

    assert "across-fio.size" not in charts
    for name in ("diskmark", "repeats"):
        assert sum(1 for point in charts[name].spec["data"]["values"] if point["y"] is not None) == 8 * 3
    # The last case, at the smallest size.
    assert charts["repeats"].spec["data"]["values"][-3]["y"] == pytest.approx(20)
    row = ["RND4KQ1T1-write", "size-1g", "3", "90.0 IOPS", "100 IOPS", "110 IOPS", "20.0%"]
    assert row in breakdowns.repeats(result, evidence).rows
