"""A plan, for the terminal."""

import shutil
import textwrap
from collections.abc import Callable, Iterator

from flipbench.core import units
from flipbench.core.text import printable
from flipbench.results.outlook import Outlook, Span

_LABEL_WIDTH = 11


def print_outlook(outlook: Outlook) -> None:
    width = min(max(shutil.get_terminal_size((120, 24)).columns, 40), 120)
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=" " * _LABEL_WIDTH, break_long_words=False, break_on_hyphens=False
    )
    print(printable(outlook.name))
    for label, text in _rows(outlook):
        wrapper.initial_indent = label.ljust(_LABEL_WIDTH)
        print(wrapper.fill(printable(text)))


def _rows(outlook: Outlook) -> Iterator[tuple[str, str]]:
    yield "Arms:", ", ".join(arm.name for arm in outlook.arms)
    yield "Workloads:", ", ".join(workload.name for workload in outlook.workloads)
    if outlook.jobs:
        yield "Jobs:", "; ".join(f"{', '.join(names)} in {workload}" for workload, names in outlook.jobs.items())
    yield "Trials:", f"{_between(outlook.trials, _count)}, in {_between(outlook.rounds, _count)} rounds"
    duration = _between(outlook.seconds, units.format_duration)
    if outlook.preparing_seconds.max >= 1:
        duration += f", and {_between(outlook.preparing_seconds, units.format_duration)} to write the files"
    yield "Time:", duration
    yield "Space:", units.format_bytes(outlook.space_bytes)
    if outlook.prices:
        yield "Cost:", f"{_between(outlook.cost_usd, _usd)} USD"
        amounts = [_between(line.usd, _usd) for line in outlook.cost_lines]
        for amount, line in zip(amounts, outlook.cost_lines, strict=True):
            yield "", f"  {amount:<{max(map(len, amounts))}}  {line.item}"
        yield "", outlook.prices
    for finding in outlook.findings:
        yield "Warning:", f"{finding.message} {finding.remedy} ({finding.code})"
    for notice in outlook.notices:
        yield "Note:", notice


def _between(span: Span, shown: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys((shown(span.min), shown(span.max))))


def _count(count: float) -> str:
    return f"{count:,}"


def _usd(usd: float) -> str:
    return f"{usd:,.2f}"
