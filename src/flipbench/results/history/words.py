"""A history in words, for the terminal and for the titles of its charts."""

from collections.abc import Iterator
from datetime import datetime
from statistics import median
from typing import NamedTuple

from flipbench.core.formats.metrics import facts_of, format_metric
from flipbench.core.formats.results import Regression
from flipbench.results.history.levels import MIN_WINDOW
from flipbench.results.history.lines import History, Line
from flipbench.results.history.standing import SeriesSummary, State
from flipbench.results.report.wording import given_arm, quoted, signed, some

_BARS = "▁▂▃▄▅▆▇█"
# A line's bars span at least this share of its level, so that noise does not look like a trend.
_MIN_SPAN = 0.2
_MAX_NAMED_CHANGES = 3
# The gravest first.
STATE_WORDS: dict[State | None, str] = {
    "damaged": "Damaged",
    "failed": "Failed",
    "regressed": "Regressed",
    "figures-missing": "Figures missing",
    "suspected": "Suspected",
    "declined": "Declined",
    "too-little-history": "Too little history",
    "steady": "No regression",
    # From a service of another release.
    None: "Not known",
}


class Remark(NamedTuple):
    text: str
    # The study to look at.
    study: str | None = None


def remarks(summary: SeriesSummary) -> Iterator[Remark]:
    """Yields what explains a series' state, the gravest first."""
    if summary.failed_study:
        date = (summary.failed_at or "")[:10]
        yield Remark(f"The study of {date} failed, so the figures are older than that.", summary.failed_study)
    if drop := summary.drop:
        arms = given_arm(" with '{}'", drop.arm)
        if drop.baseline:
            arms = f" with {quoted(drop.arm)} against {quoted(drop.baseline)}"
        said = f"The {facts_of(drop.metric).name} of {quoted(drop.workload)}{arms} is {drop_text(drop)}."
        yield Remark(said, drop.since)
    if summary.missing:
        workloads = some([quoted(name) for name in summary.missing], _MAX_NAMED_CHANGES)
        yield Remark(f"The latest study that completed has no sound figure for {workloads}.", summary.last_study)
    if summary.state == "too-little-history":
        yield Remark(f"A line is judged once it has {MIN_WINDOW} earlier studies that were measured alike.")


def drop_text(drop: Regression) -> str:
    """Returns how far a line is from its usual level, and since when. A result from before 0.2.0 has only the first."""
    level, since = "earlier" if drop.long_term else "usual", f", since {drop.since_at[:10]}" if drop.since_at else ""
    if drop.value is None or drop.usual is None:
        return f"{signed(drop.change)} from its usual level"
    if drop.baseline is not None:
        return f"{signed(drop.value)} in place of its {level} {signed(drop.usual)}{since}"
    return f"{signed(drop.change)} from its {level} {format_metric(drop.metric, drop.usual, drop.figure)}{since}"


def day(iso_time: str) -> str:
    at = datetime.fromisoformat(iso_time)
    return f"{at.day} {at:%b %Y}"


def by_urgency(line: Line) -> tuple[bool, bool]:
    """Sorts the lines that have regressed first, and then those that may have."""
    return not line.points[-1].regressed, not line.points[-1].suspected


def titled_lines(history: History) -> Iterator[tuple[str, Line]]:
    """Yields each line after its title, which says how the workload has changed since, if it has."""
    titles: set[str] = set()
    for line in history.lines:
        arms = given_arm(", {}", line.arm) if line.baseline is None else f", {line.arm} against {line.baseline}"
        title = f"{line.workload}{arms}: {line.metric}"
        if line.changed:
            yield f"{title} (before the workload changed: {some(line.changed, _MAX_NAMED_CHANGES)})", line
        elif title in titles:
            yield f"{title} (before the workload changed)", line
        else:
            yield title, line
        titles.add(title)


def value_text(line: Line, value: float) -> str:
    return format_metric(line.metric, value, line.figure) if line.baseline is None else f"{value:+.1%}"


def history_text(history: History) -> Iterator[str]:
    if summary := history.summary:
        yield f"{history.series}: {STATE_WORDS.get(summary.state, summary.state)}"
        for text, study in remarks(summary):
            yield f"  {text}" + (f" See study {study}." if study else "")
    for title, line in titled_lines(history):
        last = line.points[-1]
        yield title
        usual = value_text(line, median(point.value for point in line.points))
        figures = f"{value_text(line, last.value)} on {last.at[:10]}; median of {len(line.points)}: {usual}"
        if last.regressed:
            figures += "; REGRESSED"
        elif last.suspected:
            figures += "; suspected"
        yield f"  {_bars(line)}  {figures}"
        if line.drop:
            yield f"  {drop_text(line.drop)}"
        yield from (f"  {point.at[:10]}  {mark}" for point in line.points for mark in point.marks)


def _bars(line: Line) -> str:
    values = [point.value for point in line.points]
    if line.baseline is not None:
        values = [1 + change for change in values]
    low, high = min(values), max(values)
    span = max(high - low, _MIN_SPAN * median(values))
    shares = (0.5 + (value - (low + high) / 2) / span for value in values)
    return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)
