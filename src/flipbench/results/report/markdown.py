"""Writes a document as GitHub's Markdown."""

import re
from itertools import groupby

from flipbench.core.formats.results import Result
from flipbench.core.text import clipped, printable
from flipbench.results.report.document import FindingBlock, Paragraph, Part, ReportDocument
from flipbench.results.report.sections import build_document
from flipbench.results.report.table import TextTable

_CELL_COLUMNS = 200
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_MARKUP = re.compile(r"[\\`*\[\]|~$<>&]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions, issue numbers, addresses and emoji after escapes are read. A word joiner hides them.
_LINKED = re.compile(r"(?<=[@#])(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)|(?<=:)(?=[\w+-]+:)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#=]))(.)")


def render_markdown(result: Result) -> str:
    return _document(build_document(result))


def _document(document: ReportDocument) -> str:
    blocks = [f"## {_text(document.name)}", _text(document.description)]
    for section in document.sections:
        if section is not document.sections[0]:
            blocks.append(f"### {section.title}")
        for is_item, parts in groupby(section.parts, _is_list_item):
            blocks.append(("\n" if is_item else "\n\n").join(map(_part, parts)))
    return "\n\n".join(filter(None, [*blocks, _text(f"flipbench · {document.facts}")])) + "\n"


def _is_list_item(part: Part) -> bool:
    return isinstance(part, FindingBlock) or (isinstance(part, Paragraph) and part.kind == "note")


def _part(part: Part) -> str:
    match part:
        case Paragraph(kind="notice"):
            return f"> **{_text(part.text)}**"
        case Paragraph(kind="note"):
            return f"- {_text(part.text)}"
        case Paragraph():
            return f"**{_text(part.label)}:** {_text(part.text)}" if part.label else _text(part.text)
        case FindingBlock():
            return f"- **{_text(part.code)}** ({part.severity}): {_text(' '.join([*part.messages, *part.remedies]))}"
        case TextTable():
            return _table(part)
    raise TypeError(f"Only the HTML report can show a {type(part).__name__}.")


def _table(table: TextTable) -> str:
    headings = [_inline(column.heading) for column in table.columns]
    rule = ["--:" if column.is_figure else "---" for column in table.columns]
    rows = [[_inline(clipped(cell, _CELL_COLUMNS)) for cell in row] for row in table.rows]
    lines = "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))
    return "\n\n".join(filter(None, [table.title and f"### {table.title}", lines, _text(table.note)]))


def _text(text: str) -> str:
    """Escapes text for the start of a line, where a dash or a number would begin a list."""
    return _BLOCK_START.sub(lambda start: f"{start[1]}\\{start[2]}", _inline(text.strip()))


def _inline(text: str) -> str:
    unlinked = _LINKED.sub("\u2060", printable(text))
    return _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), unlinked)
