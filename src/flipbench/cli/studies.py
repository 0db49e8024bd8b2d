"""Studies and schedules, for the terminal."""

import time
from collections.abc import Iterable, Iterator, Sequence

import click
from rich.cells import cell_len

from flipbench.api.models import StudyStatus, StudySummary
from flipbench.cli.following import progress_of
from flipbench.cli.progress import time_left
from flipbench.core.formats.results import Comparison
from flipbench.core.formats.schedules import Schedule
from flipbench.core.text import printable


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))


def list_lines(studies: list[StudySummary]) -> list[str]:
    if not studies:
        return ["No studies."]
    rows = [(study.id, study.status, study.gate or "", study.name, study.series) for study in studies]
    # A study whose record cannot be read has no bundle, and its cause says what to do.
    unreadable = [study.cause or "" for study in studies if not study.bundle]
    return [*_columns([("ID", "STATUS", "GATE", "NAME", "SERIES"), *rows]), *unreadable]


def status_lines(study: StudyStatus) -> Iterator[str]:
    yield f"{study.name} ({study.id}): {study.status}" + (f", gate {study.gate}" if study.gate else "")
    yield from (study.description or "").splitlines()
    by = f" by {study.submitted_by}" if study.submitted_by else ""
    yield f"Submitted {study.created_at}{by}, in the series {study.series}."
    yield from (study.cause or "").splitlines()
    if not study.finished:
        left = time_left(progress_of(study), time.time())
        parts = (study.progress.activity, f"{study.progress.trials_done} trials done", left)
        yield ", ".join(part for part in parts if part) + (", asked to stop" if study.cancel_requested else "")
    if comparisons := [c for c in study.comparisons if c.rounds or c.verdict == "invalid"]:
        yield "Verdicts:" if study.finished else "Verdicts so far, which may still change:"
        yield from (f"  {line}" for line in _columns([_comparison_row(c) for c in comparisons]))
    if study.comparisons_left_out:
        yield f"  The result has {study.comparisons_left_out} more."
    yield f"Bundle: {study.bundle}"
    if study.execution_url:
        yield f"Execution: {study.execution_url}"
    if study.execution_url and study.status == "failed":
        yield f"For a bug report: flipbench support {study.id}"


def schedule_list_lines(schedules: list[Schedule]) -> list[str]:
    rows = [
        (s.name, s.expression, s.time_zone, f"{s.runs[0].scheduled_at} {s.runs[0].outcome}" if s.runs else "none")
        for s in schedules
    ]
    return _columns([("NAME", "WHEN", "TIME ZONE", "LAST RUN"), *rows]) if rows else ["No schedules."]


def schedule_lines(schedule: Schedule) -> list[str]:
    runs = [(run.scheduled_at, run.outcome, run.study or run.reason or "") for run in schedule.runs]
    title = f"{schedule.name} runs {schedule.study_name} at {schedule.expression}, {schedule.time_zone}."
    return [title, *_columns(runs)]


def _comparison_row(c: Comparison) -> tuple[str, ...]:
    return (
        c.workload,
        f"{c.arm} against {c.baseline}",
        c.verdict + (" (provisional)" if c.provisional else ""),
        "" if c.change is None else f"{c.change:+.1%} {c.metric}",
        "({:+.1%} to {:+.1%})".format(*c.interval) if c.interval else "",
        "1 round" if c.rounds == 1 else f"{c.rounds} rounds",
        ", ".join(finding.code for finding in c.findings),
    )


def _columns(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ((cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows)
    return ["  ".join(row).rstrip() for row in padded]
