"""A history in words, for the terminal and for the titles of its charts."""

from collections.abc import Iterator
from statistics import median

from flipbench.core.formats.metrics import format_metric
from flipbench.results.history.lines import History, Line, Point
from flipbench.results.report.wording import some

_BARS = "▁▂▃▄▅▆▇█"
# A line's bars span at least this share of its level, so that noise does not look like a trend.
_MIN_SPAN = 0.2
_MAX_NAMED_CHANGES = 3


def titled_lines(history: History) -> Iterator[tuple[str, Line]]:
    """Yields each line after its title, which says how the workload has changed since, if it has."""
    titles: set[str] = set()
    for line in history.lines:
        against = "" if line.baseline is None else f" against {line.baseline}"
        title = f"{line.workload}, {line.arm}{against}: {line.metric}"
        if line.changed:
            yield f"{title} (before the workload changed: {some(line.changed, _MAX_NAMED_CHANGES)})", line
        elif title in titles:
            yield f"{title} (before the workload changed)", line
        else:
            yield title, line
        titles.add(title)


def value_text(line: Line, value: float) -> str:
    return format_metric(line.metric, value) if line.baseline is None else f"{value:+.1%}"


def point_labels(point: Point) -> list[str]:
    """Returns all that is said of a point: whether it regressed or is suspected, and then its marks."""
    if point.regressed:
        return ["regressed", *point.marks]
    if point.suspected:
        return ["suspected", *point.marks]
    return point.marks


def history_text(history: History) -> Iterator[str]:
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
        yield from (f"  {point.at[:10]}  {mark}" for point in line.points for mark in point.marks)


def _bars(line: Line) -> str:
    values = [point.value for point in line.points]
    if line.baseline is not None:
        values = [1 + change for change in values]
    low, high = min(values), max(values)
    span = max(high - low, _MIN_SPAN * median(values))
    shares = (0.5 + (value - (low + high) / 2) / span for value in values)
    return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)
