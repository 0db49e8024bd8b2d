"""A result as GitHub's Markdown, short enough for a pull request's comment."""

import re

from flipbench.core.formats.results import Result
from flipbench.core.text import clipped, printable
from flipbench.results.report import provenance, tables
from flipbench.results.report.breakdowns import breakdowns
from flipbench.results.report.finding_groups import group_findings
from flipbench.results.report.gate import gate_sentence
from flipbench.results.report.limits import limits_in_brief
from flipbench.results.report.notable import notable_comparisons
from flipbench.results.report.notes import notes_of
from flipbench.results.report.said import SaidOnce
from flipbench.results.report.sentences import answer, status_notice
from flipbench.results.report.tables import TextTable

# GitHub takes 65,536 characters in a comment.
_MAX_ROWS = 50
_CELL_COLUMNS = 200
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_MARKUP = re.compile(r"[\\`*\[\]|~$<>&]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions, issue numbers, addresses and emoji after escapes are read. A word joiner hides them.
_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=:)(?=[\w+-]+:)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#=]))(.)")


def render_markdown(result: Result) -> str:
    said = SaidOnce()
    blocks = [f"## {_text(result.name)}"]
    if description := " ".join((result.description or "").split()):
        blocks.append(_text(description))
    if notice := status_notice(result, whole_cause=True):
        blocks.append(f"> **{_text(said.always(notice))}**")
    blocks.append(" ".join(_text(said.always(sentence)) for sentence in answer(result)))
    blocks.append(_text(gate_sentence(result)))
    main = (
        tables.verdicts(result, notable_comparisons(result, _MAX_ROWS))
        if result.comparisons
        else tables.levels(result.measurements)
    )
    if len(result.comparisons) > _MAX_ROWS:
        main = main._replace(note=f"{main.note} The {_MAX_ROWS} most notable of {len(result.comparisons):,}.")
    beside = [*tables.decisions(result), *breakdowns(result)]
    for table in (tables.tiering(result), main, *beside, limits_in_brief(result)):
        blocks += _table(table._replace(note=said.new(table.note)) if table.rows else table)
    if notes := [unsaid for note in notes_of(result) if (unsaid := said.new(note))]:
        blocks += ["### Notes", "\n".join(f"- {_text(note)}" for note in notes)]
    if findings := group_findings(result):
        lines = []
        for group in findings:
            text = " ".join([*said.examples(group, 4), *said.advice(group)])
            lines.append(f"- **{_text(group.code)}** ({group.severity}): {_text(text)}")
        blocks += ["### Findings", "\n".join(lines)]
    facts = [provenance.summary_line(result), f"gate: {result.gate}", f"flipbench study {result.id}"]
    blocks.append(_text(" · ".join(filter(None, facts))))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(table: TextTable) -> list[str]:
    if not table.rows:
        return []
    rows = [[_inline(clipped(cell, _CELL_COLUMNS)) for cell in row] for row in table.rows[:_MAX_ROWS]]
    rule = ["--:" if figures else "---" for figures in table.figures]
    lines = (f"| {' | '.join(cells)} |" for cells in (map(_inline, table.headings), rule, *rows))
    rest = f" The HTML report has {len(table.rows) - len(rows):,} more rows." if len(table.rows) > len(rows) else ""
    return [table.title and f"### {table.title}", "\n".join(lines), _text(table.note + rest)]


def _text(text: str) -> str:
    """Escapes text for the start of a line, where a dash or a number would begin a list."""
    return _BLOCK_START.sub(lambda start: f"{start[1]}\\{start[2]}", _inline(text.strip()))


def _inline(text: str) -> str:
    unlinked = _LINKED.sub("\u2060", printable(text))
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), unlinked)
