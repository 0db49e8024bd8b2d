"""IOPS, throughput and latency across whatever a list varied: block size, mix, depth, clients."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.analysis.evidence import CellKey
from flipbench.core.formats.metrics import Metric, base_of
from flipbench.core.formats.results import Measurement, Result
from flipbench.core.models import Value, text_of
from flipbench.core.text import clipped
from flipbench.results.report.charts.chart import Chart, unit_for
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, panels_spec
from flipbench.results.report.wording import METRIC_NAMES

# Two values make no curve, and the chart of changes already has them.
MIN_VALUES = 3
_MAX_SWEEPS = 3
# The rows of panels in one chart.
MAX_CASES = 24
# Each is three points, and the chart library takes about 6 KB of memory for a point.
_MAX_MEMBERS = 700
_METRICS: tuple[Metric, ...] = ("iops", "bandwidth", "latency")
_TITLES = {
    "bs": "block size",
    "rwmixread": "share of reads (%)",
    "rwmixwrite": "share of writes (%)",
    "iodepth": "queue depth",
    "numjobs": "jobs",
    "clients.count": "clients",
}


class SweepMember(NamedTuple):
    """One workload under one arm, at one value of the key that varies."""

    value: str
    # Which of the sweep's lines it is on.
    series: int
    workload: str
    arm: str


class Sweep(NamedTuple):
    key: str
    # The name of each line.
    series: list[str]
    # Each family is a row of panels, with its label.
    families: list[tuple[str, list[SweepMember]]]


def sweep_charts(result: Result) -> list[Chart]:
    """Returns a chart for each of the first few keys that a list varied."""
    measurements = {(m.workload, m.arm): m for m in result.measurements if totals_of(m)}
    return [chart for sweep in sweeps_of(result) if (chart := _chart(sweep, measurements))][:_MAX_SWEEPS]


def sweeps_of(result: Result) -> list[Sweep]:
    """Returns a sweep for each key that a list varied."""
    arm_keys = dict.fromkeys(key for arm in result.arms for key in arm.varied)
    workload_keys = dict.fromkeys(key for workload in result.workloads for key in workload.varied)
    return [*(_across_arms(result, k) for k in arm_keys), *(_across_workloads(result, k) for k in workload_keys)]


def totals_of(measurement: Measurement) -> dict[Metric, float]:
    """Returns a measurement's rate, throughput and mean latency over all directions, and its own metric.

    Metadata has `ops` and `p99` in place of IOPS and throughput. Without a counted trial, it is empty.
    """
    flows = [found for found in (measurement.read, measurement.write, measurement.trim) if found and found.iops]
    figures: dict[Metric, float | None]
    if metadata := measurement.metadata:
        figures = {"ops": metadata.iops, "latency": metadata.latency_mean_us, "p99": metadata.latency_p99_us}
    elif flows:
        iops = sum(found.iops for found in flows)
        figures = {"iops": iops, "bandwidth": sum(found.bytes_per_second for found in flows)}
        if all(found.latency_mean_us is not None for found in flows):
            figures["latency"] = sum((found.latency_mean_us or 0) * found.iops for found in flows) / iops
    else:
        return {}
    figures.setdefault(measurement.metric, measurement.value)
    return {metric: value for metric, value in figures.items() if value}


def _across_workloads(result: Result, key: str) -> Sweep:
    """Finds the sweeps of a key across workloads.

    Workloads whose names differ only by this key's value make one family.
    """
    families: dict[str, list[tuple[str, str]]] = {}
    for workload in result.workloads:
        if key in workload.varied:
            value = str(workload.varied[key])
            own = f"-{value}" if key in ("rw", "bs") else f"-{key}{value}"
            families.setdefault("".join(workload.name.rsplit(own, 1)), []).append((value, workload.name))
    arms = [arm.name for arm in result.arms]
    rows = [
        (family, [SweepMember(value, n, name, arm) for value, name in members for n, arm in enumerate(arms)])
        for family, members in families.items()
    ]
    return Sweep(key, arms, rows)


def _across_arms(result: Result, key: str) -> Sweep:
    """Finds the sweeps of a key across arms.

    Arms from one entry make one line. A value that comes round again belongs to the next entry.
    """
    lines: dict[tuple[str, int], list[tuple[str, str]]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for arm in result.arms:
        if key in arm.varied:
            value, others = text_of(arm.varied[key]), _formatted({k: v for k, v in arm.varied.items() if k != key})
            lines.setdefault((others, seen[others, value]), []).append((value, arm.name))
            seen[others, value] += 1
    entries = len({entry for _, entry in lines})
    series = [
        " ".join(filter(None, [_stem([name for _, name in arms]) if entries > 1 else "", others]))
        for (others, _), arms in lines.items()
    ]
    rows = [
        (w.name, [SweepMember(value, n, w.name, arm) for n, arms in enumerate(lines.values()) for value, arm in arms])
        for w in result.workloads
    ]
    return Sweep(key, series, rows)


def _chart(sweep: Sweep, measurements: Mapping[CellKey, Measurement]) -> Chart | None:
    """Returns a sweep's chart, or None if it has too few values or they are not amounts."""
    families = []
    for label, members in sweep.families:
        measured = [member for member in members if (member.workload, member.arm) in measurements]
        if len({member.value for member in measured}) >= MIN_VALUES:
            families.append((label, measured))
    shown = families[:MAX_CASES]
    try:
        values = sorted({member.value for _, members in shown for member in members}, key=_amount)
    except ValueError:
        # Words have no order to draw a line through.
        return None
    if not values:
        return None
    all_values = values
    values = values[:: math.ceil(sum(len(members) for _, members in shown) / _MAX_MEMBERS)]
    panels, firsts = [], []
    for label, all_members in shown:
        if not (members := [member for member in all_members if member.value in values]):
            continue
        first = measurements[members[0].workload, members[0].arm]
        firsts.append(first)
        totals = {member: totals_of(measurements[member.workload, member.arm]) for member in members}
        panels += [_panel(label, metric, totals, values) for metric in _shown_metrics(first)]
    title = _TITLES.get(sweep.key.removeprefix("fio."), clipped(sweep.key, 40))
    caption = _caption(firsts)
    if len(families) > len(shown):
        caption += f" The first {len(shown)} of {len(families):,} such sweeps are drawn."
    if len(values) < len(all_values):
        caption += f" {len(values)} of the {len(all_values):,} values are drawn; the table has them all."
    spec = panels_spec(panels, sweep.series, Across(title, [clipped(value, 12) for value in values]), "both", columns=3)
    return Chart(f"across-{sweep.key}", f"Across {title}", caption, spec)


