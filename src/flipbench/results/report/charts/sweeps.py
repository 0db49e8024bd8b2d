"""IOPS, throughput and latency across whatever a list varied: block size, mix, depth, clients."""

from collections import Counter
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Measurement, Result
from flipbench.core.models import Value, text_of
from flipbench.core.text import clipped
from flipbench.results.report.charts.chart import Chart, unit_for
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, panels_spec
from flipbench.results.report.wording import METRIC_NAMES

# Two values make no curve, and the chart of changes already has them.
MIN_VALUES = 3
_MAX_SWEEPS = 3
_MAX_FAMILIES = 4
_METRICS: tuple[Metric, ...] = ("iops", "bandwidth", "latency")
_TITLES = {
    "bs": "block size",
    "rwmixread": "share of reads (%)",
    "rwmixwrite": "share of writes (%)",
    "iodepth": "queue depth",
    "numjobs": "jobs",
    "clients.count": "clients",
}


class Sweep(NamedTuple):
    key: str
    series: list[str]
    # Each family is a row of panels: its label, and each (value, series, workload, arm) in it.
    families: list[tuple[str, list[tuple[str, int, str, str]]]]


def sweep_charts(result: Result) -> list[Chart]:
    measured, metrics = (
        measured_totals(result) | _metadata_totals(result),
        {workload.name: workload.metric for workload in result.workloads},
    )
    return [chart for sweep in sweeps_of(result) if (chart := _chart(sweep, measured, metrics))][:_MAX_SWEEPS]


def sweeps_of(result: Result) -> list[Sweep]:
    """Returns a sweep for each key that a list varied."""
    arm_keys = dict.fromkeys(key for arm in result.arms for key in arm.varied)
    workload_keys = dict.fromkeys(key for workload in result.workloads for key in workload.varied)
    return [*(_across_arms(result, k) for k in arm_keys), *(_across_workloads(result, k) for k in workload_keys)]


def measured_totals(result: Result) -> dict[tuple[str, str], dict[Metric, float]]:
    """Returns, for each workload and arm, its IOPS, throughput and mean latency, and its own metric."""
    measured = {}
    for m in result.measurements:
        if totals := _totals(m):
            if m.value:
                totals.setdefault(m.metric, m.value)
            measured[m.workload, m.arm] = totals
    return measured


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
    rows = [
        (family, [(value, n, name, arm.name) for value, name in members for n, arm in enumerate(result.arms)])
        for family, members in families.items()
    ]
    return Sweep(key, [arm.name for arm in result.arms], rows)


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
        (w.name, [(value, n, w.name, arm) for n, arms in enumerate(lines.values()) for value, arm in arms])
        for w in result.workloads
    ]
    return Sweep(key, series, rows)


def _chart(
    sweep: Sweep, measured: Mapping[tuple[str, str], Mapping[Metric, float]], metrics: Mapping[str, Metric]
) -> Chart | None:
    families = [(label, [m for m in members if m[2:] in measured]) for label, members in sweep.families]
    families = [(label, members) for label, members in families if len({m[0] for m in members}) >= MIN_VALUES]
    shown = families[:_MAX_FAMILIES]
    try:
        values = sorted({member[0] for _, members in shown for member in members}, key=_amount)
    except ValueError:
        # Words have no order to draw a line through.
        return None
    if not values:
        return None
    places = {value: n for n, value in enumerate(values)}
    panels = []
    for label, members in shown:
        for metric in _shown_metrics(metrics[members[0][2]], measured[members[0][2:]]):
            found = [(places[value], measured[w, a].get(metric), series) for value, series, w, a in members]
            unit = unit_for(metric, max(y or 0 for _, y, _ in found))
            points = [ChartPoint(x, y and y / unit.size, series) for x, y, series in found]
            panels.append(
                Panel(
                    label,
                    f"{METRIC_NAMES[metric]}, {unit.name}" if metric not in ("iops", "ops", "bandwidth") else unit.name,
                    points,
                )
            )
    title = _TITLES.get(sweep.key.removeprefix("fio."), clipped(sweep.key, 40))
    caption = "IOPS, throughput and mean latency, over all counted trials. The steps are evenly spaced."
    if any(metrics[members[0][2]] not in _METRICS for _, members in shown):
        caption += " A workload that is judged on another metric has that in place of throughput."
    if all("ops" in measured[members[0][2:]] for _, members in shown):
        caption = "Operations a second and their latency, over all counted trials. The steps are evenly spaced."
    if len(families) > len(shown):
        caption += f" The first {len(shown)} of {len(families):,} such sweeps are drawn."
    spec = panels_spec(panels, sweep.series, Across(title, [clipped(value, 12) for value in values]), "both", columns=3)
    return Chart(f"across-{sweep.key}", f"Across {title}", caption, spec)


def _metadata_totals(result: Result) -> dict[tuple[str, str], dict[Metric, float]]:
    measured: dict[tuple[str, str], dict[Metric, float]] = {}
    for m in result.measurements:
        if found := m.metadata:
            totals = measured[m.workload, m.arm] = {"ops": found.iops}
            totals.update({"latency": found.latency_mean_us or 0, "p99": found.latency_p99_us or 0})
            totals.setdefault(m.metric, m.value or 0)
    return measured


def _shown_metrics(own: Metric, totals: Mapping[Metric, float]) -> tuple[Metric, ...]:
    if "ops" in totals:
        return ("ops", "p99" if own in ("ops", "latency") else own, "latency")
    return _METRICS if own in _METRICS else ("iops", own, "latency")


def _totals(measurement: Measurement) -> dict[Metric, float]:
    flows = [found for found in (measurement.read, measurement.write, measurement.trim) if found and found.iops]
    if not flows:
        return {}
    iops = sum(found.iops for found in flows)
    totals: dict[Metric, float] = {"iops": iops, "bandwidth": sum(found.bytes_per_second for found in flows)}
    if all(found.latency_mean_us is not None for found in flows):
        totals["latency"] = sum((found.latency_mean_us or 0) * found.iops for found in flows) / iops
    return totals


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
