"""A history as one self-contained page of trend charts."""

from jinja2 import Environment, PackageLoader

from flipbench.core import units
from flipbench.core.formats.metrics import base_of
from flipbench.results.history.lines import History, Line
from flipbench.results.history.trend import trend_svg
from flipbench.results.history.words import point_labels, titled_lines, value_text

MAX_CHARTS = 100
_SCALES = {"ops": ("ops/s", 1), "iops": ("IOPS", 1), "capacity": ("IOPS", 1), "bandwidth": ("MiB/s", units.KIB**-2)}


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
        charts=[(line, _chart(title, line)) for title, line in lines],
        left_out=len(history.lines) - len(lines),
        value_text=value_text,
    )


def _urgency(line: Line) -> tuple[bool, bool]:
    return not line.points[-1].regressed, not line.points[-1].suspected


def _chart(title: str, line: Line) -> str:
    unit, scale = (
        (f"change in {line.metric}, %", 100) if line.baseline else _SCALES.get(base_of(line.metric), ("µs", 1))
    )
    marks = [(point.at, "; ".join(labels)) for point in line.points if (labels := point_labels(point))]
    intervals = [(p.at, p.interval[0] * scale, p.interval[1] * scale) for p in line.points if p.interval]
    return trend_svg(title, unit, [(point.at, point.value * scale) for point in line.points], marks, intervals)
