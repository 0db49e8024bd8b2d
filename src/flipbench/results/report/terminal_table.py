"""A table laid out for a terminal's width, with every figure whole."""

from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text

from flipbench.core.text import printable
from flipbench.results.report.tables import TextTable
from flipbench.results.report.wrapping import wrap

_GAP = "  "
# Names in a narrower column than this are broken too often to read.
_MIN_TEXT_COLUMNS = 12


def table_lines(table: TextTable, width: int, verdict_styles: dict[str, str]) -> list[Text]:
    """Returns the table's lines. Where its columns cannot stand side by side, each row is a short paragraph."""
    headings = [printable(heading) for heading in table.headings]
    rows = [[printable(cell) for cell in row] for row in table.rows]
    widths = _widths(table, [headings, *rows], width)
    lines = [] if widths is None else _side_by_side(headings, ["bold"] * len(headings), table.figures, widths)
    for row in rows:
        styles = [""] * len(row)
        if "Verdict" in headings:
            verdict = headings.index("Verdict")
            styles[verdict] = verdict_styles.get(row[verdict].rstrip("*"), "")
        if widths is None:
            lines += _paragraph(headings, row, width)
        else:
            lines += _side_by_side(row, styles, table.figures, widths)
    return lines


def _widths(table: TextTable, rows: list[list[str]], width: int) -> list[int] | None:
    """Returns each column's width, narrowing the widest text until all fit. None if they cannot."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    texts = [n for n, heading in enumerate(table.headings) if not table.figures[n] and heading != "Verdict"]
    for n in texts:
        widths[n] = min(widths[n], width)
    while sum(widths) + len(_GAP) * (len(widths) - 1) > width:
        widest = max(texts, key=lambda n: widths[n], default=None)
        if widest is None or widths[widest] <= _MIN_TEXT_COLUMNS:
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
