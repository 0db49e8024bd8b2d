"""One line of a history, as a chart."""

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median_low
from typing import NamedTuple

from flipbench.core.text import clipped
from flipbench.results.report.charts.chart import INK, MUTED, Spec
from flipbench.results.report.charts.drawing import svg_of

_WEEK_MILLISECONDS = 7 * 86_400_000
_TEN_MINUTES_MILLISECONDS = 600_000
_WIDTH = 620
# Marks that are closer than this share one number.
_NUMBER_PIXELS = 26
_BLUE, _ORANGE = "#0072B2", "#D55E00"


class TrendPoint(NamedTuple):
    # An ISO time.
    at: str
    value: float
    interval: tuple[float, float] | None = None
    marked: bool = False
    regressed: bool = False
    suspected: bool = False


def mark_numbers(points: Sequence[TrendPoint]) -> list[int | None]:
    """Returns the number that stands over each marked point. Points too close for a number each share one."""
    times = [_milliseconds(point.at) for point in points]
    least_gap = (max(times) - min(times)) * _NUMBER_PIXELS / _WIDTH
    numbers: list[int | None] = []
    number, numbered_at = 0, None
    for point, at in zip(points, times, strict=True):
        if point.marked and (numbered_at is None or at - numbered_at > least_gap):
            number, numbered_at = number + 1, at
        numbers.append(number if point.marked else None)
    return numbers


def trend_svg(unit: str, points: Sequence[TrendPoint]) -> str:
    """Draws one line of history, oldest point first, as SVG.

    A mark is a dashed line with its number above the plot, so that no text crosses the data.
    """
    times = [_milliseconds(point.at) for point in points]
    span = max(times) - min(times)
    clock = "" if span > _WEEK_MILLISECONDS else " %H:%M" if span > _TEN_MINUTES_MILLISECONDS else " %H:%M:%S"
    time = {
        "field": "at",
        "type": "temporal",
        "scale": {"type": "utc", "padding": 12},
        "axis": {
            "title": "UTC",
            "grid": False,
            "tickCount": 6,
            "format": f"%b %d{clock}",
            # On a phone the page enlarges the text, which needs this room.
            "labelSeparation": 60,
            "labelOverlap": "greedy",
            "labelPadding": 12,
            "titlePadding": 18,
        },
    }
    axis = {"title": clipped(unit, 40), "tickCount": 5, "titlePadding": 34}
    height: Spec = {"field": "value", "type": "quantitative", "axis": axis}
    layers = _mark_layers(points, time)
    if intervals := [(point.at, *point.interval) for point in points if point.interval]:
        height["scale"] = {"domain": _domain([point.value for point in points], intervals), "nice": True}
        bars = {
            "data": {"values": [{"at": _milliseconds(at), "value": low, "high": high} for at, low, high in intervals]},
            "mark": {"type": "rule", "color": _BLUE, "opacity": 0.4, "strokeWidth": 3, "clip": True},
            "encoding": {"x": time, "y": height, "y2": {"field": "high"}},
        }
        layers.append(bars)
    triangle = {"type": "point", "shape": "triangle-down", "stroke": _ORANGE, "size": 130, "opacity": 1}
    for mark, shown in (
        ({"type": "line", "color": _BLUE, "point": {"color": _BLUE, "size": 36}}, points),
        (triangle | {"fill": "white"}, [point for point in points if point.suspected and not point.regressed]),
        (triangle | {"fill": _ORANGE}, [point for point in points if point.regressed]),
    ):
        if shown:
            values = [{"at": _milliseconds(point.at), "value": point.value} for point in shown]
            layers.append({"data": {"values": values}, "mark": mark, "encoding": {"x": time, "y": height}})
    return svg_of({"width": _WIDTH, "height": 240, "padding": 16, "layer": layers})


def _mark_layers(points: Sequence[TrendPoint], time: Spec) -> list[Spec]:
    """Returns a dashed line at each marked point, and each number over the first line that has it."""
    marks = [
        {"at": _milliseconds(point.at), "number": number}
        for point, number in zip(points, mark_numbers(points), strict=True)
        if number
    ]
    if not marks:
        return []
    firsts = {mark["number"]: mark for mark in reversed(marks)}
    rule = {"type": "rule", "color": MUTED, "strokeDash": [4, 3]}
    text = {"type": "text", "y": -10, "baseline": "bottom", "color": INK, "fontWeight": "bold"}
    return [
        {"data": {"values": marks}, "mark": rule, "encoding": {"x": time}},
        {"data": {"values": [*firsts.values()]}, "mark": text, "encoding": {"x": time, "text": {"field": "number"}}},
    ]


def _domain(values: list[float], intervals: Sequence[tuple[str, float, float]]) -> list[float]:
    """Returns the range of the value axis.

    One interval of few rounds can be many times its value. It is cut at the edge, or it would flatten the line.
    """
    reach = max(max(map(abs, values)), 2 * median_low(high - low for _, low, high in intervals))
    lowest, highest = min(low for _, low, _ in intervals), max(high for *_, high in intervals)
    return [min(0, *values, max(lowest, min(values) - reach)), max(0, *values, min(highest, max(values) + reach))]


def _milliseconds(iso_time: str) -> float:
    at = datetime.fromisoformat(iso_time)
    return (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp() * 1000
