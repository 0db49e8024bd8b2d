"""Nights of one series, judged and stored as the report step does it, with planted figures."""

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Figures
from flipbench.core.planning.build import make_plan
from flipbench.core.state.records import new_id
from flipbench.core.study.model import Study
from flipbench.results.bundle.result import build_result
from flipbench.results.history.entries import entry_of
from flipbench.results.history.regressions import add_drops
from flipbench.results.history.series import SeriesStore
from flipbench.workflow.steps.accept import new_record

READS = {"name": "w", "rw": "randread", "bs": "4k", "size": "1m"}
STUDY = {"name": "nightly", "target": {"kind": "directory", "path": "/mnt"}, "arms": ["a", "b"], "workloads": [READS]}


def night(number, a=1000.0, b=900.0, environment=None, latency_us=(100, 100), **keys):
    """A completed study's result and plan, with the given IOPS and latency for each arm of its first workload."""
    study = Study.parse(STUDY | keys)
    record = new_record(new_id(86400 * number), study, "", 0)
    record.status, record.started_at = "completed", 86400 * number + 1
    plan = make_plan(study)
    result = build_result(record, Evidence(plan=plan))
    for measurement, iops, latency in zip(result.measurements, (a, b), latency_us, strict=False):
        measurement.value, measurement.trials = iops, 4
        measurement.read = Figures(iops=iops, bytes_per_second=iops * 4096, latency_mean_us=latency)
    result.comparisons[0].change = b / a - 1
    for arm in result.arms:
        arm.environment = environment or {}
    return result, plan


def judge(table, *nights):
    """Judges and stores each night in turn. Returns their results."""
    series = SeriesStore(table, "nightly")
    for result, plan in nights:
        add_drops(result, plan, series)
        series.put(entry_of(result, plan))
    return [result for result, _ in nights]


def steady(count=8, **keys):
    return [night(number, 1000 + number % 3, 900 + number % 4, **keys) for number in range(count)]
