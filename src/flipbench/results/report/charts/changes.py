"""Every change with its interval, against the margin; and the changes in the other metrics beside it."""

import json
import math
from collections.abc import Sequence

from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Comparison, Result
from flipbench.core.text import clipped, columns
from flipbench.results.report import wording
from flipbench.results.report.charts.chart import INK, MUTED, Chart, Spec, label_pixels, lookup
from flipbench.results.report.notable import notable_comparisons

# More rows than this would push the findings off the second screen.
MAX_ROWS = 32
# A longer name takes two lines.
_NAME_COLUMNS = 44
_COLOURS = {"worse": "#D55E00", "better": "#0072B2", "same": "#009E73", "undecided": "#7b8794", "invalid": "#7b8794"}
_SHAPES = {"worse": "triangle-down", "better": "triangle-up", "same": "circle", "undecided": "diamond"}
_LOG_TICKS = (0.001, 0.01, 0.1, 0.25, 0.5, 1, 2, 4, 11, 31, 101, 1001, 10001)
_SIDE_BY_SIDE: tuple[Metric, ...] = ("iops", "bandwidth", "latency")


def change_charts(result: Result) -> list[Chart]:
    found = [c for c in result.comparisons if c.change is not None]
    if not found:
        return []
    caption = "The band is the margin."
    if any(c.interval for c in found):
        caption = "Lines are intervals, and the band is the margin."
    named = named_comparisons(result)
    if len(named) == len(result.comparisons):
        return [Chart("changes", "Change against the baseline", caption, _rows(result, named))]
    return [
        Chart("changes", f"All {len(found):,} changes, in order of size", caption, _ranked(result, found)),
        Chart("largest-changes", f"The {len(named)} most notable changes", caption, _rows(result, named)),
    ]


