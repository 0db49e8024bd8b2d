"""Studies and schedules, for the terminal."""

import time
from collections.abc import Iterable, Iterator

import click

from flipbench.api.models import StudyStatus, StudySummary
from flipbench.cli.following import progress_of
from flipbench.cli.progress import time_left
from flipbench.core.formats.results import Result
from flipbench.core.formats.schedules import Schedule
from flipbench.core.text import printable
from flipbench.results.report.document import Paragraph, Part, ReportDocument, ReportSection
from flipbench.results.report.sections import build_document
from flipbench.results.report.table import Column, table
from flipbench.results.report.terminal_table import plain_lines
from flipbench.results.report.verdict_table import verdict_table
from flipbench.results.report.wording import counted


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))


def list_lines(studies: list[StudySummary], gate_asked: bool) -> list[str]:
    if not studies:
        return ["No studies."]
    rows = [
        (s.id, s.status, s.gate or "" if gate_asked or s.has_expectations else "", s.name, s.series) for s in studies
    ]
    # A study whose record cannot be read has no bundle, and its cause says what to do.
    unreadable = [study.cause or "" for study in studies if not study.bundle]
    return [*listing(("ID", "STATUS", "GATE", "NAME", "SERIES"), rows), *unreadable]


def status_document(study: StudyStatus, result: Result | None, api: str | None) -> ReportDocument:
    """Returns a study's result if it has one, or else its progress and its verdicts so far; and then where it is."""
    sections = build_document(result, api=api).sections if result else [ReportSection("answer", "", [*_so_far(study)])]
    by = f" by {study.submitted_by}" if study.submitted_by else ""
    facts = [f"Submitted {study.created_at}{by}, in the series {study.series}.", f"Bundle: {study.bundle}"]
    if study.execution_url:
        facts.append(f"Execution: {study.execution_url}")
    if study.execution_url and study.status == "failed":
        facts.append(f"For a bug report: `flipbench support {study.id}`")
    sections.append(ReportSection("where", "", [Paragraph(text) for text in facts]))
    description = " ".join((study.description or "").split())
    return ReportDocument(f"{study.name} ({study.id})", study.status, description, "", sections)


def _so_far(study: StudyStatus) -> Iterator[Part]:
    yield from (Paragraph(text, "notice") for text in (study.cause or "").splitlines() if text)
    if not study.finished:
        left = time_left(progress_of(study), time.time())
        parts = (study.progress.activity, f"{counted(study.progress.trials_done, 'trial')} done", left)
        yield Paragraph(
            ", ".join(part for part in parts if part) + (", asked to stop" if study.cancel_requested else "")
        )
    if comparisons := [c for c in study.comparisons if c.rounds or c.verdict == "invalid"]:
        verdicts = verdict_table(comparisons, None)
        yield verdicts if study.finished else verdicts._replace(title="Verdicts so far, which may still change")
    if study.comparisons_left_out:
        yield Paragraph(f"The result has {study.comparisons_left_out} more.")


def schedule_list_lines(schedules: list[Schedule]) -> list[str]:
    rows = [
        (s.name, s.expression, s.time_zone, f"{s.runs[0].scheduled_at} {s.runs[0].outcome}" if s.runs else "none")
        for s in schedules
    ]
    return listing(("NAME", "WHEN", "TIME ZONE", "LAST RUN"), rows) if rows else ["No schedules."]


def schedule_lines(schedule: Schedule) -> list[str]:
    runs = [(run.scheduled_at, run.outcome, run.study or run.reason or "") for run in schedule.runs]
    title = f"{schedule.name} runs {schedule.study_name} at {schedule.expression}, {schedule.time_zone}."
    return [title, *listing(("WHEN", "OUTCOME", "STUDY"), runs)] if runs else [title]


def listing(headings: Iterable[str], rows: Iterable[tuple[str, ...]]) -> list[str]:
    """Returns a table with one line for each row, however long, so that it can be searched with grep."""
    return plain_lines(table("", [Column(heading) for heading in headings], rows))
