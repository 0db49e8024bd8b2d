"""What a report is made of. `sections.py` builds it once, and the terminal, Markdown and HTML only write it."""

from typing import Literal, NamedTuple

from flipbench.core.formats.findings import Severity
from flipbench.results.report.charts.chart import Chart
from flipbench.results.report.charts.strips import Strips
from flipbench.results.report.table import TextTable


class Paragraph(NamedTuple):
    """Text in backticks is a command or a key."""

    text: str
    kind: Literal["plain", "notice", "answer", "context", "passed", "failed", "next-step", "note"] = "plain"
    # Words that stand out before the text.
    label: str = ""


class FindingBlock(NamedTuple):
    code: str
    severity: Severity
    messages: list[str]
    remedies: list[str]
    # Whether its lines have commands to copy, which a line break would spoil.
    verbatim: bool


class Figure(NamedTuple):
    chart: Chart
    # What a narrow screen shows in the chart's place.
    strips: Strips | None = None


class Listing(NamedTuple):
    """Texts to copy, each under its heading, which may be empty."""

    title: str
    texts: list[tuple[str, str]]
    note: str = ""


Part = Paragraph | TextTable | FindingBlock | Figure | Listing


class ReportSection(NamedTuple):
    id: str
    title: str
    parts: list[Part]


class ReportDocument(NamedTuple):
    name: str
    status: str
    description: str
    # When it ran, its size and its id.
    facts: str
    # The first is the answer, and is written without its title.
    sections: list[ReportSection]
