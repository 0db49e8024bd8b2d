"""How a table is laid out in HTML. None scrolls: on a screen too narrow for its columns, each row becomes a card."""

from typing import Literal, NamedTuple

from flipbench.core.text import columns
from flipbench.results.report.table import ColumnKind, TextTable

# The room, in pixels, that a table may need. The style sheet has a rule for each. No screen gives the last.
WIDTH_STEPS = (290, 360, 520, 680, 820, 940, 1056, 9999)
_CHARACTER_PIXELS, _PADDING_PIXELS = 7.4, 14
# Text of up to this many columns stays on one line. Longer text wraps, but to no less than this.
_UNWRAPPED_COLUMNS = 14
# A cell's place on a card: names come first, then the change and verdict, then each other cell after its heading.
_Role = Literal["name", "change", "verdict", "detail"]
_ROLES: dict[ColumnKind, _Role] = {"name": "name", "arm": "name", "change": "change", "verdict": "verdict"}


class HtmlColumn(NamedTuple):
    heading: str
    role: _Role
    kind: Literal["figure", "short", "long"]
    # Whether flipbench wrote its text, which may then quote commands.
    prose: bool


def html_columns(table: TextTable) -> list[HtmlColumn]:
    """Returns how each of the table's columns is shown."""
    found = []
    for n, column in enumerate(table.columns):
        kind: Literal["figure", "short", "long"] = "figure"
        if not column.is_figure:
            kind = "long" if any(columns(row[n]) > _UNWRAPPED_COLUMNS for row in table.rows) else "short"
        found.append(HtmlColumn(column.heading, _ROLES.get(column.kind, "detail"), kind, column.kind == "prose"))
    return found


def needed_width(table: TextTable) -> int:
    """Returns the first of `WIDTH_STEPS` in which the table's columns can stand side by side."""
    pixels = 0.0
    for n, column in enumerate(table.columns):
        longest = max(columns(row[n]) for row in table.rows)
        if not column.is_figure:
            longest = min(longest, _UNWRAPPED_COLUMNS)
        heading_word = min(max(map(columns, column.heading.split()), default=0), _UNWRAPPED_COLUMNS)
        pixels += max(longest, heading_word) * _CHARACTER_PIXELS + _PADDING_PIXELS
    return next((step for step in WIDTH_STEPS if pixels - _PADDING_PIXELS <= step), WIDTH_STEPS[-1])
