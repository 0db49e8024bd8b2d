"""Trials and summaries as CSV that Excel opens rightly: UTF-8 with a byte-order mark, and no formulas."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from statistics import fmean, stdev
from typing import NamedTuple, TextIO

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.flows import DIRECTIONS
from flipbench.core.formats.metrics import Metric, facts_of
from flipbench.core.formats.results import Measurement, Result
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.models import text_of
from flipbench.core.text import printable
from flipbench.results.report.study_columns import in_order, study_columns

Cell = str | float | None
_USUAL: tuple[Metric, ...] = ("iops", "bandwidth", "latency", "p99", "p99.9")
_COLUMNS = {metric: facts_of(metric).column for metric in _USUAL}
_TRIAL_HEADINGS = (
    *("workload", "arm", "kind", "round", "block", "started_utc", "seconds", "counted", "failure"),
    *_COLUMNS.values(),
    *(f"{direction}_{name}" for direction in DIRECTIONS for name in ("iops", "bytes_per_second", "latency_mean_us")),
)
_SUMMARY_HEADINGS = (
    *("workload", "arm", "metric", "trials", "mean", "min", "max", "range_over_mean", "stdev_over_mean"),
    *("baseline", "change", "change_low", "change_high", "verdict"),
)


class _Figure(NamedTuple):
    # None for the whole workload.
    job: str | None
    metric: Metric


def trials_csv(result: Result, evidence: Evidence) -> str:
    """Returns a row for each trial. A metric that the study judges, and that has no column as a rule, gets one."""
    figures = dict.fromkeys(figure for m in result.measurements for figure in _figures_of(m))
    further = [figure for figure in figures if _heading(figure) not in _TRIAL_HEADINGS]
    # One trial has no capacity, but it has the rate that it was offered.
    headings = ["offered_iops" if figure.metric == "capacity" else _heading(figure) for figure in further]
    return _with_study_columns(result, [*_TRIAL_HEADINGS, *headings], _trial_rows(evidence, further))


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
    for drop in (*result.regressions, *result.suspected):
        # A named job's line is `workload/job`.
        own = columns.get((drop.workload, drop.arm)) or columns.get((drop.workload.rpartition("/")[0], drop.arm), {})
        own["history"] = f"{own.get('history', '')} {drop.message}".strip()
    names = in_order(dict.fromkeys(name for each in columns.values() for name in each))
    text = io.StringIO()
    longer = ([*row, *map(columns.get((str(row[0]), str(row[1])), {}).get, names)] for row in rows)
    write_csv(text, [*headings, *names], longer)
    return text.getvalue()


def _trial_rows(evidence: Evidence, further: list[_Figure]) -> Iterator[list[Cell]]:
    good = evidence.good_ids()
    for block in evidence.blocks:
        unusable = "abandoned" if block.abandoned else None if block.proved else "setting-not-proved"
        for trial in block.trials:
            failure = trial.failure.code if trial.failure else unusable
            if block.counts and not failure and id(trial) not in good:
                failure = "dropped"
            started = (
                f"{datetime.fromtimestamp(trial.started_at, UTC):%Y-%m-%d %H:%M:%S}" if trial.started_at > 0 else ""
            )
            row: list[Cell] = [trial.workload, trial.arm, block.kind, block.round, block.name, started]
            row += [trial.ended_at - trial.started_at, "yes" if id(trial) in good else "no", failure]
            row += (trial.readings[metric].value if metric in trial.readings else None for metric in _COLUMNS)
            for flow in map(trial.flows.get, DIRECTIONS):
                row += (flow.iops, flow.bytes_per_second, flow.latency_mean_us) if flow and flow.seconds else [None] * 3
            row += (_value(trial, figure) for figure in further)
            yield row


def _summary_rows(result: Result, evidence: Evidence) -> Iterator[list[Cell]]:
    comparisons = {(c.workload, c.arm, c.metric): c for c in result.comparisons}
    for m in result.measurements:
        trials = evidence.good.get((m.workload, m.arm), [])
        for figure in _figures_of(m):
            name = _heading(figure)
            values = [value for trial in trials if (value := _value(trial, figure)) is not None]
            count = len(values)
            if figure.metric == "capacity":
                # It is one figure from all the trials, so it has no spread.
                values, count = ([], 0) if figure.job or m.value is None else ([m.value], m.trials)
            if not values and figure != (None, m.metric):
                continue
            c = None if figure.job else comparisons.get((m.workload, m.arm, figure.metric))
            verdict: list[Cell] = [c.baseline, c.change, *(c.interval or (None, None)), c.verdict] if c else [None] * 5
            yield [m.workload, m.arm, name, count, *_spread(values), *verdict]


def _figures_of(measurement: Measurement) -> list[_Figure]:
    """Returns the usual figures and those that are judged: of the workload, and then of each named job."""
    usual: list[Metric] = [*_COLUMNS, "ops"] if measurement.metadata else [*_COLUMNS]
    if measurement.command:
        usual = ["seconds", "figure"] if measurement.figure else ["seconds"]
    figures = [_Figure(None, metric) for metric in (*usual, measurement.metric)]
    for job in measurement.jobs:
        figures += [_Figure(job.name, metric) for metric in (*usual, job.metric)]
    figures += [_Figure(each.job, each.metric) for each in measurement.expectations]
    if measurement.capacity:
        figures.append(_Figure(None, measurement.capacity.metric))
    if measurement.cpu and measurement.cpu.us_per_io:
        figures.append(_Figure(None, "cpu"))
    return sorted(dict.fromkeys(figures), key=lambda figure: figure.job or "")


def _value(trial: TrialSummary, figure: _Figure) -> float | None:
    if figure.metric == "capacity":
        return trial.offered_iops
    part = trial.jobs.get(figure.job) if figure.job else trial
    return part.readings[figure.metric].value if part and figure.metric in part.readings else None


def _heading(figure: _Figure) -> str:
    column = facts_of(figure.metric).column
    return f"job_{figure.job}_{column}" if figure.job else column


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
