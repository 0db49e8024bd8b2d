"""One line of a history, as a chart."""

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median_low

from flipbench.core.text import clipped
from flipbench.results.report.charts.chart import INK, MUTED, Spec, lookup
from flipbench.results.report.charts.drawing import svg_of

_WEEK_MILLISECONDS = 7 * 86_400_000
_TEN_MINUTES_MILLISECONDS = 600_000


def trend_svg(
    title: str,
    unit: str,
    points: list[tuple[str, float]],
    marks: list[tuple[str, str]],
    intervals: Sequence[tuple[str, float, float]] = (),
) -> str:
    """Draws one line of history as SVG.

    Each tuple starts with an ISO time: `points` then have a value, `marks` a label, and `intervals` their two ends.
    """
    times = [_milliseconds(at) for at, _ in (*points, *marks)]
    span = max(times, default=0) - min(times, default=0)
    clock = "" if span > _WEEK_MILLISECONDS else " %H:%M" if span > _TEN_MINUTES_MILLISECONDS else " %H:%M:%S"
    time = {
        "field": "at",
        "type": "temporal",
        "scale": {"type": "utc", "padding": 12},
        "axis": {"title": "UTC", "grid": False, "tickCount": 6, "format": f"%b %d{clock}"},
    }
    height: Spec = {"field": "value", "type": "quantitative", "title": clipped(unit, 40)}
    layers: list[Spec] = [
        {
            "data": {"values": [{"at": _milliseconds(at), "value": value} for at, value in points]},
            "mark": {"type": "line", "color": "#0072B2", "point": {"color": "#0072B2", "size": 36}},
            "encoding": {"x": time, "y": height},
        }
    ]
    if intervals:
        height["scale"] = {"domain": _domain([value for _, value in points], intervals), "nice": True}
        bars = {
            "data": {"values": [{"at": _milliseconds(at), "value": low, "high": high} for at, low, high in intervals]},
            "mark": {"type": "rule", "color": "#0072B2", "opacity": 0.4, "strokeWidth": 3, "clip": True},
            "encoding": {"x": time, "y": height, "y2": {"field": "high"}},
        }
        layers.insert(0, bars)
    if marks:
        marked = {"values": [{"at": _milliseconds(at), "mark": n} for n, (at, _) in enumerate(marks)]}
        label = {"expr": lookup((clipped(label, 40) for _, label in marks), "datum.mark")}
        text = {"type": "text", "text": label, "angle": 270, "align": "left", "dy": -7, "y": 236, "color": INK}
        rule = {"type": "rule", "color": MUTED, "strokeDash": [4, 3]}
        layers += [{"data": marked, "mark": mark, "encoding": {"x": time}} for mark in (rule, text)]
    return svg_of({"title": clipped(title, 90), "width": 720, "height": 240, "padding": 16, "layer": layers})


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
