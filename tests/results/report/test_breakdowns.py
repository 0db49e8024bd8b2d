"""Named jobs, metadata, CPU and repeats, in each format."""

import csv
import io
import itertools
import json
import re
from types import SimpleNamespace

import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench.core.formats.cpu import CpuLoad
from flipbench.core.formats.flows import Flow
from flipbench.core.formats.trials import TrialSummary, readings_of
from flipbench.results.imported.comparing import compare_bundles
from flipbench.results.report import breakdowns, tables
from flipbench.results.report.charts.cores import core_chart
from flipbench.results.report.charts.drawing import svg_of
from flipbench.results.report.charts.gallery import gallery_of
from flipbench.results.report.sentences import headline
from flipbench.results.report.spreadsheet import trials_csv
from tests.core.diagnosis.cases import HUGE, Ran, codes, diagnosed, evidence_of, result_of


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

    for name in ("diskmark", "repeats"):
        assert sum(1 for point in charts[name].spec["data"]["values"] if point["y"] is not None) == 8 * 3
    # The last case, at the smallest size.
    assert charts["repeats"].spec["data"]["values"][-3]["y"] == pytest.approx(20)
    row = ["RND4KQ1T1-write", "size-1g", "3", "90.0 IOPS", "100 IOPS", "110 IOPS", "20.0%"]
    assert row in breakdowns.repeats(result, evidence).rows


def test_three_disks_each_have_a_line_in_every_chart_over_size(tmp_path):
    disks = ["ssd", "hdd", "usb"]
    sizes = {"size": ["3g", "1g", "6g"]}
    arms = [{"name": disk, "baseline": disk, "target": {"path": f"/mnt/{disk}"}, "fio": sizes} for disk in disks]
    keys = {"arms": arms, "workloads": [{"preset": "crystaldiskmark"}], "stop": {"rounds": 2}}
    bundle = write_bundle(tmp_path, keys, bins=4)
    charts = {chart.name: chart for chart in gallery_of(bundle.result(), bundle.evidence()).figures}

    for name, panels in (("diskmark", 8), ("repeats", 8), ("across-fio.size", 8 * 3)):
        drawn = {(point["panel"], point["series"], point["x"]) for point in charts[name].spec["data"]["values"]}
        assert drawn == set(itertools.product(range(panels), range(3), range(3)))
        assert json.dumps(json.dumps(disks))[1:-1] in json.dumps(charts[name].spec)


def with_jobs(latency_us_by_arm, wal_options):
    """Returns the evidence of a study whose totals are level, though its log, with 100 I/Os a trial, may not be."""

    def ran(workload, arm, _):
        latency_us = latency_us_by_arm[arm]
        flow = Flow(ios=100, bytes=409_600, seconds=15, latency_total_us=100 * latency_us)
        flow.histogram = {latency_us * 1000: 100}
        times = {"started_at": 0, "ended_at": 15}
        figures = {"flows": {"write": flow}, "readings": readings_of({"write": flow})}
        return Ran(
            10_000, more={"jobs": {"wal": TrialSummary(name="t", workload=workload, arm=arm, **times, **figures)}}
        )

    return evidence_of(ran, workloads=[{"name": "db", "jobs": [{}, {"name": "wal", "rw": "write"} | wal_options]}])


@pytest.mark.parametrize(
    "wal_options",
    [{"rate_iops": 7}, {"expect": {"latency": "< 1s"}}, {"rate_iops": 7, "expect": {"iops": "> 5"}}],
    ids=str,
)
def test_the_headline_names_a_job_whose_loss_the_workloads_total_hides(wal_options):
    slower = result_of(with_jobs({"a": 1000, "b": 4000}, wal_options))
    assert slower.comparisons[0].verdict == "same"
    assert "With 'b', job 'wal' of 'db' has a mean latency 4.0 times as high (" in " ".join(headline(slower))
    assert "job 'wal'" not in " ".join(headline(result_of(with_jobs({"a": 1000, "b": 1020}, wal_options))))


def test_a_percentile_that_only_describes_is_marked_where_its_ios_are_too_few():
    # In all, the log has 400 I/Os and p99 needs 500.
    found = breakdowns.jobs(result_of(with_jobs({"a": 1000, "b": 1000}, {})))
    assert (found.rows[0][-2:], "* Too few I/Os" in found.note) == (["1.00 ms", "1.00 ms*"], True)

    # A trial has 600, and all four have 2,400. p99.9 needs 5,000.
    result = diagnosed(lambda *_: Ran(40, 1000))
    assert tables.figures(result).rows[0][-2:] == ["1.00 ms", "1.00 ms*"]
    assert tables.other_changes(result).rows[0][-2:] == ["0%", "0%*"]
    assert "*" not in tables.figures(diagnosed(lambda *_: Ran(4000, 1000))).note


@pytest.mark.parametrize(("metric", "capped"), [("latency", True), ("cpu", False)])
def test_a_limit_that_holds_both_arms_is_not_said_to_hide_a_cost_in_cpu(metric, capped):
    ran = Ran(3000, more={"cpu": CpuLoad(fio=0.1, net=0.1)})
    workloads = [{"rw": "randread", "numjobs": 32, "metric": metric}]
    (comparison,) = diagnosed(lambda *_: ran, target={"kind": "ebs"}, client=HUGE, workloads=workloads).comparisons
    assert (comparison.verdict, "capped" in codes(comparison)) == ("same", capped)


def test_metadata_keeps_its_rate_in_the_csv_whatever_it_is_judged_on():
    evidence = evidence_of(lambda *_: 500, workloads=[{"ioengine": "filestat", "metric": "p99"}])
    rows = csv.DictReader(io.StringIO(trials_csv(result_of(evidence), evidence)))
    assert {row["operations_per_second"] for row in rows} == {"500.0"}


def test_a_nearly_idle_core_is_not_drawn_at_the_top_of_its_chart():
    (chart,) = core_chart(diagnosed(lambda *_: Ran(1000, load={"cpu_busy_shares": [0.08, 0.01]})))
    assert ">100<" in svg_of(chart.spec)


def test_a_workload_whose_cpu_was_withheld_is_not_left_out_of_the_headline():
    crowded = Ran(3000, more={"cpu": CpuLoad(fio=0.1, net=0.1, idle=2, bias=2)})
    result = diagnosed(lambda *_: crowded, arms=["a"], workloads=[{"name": "w", "metric": "cpu"}])
    assert headline(result) == ["'w' gave no CPU per I/O: see the findings."]


def test_a_comparison_of_studies_gives_each_jobs_changes():
    sides = {}
    for side, latency_us in (("before", 1000), ("after", 4000)):
        evidence = with_jobs({"a": latency_us, "b": latency_us}, {})
        result = result_of(evidence).model_copy(update={"id": side})
        sides[side] = [SimpleNamespace(evidence=lambda e=evidence: e, result=lambda _, r=result: r, location=side)]
    (comparison, _) = compare_bundles(sides).comparisons
    assert comparison.job_changes["wal"]["latency"] == pytest.approx(3)