def _panel(
    label: str, metric: Metric, totals: Mapping[SweepMember, Mapping[Metric, float]], values: list[str]
) -> Panel:
    """Returns one metric of one family. `values` are those of the x axis, in order."""
    unit = unit_for(metric, max(figures.get(metric, 0) for figures in totals.values()))
    points = []
    for member, figures in totals.items():
        y = figures[metric] / unit.size if metric in figures else None
        points.append(ChartPoint(values.index(member.value), y, member.series))
    if metric in ("iops", "ops", "bandwidth"):
        return Panel(label, unit.name, points)
    if base_of(metric) == "iops":
        return Panel(label, METRIC_NAMES[metric], points)
    return Panel(label, f"{METRIC_NAMES[metric]}, {unit.name}", points)


def _caption(measurements: list[Measurement]) -> str:
    """Returns what the panels show, given one measurement from each row of them."""
    if all(m.metadata for m in measurements):
        return "Operations a second and their latency, over all counted trials. The steps are evenly spaced."
    caption = "IOPS, throughput and mean latency, over all counted trials. The steps are evenly spaced."
    if any(m.metric not in _METRICS for m in measurements):
        caption += " A workload that is judged on another metric has that in place of throughput."
    return caption


def _shown_metrics(measurement: Measurement) -> tuple[Metric, ...]:
    """Returns the three metrics of a row of panels. The workload's own is always among them."""
    own = measurement.metric
    if measurement.metadata:
        return ("ops", "p99" if own in ("ops", "latency") else own, "latency")
    return _METRICS if own in _METRICS else ("iops", own, "latency")


def _amount(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return units.parse_seconds(value) if value.endswith("s") else units.parse_size(value)


def _formatted(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{key.rpartition('.')[2]} {text_of(value)}" for key, value in values.items())


def _stem(names: list[str]) -> str:
    alike = takewhile(lambda words: len(set(words)) == 1, zip(*(name.split("-") for name in names), strict=False))
    return "-".join(words[0] for words in alike) or names[0]
