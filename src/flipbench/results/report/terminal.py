"""Writes a document for the terminal: at most 80 columns, and without colour when piped."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from flipbench.core.formats.results import Result
from flipbench.core.text import printable
from flipbench.results.report.document import FindingBlock, Paragraph, Part, ReportDocument
from flipbench.results.report.sections import build_document
from flipbench.results.report.table import TextTable
from flipbench.results.report.terminal_table import table_lines
from flipbench.results.report.wrapping import wrap

_COLUMNS = 80
_LINE_STYLES = {"notice": "red", "context": "dim", "failed": "red"}
_SEVERITY_STYLES = {"error": "bold red", "warning": "yellow", "info": "dim"}


def print_result(result: Result, api: str | None = None, gate_asked: bool = False) -> None:
    print_document(build_document(result, gate_asked=gate_asked, api=api))


def print_document(document: ReportDocument) -> None:
    console = Console(highlight=False, emoji=False, markup=False)
    console.width = min(console.width, _COLUMNS) if console.is_terminal else _COLUMNS
    with console.capture() as captured:
        for line in _document_lines(document, console.width):
            console.print(line, soft_wrap=True)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _document_lines(document: ReportDocument, width: int) -> Iterator[Text]:
    yield from _wrapped(f"{document.name}: {document.status}", width, "bold")
    if document.description:
        yield from _wrapped(document.description, width, "dim")
    follows_a_line = True
    for section in document.sections:
        for place, part in enumerate(section.parts):
            is_line = isinstance(part, Paragraph) and part.kind != "next-step"
            starts_section = place == 0 and section is not document.sections[0]
            if starts_section or not (is_line and follows_a_line):
                yield Text()
            yield from _part_lines(part, width)
            follows_a_line = is_line


def _part_lines(part: Part, width: int) -> Iterable[Text]:
    match part:
        case Paragraph(kind="note"):
            first, *rest = _wrapped(f"note: {part.text}", width - 2)
            return [first, *(Text("  ") + line for line in rest)]
        case Paragraph():
            text = f"{part.label}: {part.text}" if part.label else part.text
            lines = _wrapped(text, width, _LINE_STYLES.get(part.kind, ""))
            lines[0].stylize("bold", 0, len(part.label))
            return lines
        case TextTable():
            title = _wrapped(part.title, width, "bold")
            return [*title, *table_lines(part, width), *_wrapped(part.note, width, "dim")]
        case FindingBlock():
            lines = [Text(printable(f"{part.severity}: {part.code}"), _SEVERITY_STYLES[part.severity])]
            for text in (*part.messages, *part.remedies):
                body = [Text(printable(text))] if part.verbatim else _wrapped(text, width - 2)
                lines += [Text("  ") + line for line in body]
            return lines
    raise TypeError(f"Only the HTML report can show a {type(part).__name__}.")


def _wrapped(text: str, width: int, style: str = "") -> list[Text]:
    """Wraps at spaces. A path or a command that is too long for a line stays whole, so that it can be copied."""
    return [Text(line, style) for line in wrap(printable(text), width, whole_paths=True)] if text else []
