"""A result, for the terminal: at most 80 columns, and without colour when piped."""

import shlex

from rich.console import Console
from rich.text import Text

from flipbench.core.formats.results import Comparison, Result
from flipbench.core.text import printable
from flipbench.results.report import tables, wording
from flipbench.results.report.breakdowns import breakdowns
from flipbench.results.report.finding_groups import ALWAYS_IN_FULL, group_findings
from flipbench.results.report.gate import gate_sentence
from flipbench.results.report.limits import limits_in_brief
from flipbench.results.report.notable import notable_comparisons
from flipbench.results.report.notes import notes_of
from flipbench.results.report.said import SaidOnce
from flipbench.results.report.sentences import answer, resume_command, status_notice
from flipbench.results.report.tables import TextTable
from flipbench.results.report.terminal_table import table_lines
from flipbench.results.report.wrapping import wrap

_COLUMNS = 80
_MAX_ROWS = 60
_STYLES = {
    **dict.fromkeys(("worse", "invalid", "missed", "error"), "bold red"),
    **dict.fromkeys(("better", "met"), "bold blue"),
    **dict.fromkeys(("undecided", "warning"), "yellow"),
}


def print_result(result: Result, api: str | None = None) -> None:
    """Prints a result. `api` is the address of the service that has the study, for the commands that it suggests."""
    console = Console(highlight=False, emoji=False, markup=False)
    console.width = min(console.width, _COLUMNS) if console.is_terminal else _COLUMNS
    with console.capture() as captured:
        _print(console, result, api)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _print(console: Console, result: Result, api: str | None) -> None:
    said = SaidOnce()
    _say(console, f"{result.name}: {result.status}, gate {result.gate}", "bold")
    if notice := status_notice(result, whole_cause=True):
        _say(console, said.always(notice), "red")
    for sentence in answer(result):
        if api:
            command = resume_command(result)
            sentence = sentence.replace(command, f"{command} --api {shlex.quote(api)}")
        _say(console, said.always(sentence))
    _say(console, gate_sentence(result))
    _print_table(console, tables.tiering(result))
    if result.comparisons:
        _print_verdicts(console, result)
    elif not tables.diskmark(result).rows:
        _print_table(console, tables.levels(result.measurements))
    for table in (*tables.decisions(result), *breakdowns(result)):
        _print_table(console, table)
    _print_table(console, limits_in_brief(result))
    for note in filter(None, map(said.new, notes_of(result))):
        console.print()
        _say(console, f"note: {note}")
    for finding in group_findings(result):
        console.print()
        _say(console, f"{finding.severity}: {finding.code}", _STYLES.get(finding.severity, "dim"))
        for line in (*said.examples(finding, 4), *said.advice(finding)):
            if finding.code in ALWAYS_IN_FULL:
                # These hold commands to copy, which a line break would spoil.
                console.print(Text(f"  {printable(line)}"), soft_wrap=True)
            else:
                _say(console, line, indent="  ")
    if result.cost:
        console.print()
        _say(console, f"This study cost about {wording.dollars(result.cost.usd)}.")
    console.print()


def _print_verdicts(console: Console, result: Result) -> None:
    shown = notable_comparisons(result, _MAX_ROWS)
    table = tables.verdicts(result, shown, with_levels=False).without("Note")
    verdict = table.headings.index("Verdict")
    notes = [table.note]
    for row, comparison in zip(table.rows, shown, strict=True):
        if wording.may_be_within_margin(comparison, result.margin):
            row[verdict] += "*"
        if comparison.rounds_to_decide:
            row[table.headings.index("Rounds")] += f"/~{comparison.rounds_to_decide}"
    if any(row[verdict].endswith("*") for row in table.rows):
        notes.append("* may still be within the margin.")
    if any(comparison.rounds_to_decide for comparison in shown):
        notes.append("/~N: about N rounds would decide it.")
    if len(shown) < len(result.comparisons):
        notes.append(f"The largest {len(shown)} of {len(result.comparisons):,}; the report has them all.")
    if "Arm" in table.headings:
        # There is no room for both, and the metric is the workload's own choice.
        table, notes = table.without("Metric"), [*notes, _judged_on(shown)]
    _print_table(console, table._replace(title="", note=" ".join(notes)))


def _judged_on(comparisons: list[Comparison]) -> str:
    """Returns a sentence that gives each workload's metric, and names the workloads of all but the commonest."""
    workloads: dict[str, dict[str, None]] = {}
    for comparison in comparisons:
        workloads.setdefault(wording.METRIC_NAMES[comparison.metric], {})[wording.quoted(comparison.workload)] = None
    usual, *others = sorted(workloads, key=lambda metric: -len(workloads[metric]))
    exceptions = [f"{', '.join(workloads[metric])} on {metric}" for metric in others]
    return "; ".join([f"Judged on {usual}", *exceptions]) + "."


def _print_table(console: Console, table: TextTable) -> None:
    if not table.rows:
        return
    console.print()
    if table.title:
        _say(console, table.title, "bold")
    rows = table.rows[:_MAX_ROWS]
    for line in table_lines(table._replace(rows=rows), console.width, _STYLES):
        console.print(line, soft_wrap=True)
    rest = len(table.rows) - len(rows)
    if note := " ".join(filter(None, [table.note, f"The report has {rest:,} more rows." if rest else ""])):
        _say(console, note, "dim")


def _say(console: Console, text: str, style: str = "", indent: str = "") -> None:
    """Wraps at spaces. A path too long for a line stays whole, so that it can be copied."""
    for line in wrap(printable(text), console.width - len(indent), whole_paths=True):
        console.print(Text(indent + line, style), soft_wrap=True)
