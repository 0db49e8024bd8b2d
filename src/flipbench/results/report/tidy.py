"""Results as tidy rows, one for each study, workload, arm and metric, for pandas, DuckDB or a spreadsheet."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import TextIO

from flipbench.core.formats.flows import DIRECTIONS
from flipbench.core.formats.metrics import unit_of
from flipbench.core.formats.results import Comparison, Figures, JobMeasurement, Measurement, Result
from flipbench.results.report.spreadsheet import write_csv
from flipbench.results.report.study_columns import Columns, in_order, study_columns

# Every row has these, in this order. Labels, fio options and settings follow.
_HEADINGS = (
    *("id", "name", "series", "time", "status", "gate", "workload", "arm", "target", "clients"),
    *("metric", "unit", "value", "low", "high", "trials"),
    *("baseline", "change", "change_low", "change_high", "verdict"),
)


def tidy_rows(result: Result) -> Iterator[Columns]:
    """Yields a study's rows. Only the metric that a workload is judged on has an interval and a verdict."""
    shared, arms = study_columns(result), {arm.name: arm for arm in result.arms}
    comparisons: dict[tuple[str, str], list[Comparison]] = {}
    for comparison in result.comparisons:
        comparisons.setdefault((comparison.workload, comparison.arm), []).append(comparison)
    for measurement in result.measurements:
        case, arm = (measurement.workload, measurement.arm), arms[measurement.arm]
        for metric, value in _all_values(measurement).items():
            row: Columns = dict.fromkeys(_HEADINGS)
            row |= shared[case]
            row.update(status=result.status, gate=result.gate, workload=measurement.workload, arm=arm.name)
            row.update(target=arm.target, clients=arm.clients, trials=measurement.trials)
            row.update(metric=metric, unit=_unit(metric, measurement), value=value)
            if metric == measurement.metric and measurement.interval:
                row["low"], row["high"] = measurement.interval
            yield row | _change(comparisons.get(case, []), metric)


def write_jsonl(rows: Iterable[Columns], file: TextIO) -> None:
    file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_tidy_csv(rows: Iterable[Columns], file: TextIO) -> None:
    """Writes rows under the columns that any of them has. They wait on disk until those are known."""
    names = dict.fromkeys(_HEADINGS)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        for row in rows:
            names |= dict.fromkeys(row)
            waiting.write(json.dumps(row) + "\n")
        waiting.seek(0)
        headings = in_order(names)
        write_csv(file, headings, ([row.get(name) for name in headings] for row in map(json.loads, waiting)))


def _unit(metric: str, measurement: Measurement) -> str | None:
    if metric == "figure" and measurement.figure:
        return measurement.figure.unit or None
    return metric.rpartition("_")[2] if metric.startswith("command.") else unit_of(metric)


def _change(comparisons: list[Comparison], metric: str) -> Columns:
    for comparison in comparisons:
        if comparison.metric == metric:
            low, high = comparison.interval or (None, None)
            verdict: Columns = {"change_low": low, "change_high": high, "verdict": comparison.verdict}
            return {"baseline": comparison.baseline, "change": comparison.change} | verdict
    for comparison in comparisons:
        changes = {str(name): change for name, change in comparison.changes.items()}
        for job, of_job in comparison.job_changes.items():
            changes |= {f"jobs.{job}.{name}": change for name, change in of_job.items()}
        for name, change in changes.items():
            if name == metric:
                return {"baseline": comparison.baseline, "change": change}
    return {}


def _all_values(measurement: Measurement) -> dict[str, float | None]:
    """Returns a measurement's own figures, and each named job's under names such as `jobs.wal.p99`."""
    values = _values(measurement)
    if measurement.cpu and measurement.cpu.us_per_io:
        values.setdefault("cpu", measurement.cpu.us_per_io)
    values |= {f"command.{name}": value for name, value in measurement.command or () if value is not None}
    for job in measurement.jobs:
        values |= {f"jobs.{job.name}.{metric}": value for metric, value in _values(job).items()}
    return values


def _values(measurement: Measurement | JobMeasurement) -> dict[str, float | None]:
    """Returns a measurement's figures by metric. Percentiles cannot be added, so mixed I/O has them by direction."""
    kinds = {name: _by_metric(figures) for name, figures in measurement if isinstance(figures, Figures)}
    directions = [figures for name, figures in kinds.items() if name in DIRECTIONS]
    values: dict[str, float | None] = {}
    if metadata := kinds.pop("metadata", None):
        values["ops"] = metadata.pop("iops")
        values |= {metric: value for metric, value in metadata.items() if metric != "bandwidth"}
    elif len(directions) == 1:
        values |= directions[0]
    elif directions:
        iops = sum(each["iops"] for each in directions)
        values |= {"iops": iops, "bandwidth": sum(each["bandwidth"] for each in directions)}
        if iops and all("latency" in each for each in directions):
            values["latency"] = sum(each["latency"] * each["iops"] for each in directions) / iops
    for name, figures in kinds.items():
        if len(directions) > 1 or name not in DIRECTIONS:
            values |= {f"{name}.{metric}": value for metric, value in figures.items()}
    # A sync moves no bytes.
    values.pop("sync.bandwidth", None)
    if measurement.value is not None or measurement.metric not in values:
        values[measurement.metric] = measurement.value
    return values


def _by_metric(figures: Figures) -> dict[str, float]:
    values = {"iops": figures.iops, "bandwidth": figures.bytes_per_second}
    for field, value in figures:
        if value is not None and (latency := re.fullmatch(r"latency_(\w+)_us", field)):
            values["latency" if latency[1] == "mean" else latency[1].replace("_", ".")] = value
    return values
