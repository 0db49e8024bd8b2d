"""A plan, for the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator

from flipbench.core import units
from flipbench.core.text import printable
from flipbench.results.outlook import Outlook, Span
from flipbench.results.report.provenance import shared_storage

_LABEL_WIDTH = 11


def print_outlook(outlook: Outlook, first_rows: Iterable[tuple[str, str]] = ()) -> None:
    print("\n".join([printable(outlook.name), *row_lines([*first_rows, *_rows(outlook)])]))


def row_lines(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Yields each label with its text beside it, wrapped to the terminal."""
    width = min(max(shutil.get_terminal_size((120, 24)).columns, 40), 120)
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=" " * _LABEL_WIDTH, break_long_words=False, break_on_hyphens=False
    )
    for label, text in rows:
        wrapper.initial_indent = label.ljust(_LABEL_WIDTH)
        yield wrapper.fill(printable(text))


def time_words(outlook: Outlook) -> tuple[str, str]:
    """Returns the likely time, and the words on the longest. An older service gives only the least and the most."""
    likely = outlook.likely_seconds or outlook.seconds.min + outlook.preparing_seconds.min
    usual, most = map(units.format_duration, (likely, outlook.seconds.max + outlook.preparing_seconds.max))
    return usual, "" if usual == most else f"at most {most}"


def cost_words(outlook: Outlook) -> tuple[str, str]:
    """Returns the likely cost, and the words on the highest."""
    likely, limit = outlook.likely_cost_usd or outlook.cost_usd.min, outlook.cost_limit_usd
    if limit is None or outlook.cost_usd.max <= limit:
        return f"{likely:,.2f} USD", f"at most {outlook.cost_usd.max:,.2f} USD"
    if likely > limit:
        return f"{likely:,.2f} USD", f"so it will likely be stopped at stop.max_cost_usd, {limit:,.2f} USD"
    return f"{likely:,.2f} USD", f"it is stopped if it reaches stop.max_cost_usd, {limit:,.2f} USD"


def about(words: tuple[str, str]) -> str:
    return "about " + "; ".join(filter(None, words))


def _rows(outlook: Outlook) -> Iterator[tuple[str, str]]:
    yield "Time:", about(time_words(outlook))
    if outlook.prices:
        yield "Cost:", about(cost_words(outlook))
        for line in outlook.cost_lines:
            likely = line.usd.min if line.likely_usd is None else line.likely_usd
            yield "", f"{likely:>7,.2f}  {line.item} (up to {line.usd.max:,.2f})"
        yield "", outlook.prices
    if len(outlook.arms) > 1:
        yield "Arms:", ", ".join(arm.name for arm in outlook.arms)
    targets = "; ".join(dict.fromkeys(arm.target for arm in outlook.arms))
    yield "Storage:", ". ".join(filter(None, [targets, shared_storage(outlook.arms)]))
    yield "Workloads:", ", ".join(workload.name for workload in outlook.workloads)
    if outlook.jobs:
        yield "Jobs:", "; ".join(f"{', '.join(names)} in {workload}" for workload, names in outlook.jobs.items())
    varies = outlook.likely_rounds and outlook.rounds.min < outlook.rounds.max
    likely_rounds = f"; likely about {outlook.likely_rounds:,} rounds" if varies else ""
    rounds = "1 round" if outlook.rounds.min == outlook.rounds.max == 1 else f"{_between(outlook.rounds)} rounds"
    yield "Trials:", f"{_between(outlook.trials)}, in {rounds}{likely_rounds}"
    yield "Space:", units.format_bytes(outlook.space_bytes)
    for finding in outlook.findings:
        yield "Warning:", f"{finding.message} {finding.remedy} ({finding.code})"
    for notice in outlook.notices:
        yield "Note:", notice


def _between(span: Span) -> str:
    return " to ".join(dict.fromkeys(f"{count:,}" for count in (span.min, span.max)))
