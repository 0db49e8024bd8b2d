"""Latency against load, for each `capacity` workload: every arm's trials, the bound, and where they cross it."""

from flipbench.core.formats.capacity import Capacity
from flipbench.core.formats.results import Result
from flipbench.core.text import clipped
from flipbench.results.report.capacity import bound_text
from flipbench.results.report.charts.chart import INK, Chart, Spec, series_encoding, unit_for
from flipbench.results.report.wording import METRIC_NAMES, NAME_COLUMNS

_MAX_CHARTS = 8
# How far the x axis may go, as a multiple of the fastest trial.
_MAX_REACH = 1.25


def capacity_charts(result: Result) -> list[Chart]:
    """Returns a chart for each of the first few `capacity` workloads."""
    arms = [arm.name for arm in result.arms]
    by_workload: dict[str, dict[int, Capacity]] = {}
    for m in result.measurements:
        if m.capacity and m.capacity.curve:
            by_workload.setdefault(m.workload, {})[arms.index(m.arm)] = m.capacity
    charts = []
    for number, (workload, capacities) in enumerate([*by_workload.items()][:_MAX_CHARTS], 1):
        bound = bound_text(next(iter(capacities.values())))
        caption = "Each point is a trial; faint ones only searched."
        caption += " An upright line marks each capacity, and a band its interval."
        if bound:
            caption += f" The dashed line is the bound, a {bound}."
        title = f"Latency against load: {clipped(workload, NAME_COLUMNS)}"
        charts.append(Chart(f"capacity-{number}", title, caption, _spec(capacities, arms)))
    return charts


def _spec(capacities: dict[int, Capacity], arms: list[str]) -> Spec:
    """Returns one workload's chart. `capacities` is by the arm's place in `arms`."""
    first = next(iter(capacities.values()))
    quickest_us = min(point.latency_us for capacity in capacities.values() for point in capacity.curve)
    unit = unit_for(first.metric, first.bound_us or quickest_us)
    trials = [
        {"x": point.iops, "y": point.latency_us / unit.size, "series": arm, "faint": not point.counted}
        for arm, capacity in capacities.items()
        for point in capacity.curve
    ]
    crossings = [{"x": each.iops, "series": arm} for arm, each in capacities.items() if each.iops]
    # A wide interval is cut off here, so that it leaves room for the curve.
    widest_iops = _MAX_REACH * max(point.iops for capacity in capacities.values() for point in capacity.curve)
    intervals = [
        {"x": each.interval[0], "end": min(each.interval[1], widest_iops), "series": arm}
        for arm, each in capacities.items()
        if each.interval
    ]
    x = {"field": "x", "type": "quantitative", "axis": {"title": "IOPS reached", "grid": False, "tickCount": 8}}
    y = {
        "field": "y",
        "type": "quantitative",
        "scale": {"type": "log", "nice": False, "padding": 12},
        "axis": {
            "title": f"{METRIC_NAMES[first.metric]}, {unit.name}",
            "format": ",~f",
            "values": [step * 10.0**power for power in range(-3, 9) for step in (1, 2, 5)],
        },
    }
    colours = series_encoding(arms)
    faint = {"opacity": {"condition": {"test": "datum.faint", "value": 0.4}, "value": 0.9}}
    layers = [
        _layer(intervals, {"type": "rect", "opacity": 0.15}, {"x": x, "x2": {"field": "end"}} | colours),
        _layer(crossings, {"type": "rule", "strokeWidth": 1.5}, {"x": x} | colours),
        _layer([t for t in trials if t["faint"]], {"type": "line", "opacity": 0.4}, {"x": x, "y": y} | colours),
        _layer(
            trials,
            {"type": "point", "filled": True, "size": 48},
            {"x": x, "y": y} | faint | series_encoding(arms, shapes=True),
        ),
    ]
    if first.bound_us:
        rule = {"type": "rule", "color": INK, "strokeDash": [6, 4]}
        layers.append(_layer([{"y": first.bound_us / unit.size}], rule, {"y": y}))
    return {"width": 860, "height": 280, "layer": [layer for layer in layers if layer["data"]["values"]]}


def _layer(rows: list[Spec], mark: Spec, encoding: Spec) -> Spec:
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}
