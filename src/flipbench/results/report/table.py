"""A table of plain text with typed columns. A writer lays it out by the columns' kinds, and never by their headings."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

# `name` and `arm` say what a row is about. `word` is never broken. `prose` is flipbench's own, and may quote commands.
ColumnKind = Literal["name", "arm", "word", "text", "prose", "figure", "change", "verdict"]


class Column(NamedTuple):
    heading: str
    kind: ColumnKind = "text"
    # Where there is too little room, the columns with the highest number are left out first. Those with 0 stay.
    drop_order: int = 0

    @property
    def is_figure(self) -> bool:
        """Whether its cells are set to the right, and never wrapped."""
        return self.kind in ("figure", "change")


class TextTable(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[list[str]]
    note: str = ""
    # With more rows than this, it is folded on a page.
    max_open_rows: int = 48

    def without(self, unwanted: Callable[[Column], bool]) -> "TextTable":
        return self._keeping([n for n, column in enumerate(self.columns) if not unwanted(column)])

    def _keeping(self, kept: list[int]) -> "TextTable":
        return self._replace(
            columns=[self.columns[n] for n in kept], rows=[[row[n] for n in kept] for row in self.rows]
        )


def table(title: str, columns: Sequence[Column], rows: Iterable[Sequence[str]], note: str = "") -> TextTable:
    """Builds a table, leaving out empty columns."""
    whole = TextTable(title, [*columns], [[*row] for row in rows], note)
    return whole._keeping([n for n in range(len(columns)) if any(row[n] for row in whole.rows)])


def figure_columns(*headings: str) -> list[Column]:
    return [Column(heading, "figure") for heading in headings]


WORKLOAD = Column("Workload", "name")
ARM = Column("Arm", "arm")
CHANGE = Column("Change", "change")
INTERVAL = Column("Interval", "figure")
VERDICT = Column("Verdict", "verdict")
