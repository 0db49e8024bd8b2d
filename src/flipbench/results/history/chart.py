"""A history as one self-contained page of trend charts."""

from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from flipbench.core import units
from flipbench.core.formats.metrics import facts_of, symbol_of
from flipbench.results.history.lines import History, Line, Point
from flipbench.results.history.trend import TrendPoint, mark_numbers, trend_svg
from flipbench.results.history.words import titled_lines, value_text

MAX_CHARTS = 100


class _Trend(NamedTuple):
    title: str
    line: Line
    svg: str
    # Each point that has marks, after its number in the chart.
    marked: list[tuple[int, Point]]


def render_charts(history: History) -> str:
    """Draws the lines of a history as charts.

    Lines that have regressed come first, so they are never among those left out.
    """
    lines = sorted(titled_lines(history), key=lambda titled: _urgency(titled[1]))[:MAX_CHARTS]
    template = Environment(loader=PackageLoader("flipbench.results.history"), autoescape=True).get_template(
        "history.html"
    )
    return template.render(
        series=history.series,
        charts=[_chart(title, line) for title, line in lines],
        points=[point for _, line in lines for point in line.points],
        left_out=len(history.lines) - len(lines),
        value_text=value_text,
    )


def _urgency(line: Line) -> tuple[bool, bool]:
    return not line.points[-1].regressed, not line.points[-1].suspected


def _chart(title: str, line: Line) -> _Trend:
    unit, scale = symbol_of(line.metric), 1.0
    if line.baseline:
        unit, scale = f"change in {line.metric}, %", 100
    elif facts_of(line.metric).unit == "bytes_per_second":
        unit, scale = "MiB/s", 1 / units.MIB
    points = [
        TrendPoint(
            at=point.at,
            value=point.value * scale,
            interval=(point.interval[0] * scale, point.interval[1] * scale) if point.interval else None,
            marked=bool(point.marks),
            regressed=point.regressed,
            suspected=point.suspected,
        )
        for point in line.points
    ]
    marked = [(number, point) for number, point in zip(mark_numbers(points), line.points, strict=True) if number]
    return _Trend(title, line, trend_svg(unit, points), marked)