def named_comparisons(result: Result) -> list[Comparison]:
    """Returns the comparisons that have a row of their own in the chart of changes."""
    if len(result.comparisons) <= MAX_ROWS:
        return result.comparisons
    return notable_comparisons(result, MAX_ROWS // 2)


def case_names(result: Result, comparison: Comparison) -> list[str]:
    """Returns what tells a comparison from the study's others: its workload, its arm, or both."""
    several_arms = any(c.arm != comparison.arm for c in result.comparisons)
    names = []
    if not several_arms or any(c.workload != comparison.workload for c in result.comparisons):
        names.append(comparison.workload)
    if any(c.baseline != comparison.baseline for c in result.comparisons):
        names.append(f"{comparison.arm} vs {comparison.baseline}")
    elif several_arms:
        names.append(comparison.arm)
    return names


def side_by_side(result: Result) -> list[Chart]:
    """Charts the changes in IOPS, throughput and latency side by side. One or two comparisons are left to the table."""
    shown = [c for c in notable_comparisons(result, MAX_ROWS) if "iops" in c.changes]
    if len(shown) < 3:
        return []
    rows = [
        {"row": n, "panel": panel, "change": c.changes[metric], "own": metric == c.metric}
        for n, c in enumerate(shown)
        for panel, metric in enumerate(_SIDE_BY_SIDE)
        if metric in c.changes
    ]
    y = _names(result, shown)
    texts = {"expr": lookup((wording.signed(float(row["change"])) for row in rows), "datum.text")}
    x = {"field": "change", "type": "quantitative", "axis": None}
    shade = {"condition": {"test": "datum.own", "value": "#3e4c59"}, "value": "#b8c2cc"}
    # A figure stands right of zero even where its bar points left, so that it never meets the names.
    label = {"type": "text", "align": "left", "dx": 4, "fontSize": 11, "color": INK, "text": texts}
    titles = ("IOPS", "Throughput", "Mean latency (lower is better)")
    spec = {
        "data": {"values": [row | {"text": n, "end": max(row["change"], 0)} for n, row in enumerate(rows)]},
        "facet": {"column": {"field": "panel", "header": {"title": None, "labelExpr": lookup(titles)}}},
        "spacing": 20,
        "spec": {
            "width": (800 - y["axis"]["minExtent"]) // 3,
            "height": {"step": 32 if "labelOffset" in y["axis"] else 20},
            "encoding": {"y": y},
            "layer": [
                {"mark": {"type": "bar", "size": 12}, "encoding": {"x": x, "color": shade}},
                {"mark": label, "encoding": {"x": x | {"field": "end"}}},
            ],
        },
        "resolve": {"scale": {"x": "independent"}},
    }
    caption = "Each column has its own scale."
    if any(row["own"] for row in rows):
        caption = f"A dark bar is the metric that the verdict is about; the others are for information. {caption}"
    if len(result.comparisons) > MAX_ROWS:
        caption += f" The {len(shown)} most notable are drawn."
    return [Chart("side-by-side", "Change in IOPS, throughput and latency", caption, spec)]


def _rows(result: Result, shown: Sequence[Comparison]) -> Spec:
    change, values = change_axis(result, shown)
    y = _names(result, shown)
    width = 740 - y["axis"]["minExtent"]

    def text(labels: list[str], offset: int, **style: object) -> Spec:
        return {"type": "text", "text": {"expr": lookup(labels, "datum.row")}, "x": width + offset, **style}

    figures = ["" if c.change is None else wording.signed(c.change) for c in shown]
    ranges = [wording.signed_interval(c.interval) for c in shown]
    words = [wording.verdict_word(c, result.margin) for c in shown]
    figure_end = 14 + 8 * max(map(len, figures))
    if any(word.endswith("*") for word in words):
        change["axis"]["title"] += ". * may still be within the margin"
    drawn = [{"filter": "isValid(datum.ratio)"}]
    layers = [
        *_guides(result, change, "x"),
        {
            "transform": drawn,
            "mark": {"type": "rule", "strokeWidth": 2.5},
            "encoding": {
                "y": y,
                "x": change | {"field": "low"},
                "x2": {"field": "high"},
                "color": _by_verdict(_COLOURS),
            },
        },
        {
            "transform": drawn,
            "mark": {"type": "point", "filled": True, "size": 90, "opacity": 1},
            "encoding": {"y": y, "x": change, "color": _by_verdict(_COLOURS), "shape": _by_verdict(_SHAPES)},
        },
        *(
            {"mark": mark, "encoding": {"y": y}}
            for mark in (
                text(figures, figure_end, align="right", fontSize=12, fontWeight="bold", color=INK),
                text(words, figure_end + 10, align="left", fontSize=12, color=INK),
                text(ranges, figure_end + 80, align="left", fontSize=11, color=MUTED),
            )
        ),
    ]
    step = 36 if len(shown) < 4 or "labelOffset" in y["axis"] else 24
    # The reader's font may be wider than the one that the figures were measured in.
    padding = {"left": 6, "top": 6, "bottom": 6, "right": 6 + max(map(len, ranges))}
    return {
        "data": {"values": values},
        "width": width,
        "height": step * len(shown),
        "padding": padding,
        "layer": layers,
    }


def _ranked(result: Result, found: list[Comparison]) -> Spec:
    change, values = change_axis(result, sorted(found, key=lambda c: c.change or 0))
    place = {
        "field": "row",
        "type": "quantitative",
        "scale": {"domain": [-1, len(found)], "nice": False},
        "axis": {"title": "Comparisons; the table of verdicts names each", "grid": False, "tickCount": 8},
    }
    present = [verdict for verdict in _SHAPES if any(c.verdict == verdict for c in found)]
    colour, shape = (
        _by_verdict({v: by[v] for v in present}) | {"legend": {"title": None}} for by in (_COLOURS, _SHAPES)
    )
    layers = [
        *_guides(result, change, "y"),
        {
            "mark": {"type": "rule", "opacity": 0.45},
            "encoding": {"x": place, "y": change | {"field": "low"}, "y2": {"field": "high"}, "color": colour},
        },
        {
            "mark": {"type": "point", "filled": True, "size": 24, "opacity": 1},
            "encoding": {"x": place, "y": change, "color": colour, "shape": shape},
        },
    ]
    return {"data": {"values": values}, "width": 880, "height": 230, "layer": layers}


def change_axis(result: Result, shown: Sequence[Comparison]) -> tuple[Spec, list[Spec]]:
    """Returns the axis of changes, as ratios, and each row's values. A very wide interval is cut at the edge."""
    ratios = [max(1 + c.change, 1e-4) for c in shown if c.change is not None]
    ends = [1 + end for c in shown for end in c.interval or ()]
    core = [*ratios, 1 - min(result.margin * 1.6, 0.99), 1 + result.margin * 1.6]
    logarithmic = max(core) > 3
    if logarithmic:
        low, high = max(min([*core, *ends]), min(core) / 2) / 1.1, min(max([*core, *ends]), max(core) * 2) * 1.1
        ticks = [tick for tick in _LOG_TICKS if low <= tick <= high]
    else:
        reach = max(max(core) - min(core), 0.4)
        low, high = max(min([*core, *ends]), min(core) - reach), min(max([*core, *ends]), max(core) + reach)
        low, high = low - (high - low) * 0.03, high + (high - low) * 0.03
        step = next(s for s in (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if (high - low) / s <= 9)
        ticks = [1 + n * step for n in range(math.ceil((low - 1) / step), math.floor((high - 1) / step) + 1)]
    metrics = " or ".join(dict.fromkeys(wording.METRIC_NAMES[c.metric] for c in shown))
    cut = any(not low <= end <= high for end in ends)
    remarks = []
    if logarithmic:
        remarks.append("log scale")
    if cut:
        remarks.append("long intervals are cut")
    title = f"Change in {metrics}" + (f" ({', '.join(remarks)})" if remarks else "")
    axis = {
        "title": title,
        "values": ticks,
        "labelExpr": "datum.value == 1 ? '0' : format(datum.value - 1, '+,.1~%')",
        "labelOverlap": "greedy",
    }
    scale = {"type": "log" if logarithmic else "linear", "domain": [low, high], "nice": False, "zero": False}
    values: list[Spec] = []
    for row, c in enumerate(shown):
        values.append({"row": row, "verdict": c.verdict})
        if c.change is not None:
            changes = zip(("ratio", "low", "high"), (c.change, *(c.interval or [c.change] * 2)), strict=True)
            values[-1] |= {name: min(max(1 + change, low), high) for name, change in changes}
    return {"field": "ratio", "type": "quantitative", "scale": scale, "axis": axis}, values


def _guides(result: Result, change: Spec, channel: str) -> list[Spec]:
    band = {"values": [{"low": 1 - result.margin, "high": 1 + result.margin, "ratio": 1}]}
    return [
        {
            "data": band,
            "mark": {"type": "rect", "color": "#009E73", "opacity": 0.11},
            "encoding": {channel: change | {"field": "low"}, f"{channel}2": {"field": "high"}},
        },
        {"data": band, "mark": {"type": "rule", "color": MUTED}, "encoding": {channel: change}},
    ]


def _names(result: Result, shown: Sequence[Comparison]) -> Spec:
    """Returns the axis that names each row. If any name is long, the arms go on a second line."""
    names = [case_names(result, c) for c in shown]
    if all(columns(" · ".join(parts)) <= _NAME_COLUMNS for parts in names):
        names = [[" · ".join(parts)] for parts in names]
    labels = [[clipped(part, _NAME_COLUMNS) for part in parts] for parts in names]
    axis = {
        "title": None,
        "labelExpr": f"{json.dumps(labels)}[datum.value]",
        "labelColor": INK,
        "labelFontSize": 12,
        "labelPadding": 12,
        "minExtent": label_pixels(line for lines in labels for line in lines) + 12,
    }
    if any(len(lines) > 1 for lines in labels):
        axis["labelOffset"] = -7
    return {"field": "row", "type": "ordinal", "scale": {"domain": [*range(len(shown))]}, "axis": axis}


def _by_verdict(looks: dict[str, str]) -> Spec:
    scale = {"domain": [*looks], "range": [*looks.values()]}
    return {"field": "verdict", "type": "nominal", "scale": scale, "legend": None}
