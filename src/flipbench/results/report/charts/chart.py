"""What every chart shares: its look, and how names get into it.

A chart's data holds only numbers. Names stand in a list that labels are looked up in, so they keep the
study's order, stay distinct when cut short, and are never read as fields or expressions.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from flipbench.core import units
from flipbench.core.formats.metrics import Metric, OutputFigure, facts_of, symbol_of
from flipbench.core.text import clipped, columns

# Vega-Lite's own JSON, which only the chart library reads.
Spec = dict[str, Any]
INK, MUTED, RULE = "#1f2933", "#5f6b76", "#e4e7eb"
# Okabe and Ito's colours, after a grey for the first arm. Seven colours by five shapes tell 16 arms apart.
_COLOURS = ("#4d5761", "#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down")
_DASHES = ([1, 0], [6, 3], [2, 2])
# The library carries Liberation Sans, so it lays out alike without system fonts. Arial has the same widths.
FONT = "Liberation Sans, Arial, Helvetica, Noto Sans, Noto Sans CJK JP, sans-serif"
CONFIG: Spec = {
    "font": FONT,
    "aria": False,
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelLimit": 0,
        "titleColor": MUTED,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": RULE,
        "domainColor": "#9aa5b1",
        "tickColor": "#9aa5b1",
    },
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6},
    "legend": {"orient": "top", "labelFontSize": 12, "labelColor": INK, "labelLimit": 0, "symbolOpacity": 1},
    "header": {"labelFontSize": 12, "labelFontWeight": "bold", "labelColor": INK, "labelAnchor": "start"},
    "title": {"anchor": "start", "fontSize": 15, "color": INK, "subtitleColor": MUTED, "offset": 14},
}


class Chart(NamedTuple):
    # Its file's stem among the assets.
    name: str
    title: str
    caption: str
    spec: Spec


class Unit(NamedTuple):
    name: str
    size: float


def unit_for(metric: Metric, largest: float, figure: OutputFigure | None = None) -> Unit:
    if facts_of(metric).unit == "bytes_per_second":
        unit = byte_unit(largest)
        return Unit(f"{unit.name}/s", unit.size)
    if facts_of(metric).unit == "microseconds" and largest >= 2000:
        return Unit("ms", 1000)
    return Unit(symbol_of(metric, figure), 1)


def byte_unit(largest: float) -> Unit:
    steps = (Unit("GiB", units.GIB), Unit("MiB", units.MIB))
    return next((unit for unit in steps if largest >= 4 * unit.size), Unit("KiB", units.KIB))


def time_unit(longest_seconds: float) -> Unit:
    steps = (Unit("Hours", 3600), Unit("Minutes", 60))
    return next((unit for unit in steps if longest_seconds >= 4 * unit.size), Unit("Seconds", 1))


def lookup(labels: Iterable[str], index: str = "datum.value") -> str:
    """Returns the Vega expression that turns a number into its label."""
    return f"{json.dumps([*labels])}[{index}]"


def label_pixels(labels: Iterable[str]) -> int:
    """Returns a width that fits the labels in any font. In Lambda, the library has no font to measure Japanese with."""
    return max((7 * columns(label) for label in labels), default=0)


def series_encoding(names: Sequence[str], shapes: bool = False, dashes: bool = False) -> Spec:
    """Returns the colours, and shapes or dashes, for the field `series`, with one legend."""
    count = range(len(names))
    labels = [clipped(name, 28) for name in names]
    legend = {
        "title": None,
        "labelExpr": lookup(labels),
        "columns": max(1, min(8, 110 // (max(map(columns, labels)) + 6))),
        "columnPadding": 16 + label_pixels(label for label in labels if not label.isascii()) // 2,
    }
    ranges: Spec = {"color": [_COLOURS[n % len(_COLOURS)] for n in count]}
    if shapes:
        ranges["shape"] = [_SHAPES[n % len(_SHAPES)] for n in count]
    if dashes and len(names) > len(_COLOURS):
        ranges["strokeDash"] = [_DASHES[n // len(_COLOURS) % len(_DASHES)] for n in count]
    return {
        channel: {
            "field": "series",
            "type": "nominal",
            "scale": {"domain": [*count], "range": values},
            "legend": legend if len(names) > 1 else None,
        }
        for channel, values in ranges.items()
    }
