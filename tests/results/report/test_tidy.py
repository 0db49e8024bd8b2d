"""Tidy rows: every figure that a result can hold has a name and a unit."""

from flipbench.core.formats.results import Figures, JobMeasurement
from flipbench.results.report.tidy import tidy_rows
from tests.planned import planned, played, result_of


def test_every_kind_of_figure_has_its_unit():
    plan = planned(stop={"rounds": 2})
    result = result_of(plan, played(plan, lambda *_: 1000)[1])
    figures = Figures(iops=10, bytes_per_second=40_960, latency_mean_us=5, latency_p99_9_us=9)
    measurement = result.measurements[0]
    measurement.read = measurement.write = measurement.trim = measurement.sync = figures
    measurement.jobs = [JobMeasurement(name="db.log", metric="iops", trials=2, write=figures, sync=figures)]

    units = {row["metric"]: row["unit"] for row in tidy_rows(result)}

    assert units["trim.iops"] == units["jobs.db.log.sync.iops"] == "iops"
    assert units["trim.bandwidth"] == units["jobs.db.log.bandwidth"] == "bytes_per_second"
    assert units["trim.p99.9"] == units["jobs.db.log.latency"] == "microseconds"
