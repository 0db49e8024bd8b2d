"""A table laid out for a terminal's width, with every figure whole."""

import math
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text

from flipbench.core.text import printable
from flipbench.results.report.table import TextTable
from flipbench.results.report.wrapping import wrap

_GAP = "  "
# Names in a narrower column than this are broken too often to read.
_MIN_TEXT_COLUMNS = 12
# A column that may be left out is, before names are made narrower than this.
_READABLE_TEXT_COLUMNS = 20
_VERDICT_STYLES = {
    **dict.fromkeys(("worse", "invalid", "missed"), "bold red"),
    **dict.fromkeys(("better", "met"), "bold blue"),
    "undecided": "yellow",
}


def plain_lines(table: TextTable, width: float = math.inf) -> list[str]:
    """Returns the table's lines without colour. With no `width`, each row is one line."""
    return [line.plain.rstrip() for line in table_lines(table, width)]


def table_lines(table: TextTable, width: float) -> list[Text]:
    """Returns the table's lines. Where its columns cannot stand side by side, each row is a short paragraph."""
    table = table._replace(
        columns=[column._replace(heading=printable(column.heading)) for column in table.columns],
        rows=[[printable(cell) for cell in row] for row in table.rows],
    )
    narrowed = _without_what_does_not_fit(table, width)
    widths = _widths(narrowed, width, _MIN_TEXT_COLUMNS)
    if widths is None:
        headings = [column.heading for column in table.columns]
        return [line for row in table.rows for line in _paragraph(headings, row, int(width))]
    columns = narrowed.columns
    figures = [column.is_figure for column in columns]
    lines = _side_by_side([column.heading for column in columns], ["bold"] * len(columns), figures, widths)
    for row in narrowed.rows:
        styles = [
            _VERDICT_STYLES.get(cell.rstrip("*"), "") if column.kind == "verdict" else ""
            for cell, column in zip(row, columns, strict=True)
        ]
        lines += _side_by_side(row, styles, figures, widths)
    return lines


def _without_what_does_not_fit(table: TextTable, width: float) -> TextTable:
    first = max(column.drop_order for column in table.columns)
    if not first or _widths(table, width, _READABLE_TEXT_COLUMNS):
        return table
    return _without_what_does_not_fit(table.without(lambda column: column.drop_order == first), width)


def _widths(table: TextTable, width: float, narrowest: int) -> list[int] | None:
    """Returns each column's width, narrowing the widest text until all fit. None if they cannot."""
    headings = [column.heading for column in table.columns]
    widths = [max(map(cell_len, cells)) for cells in zip(headings, *table.rows, strict=True)]
    texts = [n for n, column in enumerate(table.columns) if column.kind in ("name", "arm", "text", "prose")]
    for n in texts:
        widths[n] = int(min(widths[n], width))
    while sum(widths) + len(_GAP) * (len(widths) - 1) > width:
        widest = max(texts, key=lambda n: widths[n], default=None)
        if widest is None or widths[widest] <= narrowest:
            return None
        widths[widest] -= 1
    return widths


def _side_by_side(cells: list[str], styles: list[str], figures: list[bool], widths: list[int]) -> list[Text]:
    lines = []
    for parts in zip_longest(*map(wrap, cells, widths), fillvalue=""):
        texts = []
        for part, style, is_figure, width in zip(parts, styles, figures, widths, strict=True):
            padding = " " * (width - cell_len(part))
            texts.append(Text.assemble(padding, (part, style)) if is_figure else Text.assemble((part, style), padding))
        lines.append(Text(_GAP).join(texts))
    return lines


def _paragraph(headings: list[str], row: list[str], width: int) -> list[Text]:
    """Returns the row's first cell, and under it each other cell after its heading."""
    lines = [Text(line, "bold") for line in wrap(row[0], width)]
    room, rest = width - len(_GAP), [""]
    for heading, cell in zip(headings[1:], row[1:], strict=True):
        if not cell:
            continue
        pair = f"{heading}: {cell}"
        if rest[-1] and cell_len(rest[-1] + _GAP + pair) <= room:
            rest[-1] += _GAP + pair
        else:
            rest += wrap(pair, room)
    return [*lines, *(Text(_GAP + line) for line in rest if line)]
