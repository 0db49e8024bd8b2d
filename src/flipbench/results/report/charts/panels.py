"""Small charts side by side, each on its own scale, with one legend. Most of the report's charts are these."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from flipbench.core.text import clipped
from flipbench.results.report.charts.chart import Spec, label_pixels, lookup, series_encoding

# By the number of columns, so that every chart is about as wide as the page.
_WIDTHS = {1: 880, 2: 409, 3: 252}


class ChartPoint(NamedTuple):
    x: float
    # None breaks a line.
    y: float | None
    # Which colour it has. None is the ink's own.
    series: int | None
    # Which line it is on, where a series has several.
    line: int = 0
    faint: bool = False


class ShadedSpan(NamedTuple):
    start: float
    end: float
    series: int


class Panel(NamedTuple):
    subject: str
    unit: str
    points: list[ChartPoint]


class Across(NamedTuple):
    """The x axis. With `labels`, x is an index among them."""

    title: str | None
    labels: Sequence[str] = ()


def panels_spec(
    panels: Sequence[Panel],
    series: Sequence[str],
    across: Across,
    marks: Literal["points", "lines", "both"],
    *,
    columns: int | None = None,
    scale: Literal["zero", "log", "free", "percent"] = "zero",
    spans: Sequence[ShadedSpan] = (),
) -> Spec:
    columns = min(columns or (2 if len(panels) == 4 else 3), len(panels))
    rows: list[Spec] = [
        {"panel": n, "x": round(p.x, 4), "y": p.y, "series": p.series, "line": p.line, "faint": p.faint}
        for n, panel in enumerate(panels)
        for p in panel.points
    ]
    crowded = max(len(panel.points) for panel in panels) > _WIDTHS[columns] / 3
    x = _x(across, [*(row["x"] for row in rows), *(edge for span in spans for edge in span[:2])], columns)
    encoding = {"x": x, "y": _y(scale)}
    layers = []
    if spans:
        rows += (
            {"panel": n, "x": s.start, "end": s.end, "series": s.series} for n in range(len(panels)) for s in spans
        )
        shading = {"x": x, "x2": {"field": "end"}} | series_encoding(series)
        only_spans = [{"filter": "isValid(datum.end)"}]
        layers.append({"transform": only_spans, "mark": {"type": "rect", "opacity": 0.3}, "encoding": shading})
        line = {"type": "line", "color": "#1f2933", "strokeWidth": 1.5, "point": {"color": "#1f2933", "size": 6}}
        line["point"] = not crowded and line["point"]
        layers.append({"transform": [{"filter": "!isValid(datum.end)"}], "mark": line, "encoding": encoding})
    elif marks != "points":
        line = {"type": "line", "strokeWidth": 1.75 if marks == "both" else 1.2, "opacity": 0.85}
        colours = series_encoding(series, dashes=marks == "lines")
        layers.append({"mark": line, "encoding": encoding | colours | {"detail": {"field": "line"}}})
    if marks != "lines":
        faint = {"opacity": {"condition": {"test": "datum.faint", "value": 0.25}, "value": 0.9}}
        point = {"type": "point", "filled": True, "size": 12 if crowded else 48}
        layers.append({"mark": point, "encoding": encoding | faint | series_encoding(series, shapes=True)})
    _keep_legends_to(sorted({row["series"] for row in rows if row["series"] is not None}), layers)
    room = _WIDTHS[columns] // 7
    titles = (f"{clipped(panel.subject, room + 3 - len(panel.unit))} ({panel.unit})" for panel in panels)
    return {
        "data": {"values": rows},
        "facet": {"field": "panel", "type": "ordinal", "header": {"title": None, "labelExpr": lookup(titles)}},
        "columns": columns,
        # Spaced by their plots alone, so that panels line up however wide their figures are.
        "bounds": "flush",
        "spacing": {"row": 80 if across.title else 62, "column": 62},
        "spec": {"width": _WIDTHS[columns], "height": 190 if len(panels) == 1 else 120, "layer": layers},
        "resolve": {"scale": {"y": "independent"}, "axis": {"x": "independent"}},
    }


def _keep_legends_to(drawn: list[int], layers: list[Spec]) -> None:
    """Takes out of each legend the series that have no mark, such as an arm that never ran."""
    for layer in layers:
        for channel in layer["encoding"].values():
            if channel.get("legend"):
                channel["legend"]["values"] = drawn


def _x(across: Across, values: list[float], columns: int) -> Spec:
    axis: Spec = {"title": across.title, "grid": False, "tickCount": 12 // columns, "labelFlush": False}
    low, high = min(values), max(values)
    if across.labels:
        fitting = _WIDTHS[columns] // (label_pixels(across.labels) + 8)
        ticks = [*range(0, len(across.labels), -(-len(across.labels) // fitting))]
        axis |= {"values": ticks, "tickCount": len(ticks), "labelExpr": lookup(across.labels)}
        low, high = 0, len(across.labels) - 1
    else:
        axis["format"] = ",~f"
    spare = (high - low) * 0.012 * columns or 1
    scale = {"domain": [low - spare, high + spare], "nice": False, "zero": False}
    return {"field": "x", "type": "quantitative", "scale": scale, "axis": axis}


def _y(scale: str) -> Spec:
    axis: Spec = {"title": None, "tickCount": 4, "format": ",~f", "minExtent": 50, "labelFlush": 4}
    scales: Spec = {"zero": {}, "free": {"zero": False, "padding": 10}, "log": {"type": "log"}}
    scales["percent"] = {"domain": [0, 100]}
    if scale == "log":
        ticks = [step * 10.0**power for power in range(-3, 9) for step in (1, 3)]
        axis |= {"values": ticks, "tickCount": 8}
    return {"field": "y", "type": "quantitative", "scale": scales[scale], "axis": axis}
