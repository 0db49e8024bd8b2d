"""Builds a result's document: the one list of its sections, and of what each has.

To add a line to the first screen, add it in `_first_lines`; to add a table or a section, in `_sections`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.results.report import breakdowns, limits, provenance, tables, wording
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.gallery import Gallery
from flipbench.results.report.charts.strips import change_strips
from flipbench.results.report.document import (
    Figure,
    FindingBlock,
    Listing,
    Paragraph,
    Part,
    ReportDocument,
    ReportSection,
)
from flipbench.results.report.finding_groups import ALWAYS_IN_FULL, FindingGroup, group_findings
from flipbench.results.report.gate import gate_sentence, has_expectations
from flipbench.results.report.next_step import next_step
from flipbench.results.report.notable import notable_comparisons
from flipbench.results.report.notes import notes_of
from flipbench.results.report.said import SaidOnce
from flipbench.results.report.sentences import answer, status_notice
from flipbench.results.report.sources import Sources
from flipbench.results.report.table import TextTable
from flipbench.results.report.verdict_table import pairing, verdicts

# Without details, the document must fit GitHub's 65,536 characters for a comment.
MAX_ROWS = 50
_MAX_CASES_OF_A_FINDING = 4
_KEY = (
    "A verdict is `same` if the whole interval is within the margin, `better` or `worse` if it otherwise excludes "
    "zero, and else `undecided`. It is `invalid` if the sides did not do the same work, or a setting was not proved."
)
_PROMISE = " In at most 5% of studies is any verdict's interval wrong, provided that no trial slows the next."
_HOW_TO_REPEAT = "Save the study as `study.json`, then run `flipbench run study.json`."


class Details(NamedTuple):
    """What the full report has besides the result."""

    evidence: Evidence
    sources: Sources
    charts: Gallery
    notices: list[str]


class _Draft(NamedTuple):
    id: str
    title: str
    parts: Sequence[Part | FindingGroup]


def build_document(
    result: Result, details: Details | None = None, *, gate_asked: bool = False, api: str | None = None
) -> ReportDocument:
    """Returns the full report or, without `details`, the brief one.

    `api` is the address of the service that has the study, for the commands that it suggests.
    """
    findings, said = group_findings(result), SaidOnce()
    first_lines = [*_first_lines(result, findings, gate_asked, api)]
    sections = []
    for draft in _sections(result, first_lines, findings, details):
        fitted = (
            _fitted(part, result, details is None) if isinstance(part, TextTable) else part for part in draft.parts
        )
        if parts := [unsaid for part in fitted if (unsaid := _said_once(part, said))]:
            sections.append(ReportSection(draft.id, draft.title, parts))
    description = " ".join((result.description or "").split())
    return ReportDocument(result.name, result.status, description, provenance.summary_line(result), sections)


def _first_lines(
    result: Result, findings: list[FindingGroup], gate_asked: bool, api: str | None
) -> Iterator[Paragraph | FindingGroup]:
    if notice := status_notice(result, whole_cause=True):
        yield Paragraph(notice, "notice")
    yield from (group for group in findings if group.code == "not-restored")
    yield from (Paragraph(sentence, "answer") for sentence in answer(result))
    yield Paragraph(provenance.what_was_measured(result), "context")
    if gate_asked or has_expectations(result):
        yield Paragraph(gate_sentence(result), "passed" if result.gate == "pass" else "failed")
    if step := next_step(result, findings, api):
        yield step


def _sections(
    result: Result, first_lines: list[Paragraph | FindingGroup], findings: list[FindingGroup], details: Details | None
) -> Iterator[_Draft]:
    notes = notes_of(result)
    levels = tables.levels([] if result.comparisons else result.measurements)
    decisions = [*tables.decisions(result), *breakdowns.breakdowns(result)]
    if details:
        notes = [*details.notices, *notes]
        shown = [*map(Figure, details.charts.tiers), *_change_figures(result, details.charts.changes)]
        shown_and_decided: list[Part] = [*shown, *decisions, levels]
    else:
        main = [_notable_verdicts(result)] if tables.diskmark(result).rows else [_notable_verdicts(result), levels]
        shown_and_decided = [*main, *decisions, limits.limits_in_brief(result)]
    if result.cost:
        notes.append(f"This study cost about {wording.dollars(result.cost.usd)}.")
    yield _Draft("answer", "Answer", [*first_lines, tables.tiering(result), *shown_and_decided])
    yield _Draft("findings", "Findings", [group for group in findings if group.code != "not-restored"])
    yield _Draft("notes", "Notes", [Paragraph(note, "note") for note in notes])
    if details is None:
        return
    evidence, charts = details.evidence, details.charts
    figures = [tables.other_changes(result), tables.figures(result), tables.prices(result)]
    figures += breakdowns.further_figures(result, evidence)
    yield _Draft("figures", "Figures", [*_all_verdicts(result, evidence), *map(Figure, charts.figures), *figures])
    yield _Draft("trials", "Trials", [*map(Figure, charts.trials)])
    yield _Draft(
        "limits", "Limits", [*map(Figure, charts.server), limits.limits(result), limits.server_figures(result)]
    )
    proofs = [provenance.proofs(evidence), provenance.abandoned(evidence)]
    environment = [provenance.environment(result), tables.cost(result)]
    yield _Draft("evidence", "Evidence", [provenance.arms(result), *proofs, *environment])
    yield _Draft("repeat", "To repeat it", [*_to_repeat(result, details.sources)])


def _notable_verdicts(result: Result) -> TextTable:
    found = verdicts(result, notable_comparisons(result, MAX_ROWS))
    if len(result.comparisons) <= MAX_ROWS:
        return found
    return found._replace(note=f"{found.note} The {MAX_ROWS} most notable of {len(result.comparisons):,}.")


def _all_verdicts(result: Result, evidence: Evidence) -> list[Part]:
    if not result.comparisons:
        return []
    return [verdicts(result, result.comparisons), Paragraph(_KEY + (_PROMISE if evidence.plan else ""), "context")]


def _change_figures(result: Result, charts: list[Chart]) -> Iterator[Figure]:
    for chart in charts:
        caption = f"{pairing(result.comparisons, result.margin)} {chart.caption}"
        yield Figure(chart._replace(caption=caption), change_strips(result) if chart is charts[-1] else None)


def _to_repeat(result: Result, sources: Sources) -> Iterator[Part]:
    if not sources.study:
        return
    yield Paragraph(_HOW_TO_REPEAT + ("" if result.seed is None else f" This run's seed was {result.seed}."))
    yield Listing("The study", [("", sources.study)])
    if sources.jobs:
        jobs = [
            (job.workload + (f", with {', '.join(job.arms)}" if len(result.arms) > 1 else ""), job.text)
            for job in sources.jobs
        ]
        rest = f"The bundle has {sources.jobs_left_out:,} more, under blocks/." if sources.jobs_left_out else ""
        yield Listing("The fio jobs", jobs, rest)


def _fitted(table: TextTable, result: Result, brief: bool) -> TextTable:
    """Returns a table without the name of a study's only arm, and without the rows that a brief document lacks."""
    if len(result.arms) == 1:
        table = table.without(lambda column: column.kind == "arm")
    if brief and len(table.rows) > MAX_ROWS:
        rest = f"The HTML report has {len(table.rows) - MAX_ROWS:,} more rows."
        table = table._replace(rows=table.rows[:MAX_ROWS], note=f"{table.note} {rest}")
    return table


def _said_once(part: Part | FindingGroup, said: SaidOnce) -> Part | None:
    """Returns a part without the sentences that came before it, or None if that leaves it empty."""
    match part:
        case Paragraph():
            text = said.always(part.text) if part.kind in ("notice", "answer") else said.new(part.text)
            return part._replace(text=text) if text else None
        case TextTable():
            return part._replace(note=said.new(part.note)) if part.rows else None
        case Figure():
            return part._replace(chart=part.chart._replace(caption=said.new(part.chart.caption)))
        case FindingGroup():
            messages, remedies = [*said.examples(part, _MAX_CASES_OF_A_FINDING)], [*said.advice(part)]
            return FindingBlock(part.code, part.severity, messages, remedies, part.code in ALWAYS_IN_FULL)
    return part
