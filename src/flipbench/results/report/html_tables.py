"""How a table is laid out in HTML. None scrolls: on a screen too narrow for its columns, each row becomes a card."""

from typing import Literal, NamedTuple

from flipbench.core.text import columns
from flipbench.results.report.tables import TextTable

# The room, in pixels, that a table may need. The style sheet has a rule for each. No screen gives the last.
WIDTH_STEPS = (290, 360, 520, 680, 820, 940, 1056, 9999)
_CHARACTER_PIXELS, _PADDING_PIXELS = 7.4, 14
# Text of up to this many columns stays on one line. Longer text wraps, but to no less than this.
_UNWRAPPED_COLUMNS = 14
_NAME_HEADINGS = ("Workload", "Arm", "Job", "Test", "I/O", "Figure")
_PROSE_HEADINGS = ("Evidence", "Cause", "Against the history", "Note")


class HtmlColumn(NamedTuple):
    heading: str
    # Its place on a card: names come first, then the change and verdict, then each other cell after its heading.
    role: Literal["name", "change", "verdict", "detail"]
    kind: Literal["figure", "short", "long"]
    # Whether flipbench wrote its text, which may then quote commands.
    prose: bool


def html_columns(table: TextTable) -> list[HtmlColumn]:
    """Returns how each of the table's columns is shown."""
    found = []
    for n, heading in enumerate(table.headings):
        role: Literal["name", "change", "verdict", "detail"] = "detail"
        if heading == "Verdict":
            role = "verdict"
        elif heading == "Change":
            role = "change"
        elif heading in _NAME_HEADINGS or (n == 0 and not table.figures[n]):
            role = "name"
        kind: Literal["figure", "short", "long"] = "figure"
        if not table.figures[n]:
            kind = "long" if any(columns(row[n]) > _UNWRAPPED_COLUMNS for row in table.rows) else "short"
        found.append(HtmlColumn(heading, role, kind, heading in _PROSE_HEADINGS))
    return found


def needed_width(table: TextTable) -> int:
    """Returns the first of `WIDTH_STEPS` in which the table's columns can stand side by side."""
    pixels = 0.0
    for n, heading in enumerate(table.headings):
        longest = max(columns(row[n]) for row in table.rows)
        if not table.figures[n]:
            longest = min(longest, _UNWRAPPED_COLUMNS)
        heading_word = min(max(map(columns, heading.split()), default=0), _UNWRAPPED_COLUMNS)
        pixels += max(longest, heading_word) * _CHARACTER_PIXELS + _PADDING_PIXELS
    return next((step for step in WIDTH_STEPS if pixels - _PADDING_PIXELS <= step), WIDTH_STEPS[-1])
