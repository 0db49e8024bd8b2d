import csv
import io
import statistics

import pytest

from benchmarks.synthetic_bundle import write_bundle
from flipbench.core.formats.findings import new_finding
from flipbench.results.report.spreadsheet import summary_csv, trials_csv
from tests.results.report import studies


def rows_of(text):
    assert text.startswith("\ufeffworkload,") and text.endswith("\r\n")
    return [*csv.DictReader(io.StringIO(text[1:]))]


def test_every_trial_has_a_row_and_the_summary_is_of_those_that_count(tmp_path):
    def fail_one(block):
        if (block.kind, block.round, block.arm) == ("counted", 2, "b"):
            block.trials[0].failure = new_finding("io-error", "It broke.")

    bundle = write_bundle(tmp_path, {"trial": {"warmup_rounds": 1}, "stop": {"rounds": 4}}, edit=fail_one)
    trials = rows_of(trials_csv(bundle.result(), bundle.evidence()))
    own = [row for row in trials if row["arm"] == "b"]
    assert len(trials) == 12
    assert [(row["kind"], row["failure"]) for row in own if row["counted"] == "no"] == [
        ("warmup", ""),
        ("counted", "io-error"),
        ("diagnose", ""),
    ]
    values = [float(row["iops"]) for row in own if row["counted"] == "yes"]
    summary = rows_of(summary_csv(bundle.result(), bundle.evidence()))
    (row,) = (row for row in summary if (row["arm"], row["metric"]) == ("b", "iops"))
    mean = statistics.mean(values)
    expected = [3, mean, min(values), max(values), (max(values) - min(values)) / mean, statistics.stdev(values) / mean]
    names = ("trials", "mean", "min", "max", "range_over_mean", "stdev_over_mean")
    assert [float(row[name]) for name in names] == pytest.approx(expected, abs=1e-5)
    assert float(row["change"]) == pytest.approx(-0.1, abs=0.03)
    assert [other for other in summary if other["verdict"]] == [row]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@SUM(A1)", "＝1+1"])
def test_a_name_is_never_a_formula(name, tmp_path):
    bundle = write_bundle(tmp_path, {"arms": [{"name": name}, {"name": '日本語,"a";=1'}], "stop": {"rounds": 2}})
    for text in (trials_csv(bundle.result(), bundle.evidence()), summary_csv(bundle.result(), bundle.evidence())):
        assert {row["arm"] for row in rows_of(text)} == {f"'{name}", '日本語,"a";=1'}


def test_a_workload_without_a_good_trial_keeps_its_row(tmp_path):
    bundle = write_bundle(tmp_path, {"workloads": studies.reads()}, most_blocks=1, status="cancelled")
    rows = rows_of(summary_csv(bundle.result(), bundle.evidence()))
    assert [(row["arm"], row["trials"], row["mean"]) for row in rows] == [("a", "0", ""), ("b", "0", "")]
