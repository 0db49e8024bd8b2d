"""Trials and summaries as CSV that Excel opens rightly: UTF-8 with a byte-order mark, and no formulas."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from statistics import fmean, stdev
from typing import TextIO

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.flows import DIRECTIONS
from flipbench.core.formats.metrics import Metric, base_of, operation_of, percentile_of
from flipbench.core.formats.results import Result
from flipbench.core.models import text_of
from flipbench.core.text import printable
from flipbench.results.report.study_columns import in_order, study_columns

Cell = str | float | None
_COLUMNS: dict[Metric, str] = {
    "iops": "iops",
    "bandwidth": "bytes_per_second",
    "latency": "latency_mean_us",
    "p99": "latency_p99_us",
    "p99.9": "latency_p99_9_us",
}
_TRIAL_HEADINGS = (
    *("workload", "arm", "kind", "round", "block", "started_utc", "seconds", "counted", "failure"),
    *_COLUMNS.values(),
    *(f"{direction}_{name}" for direction in DIRECTIONS for name in ("iops", "bytes_per_second", "latency_mean_us")),
)
_SUMMARY_HEADINGS = (
    *("workload", "arm", "metric", "trials", "mean", "min", "max", "range_over_mean", "stdev_over_mean"),
    *("baseline", "change", "change_low", "change_high", "verdict"),
)


def trials_csv(result: Result, evidence: Evidence) -> str:
    """Returns a row for each trial. A metric that the study judges, and that has no column as a rule, gets one."""
    judged = [m.metric for m in result.measurements] + [e.metric for m in result.measurements for e in m.expectations]
    further = [metric for metric in dict.fromkeys(judged) if _column(metric) not in _TRIAL_HEADINGS]
    return _with_study_columns(result, [*_TRIAL_HEADINGS, *map(_column, further)], _trial_rows(evidence, further))


def summary_csv(result: Result, evidence: Evidence) -> str:
    return _with_study_columns(result, _SUMMARY_HEADINGS, _summary_rows(result, evidence))


def write_csv(file: TextIO, headings: Sequence[str], rows: Iterable[list[Cell]]) -> None:
    """Writes a table to a file that was opened with `newline=""`."""
    file.write("\ufeff")
    # Quoted, so that where Excel splits at semicolons, part of a name cannot become a cell of its own.
    quoted = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    if all(re.fullmatch(r"[\w.-]+", heading) for heading in headings):
        csv.writer(file).writerow(headings)
    else:
        quoted.writerow(map(_safe, headings))
    quoted.writerows([*map(_safe, row)] for row in rows)


def _with_study_columns(result: Result, headings: Sequence[str], rows: Iterable[list[Cell]]) -> str:
    """Returns a table whose rows each begin with a workload and an arm, and end with what the study ran there."""
    columns = study_columns(result)
    names = in_order(dict.fromkeys(name for each in columns.values() for name in each))
    text = io.StringIO()
    longer = ([*row, *map(columns.get((str(row[0]), str(row[1])), {}).get, names)] for row in rows)
    write_csv(text, [*headings, *names], longer)
    return text.getvalue()


def _trial_rows(evidence: Evidence, further: list[Metric]) -> Iterator[list[Cell]]:
    for block in evidence.blocks:
        unusable = "abandoned" if block.abandoned else None if block.proved else "setting-not-proved"
        for trial in block.trials:
            failure = trial.failure.code if trial.failure else unusable
            started = (
                f"{datetime.fromtimestamp(trial.started_at, UTC):%Y-%m-%d %H:%M:%S}" if trial.started_at > 0 else ""
            )
            row: list[Cell] = [trial.workload, trial.arm, block.kind, block.round, block.name, started]
            row += [trial.ended_at - trial.started_at, "yes" if block.counts and not failure else "no", failure]
            row += (trial.readings[metric].value if metric in trial.readings else None for metric in _COLUMNS)
            for flow in map(trial.flows.get, DIRECTIONS):
                row += (flow.iops, flow.bytes_per_second, flow.latency_mean_us) if flow and flow.seconds else [None] * 3
            row += (trial.readings[metric].value if metric in trial.readings else None for metric in further)
            yield row


def _summary_rows(result: Result, evidence: Evidence) -> Iterator[list[Cell]]:
    comparisons = {(c.workload, c.arm, c.metric): c for c in result.comparisons}
    for m in result.measurements:
        trials = evidence.good.get((m.workload, m.arm), [])
        for metric in dict.fromkeys([*_COLUMNS, m.metric, *(e.metric for e in m.expectations)]):
            name = _column(metric)
            values = [trial.readings[metric].value for trial in trials if metric in trial.readings]
            if not values and metric != m.metric:
                continue
            c = comparisons.get((m.workload, m.arm, metric))
            verdict: list[Cell] = [c.baseline, c.change, *(c.interval or (None, None)), c.verdict] if c else [None] * 5
            yield [m.workload, m.arm, name, len(values), *_spread(values), *verdict]


def _column(metric: Metric) -> str:
    """Returns a metric's name with its unit: `sync_latency_p99_9_us`."""
    base, operation, percentile = base_of(metric), operation_of(metric), percentile_of(metric)
    name = next((name for plain, name in _COLUMNS.items() if plain == base), base)
    if percentile:
        name = f"latency_p{percentile.replace('.', '_')}_us"
    return f"{operation}_{name}" if operation else name


def _spread(values: list[float]) -> list[Cell]:
    if not values:
        return [None] * 5
    mean, low, high = fmean(values), min(values), max(values)
    return [mean, low, high, *([(high - low) / mean, stdev(values) / mean] if len(values) > 1 else [None, None])]


def _safe(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return text_of(cell)
    if not isinstance(cell, str):
        return cell and round(cell, 6)
    starts_formula = unicodedata.normalize("NFKC", cell).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(cell)}" if starts_formula else printable(cell)
