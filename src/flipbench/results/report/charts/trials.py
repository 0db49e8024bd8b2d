"""The charts that show the trials themselves: their latency, their order, and their course."""

from collections import Counter
from statistics import fmean, median

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.flows import LAST_BIN_US, OPERATIONS
from flipbench.core.formats.metrics import Metric, OutputFigure, higher_is_better
from flipbench.core.formats.results import Result
from flipbench.core.formats.trials import TrialSummary
from flipbench.results.report.charts.chart import Chart, time_unit, unit_for
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, panels_spec
from flipbench.results.report.notable import notable_workloads
from flipbench.results.report.notes import percentiles_and_syncs
from flipbench.results.report.wording import METRIC_NAMES

_MAX_PANELS = 12
_MAX_COURSE_PANELS = 6
_MAX_LINES_A_PANEL = 32
_MAX_POINTS_A_LINE = 120
# The chart library takes about 6 KB of memory for each point.
_MAX_DOTS = 4000
_MIN_SECONDS = 4
_PERCENTILES: tuple[Metric, ...] = ("p50", "p90", "p99", "p99.9")


def percentile_chart(result: Result) -> list[Chart]:
    arms = {arm.name: n for n, arm in enumerate(result.arms)}
    chosen = notable_workloads(result, _MAX_PANELS)
    lines: dict[tuple[str, str], list[ChartPoint]] = {}
    for m in result.measurements:
        if m.workload in chosen:
            for direction in OPERATIONS:
                if found := getattr(m, direction):
                    points = [
                        ChartPoint(x, y, arms[m.arm], faint=found.has_too_few_ios(metric))
                        for x, metric in enumerate(_PERCENTILES)
                        if (y := found.percentile_us(metric))
                    ]
                    lines.setdefault((m.workload, direction), []).extend(points)
    directions = Counter(workload for workload, _ in lines)
    panels = []
    for (workload, flow), points in lines.items():
        if points:
            unit = unit_for("latency", median(p.y or 0 for p in points))
            subject = f"{workload}, {flow}s" if directions[workload] > 1 else workload
            panels.append(Panel(subject, unit.name, [p._replace(y=(p.y or 0) / unit.size) for p in points]))
    if not panels:
        return []
    caption = f"Log scale. Percentiles come from merged histograms. {percentiles_and_syncs(result)}".strip()
    if any((p.y or 0) >= LAST_BIN_US for points in lines.values() for p in points):
        caption += " fio's last bin holds all from 17 s up, so a point there means at least that."
    if any(point.faint for panel in panels[:_MAX_PANELS] for point in panel.points):
        caption += " Faint points rest on too few I/Os, so the true ones may be slower."
    if len(panels) > _MAX_PANELS or len(chosen) < len(result.workloads):
        caption += " The table of all figures has those that are not drawn."
    across = Across(None, _PERCENTILES)
    spec = panels_spec(panels[:_MAX_PANELS], [*arms], across, "both", scale="log")
    return [Chart("percentiles", "Latency percentiles", caption, spec)]


def order_chart(result: Result, evidence: Evidence) -> list[Chart]:
    arms = {arm.name: n for n, arm in enumerate(result.arms)}
    metrics: dict[str, Metric] = {workload.name: workload.metric for workload in result.workloads}
    # No one trial has a capacity, but the rates that they reached show how it was found.
    metrics |= {name: "iops" for name, metric in metrics.items() if metric == "capacity"}
    good = evidence.good_ids()
    trials = [
        (trial, id(trial) in good) for block in evidence.blocks for trial in block.trials if trial.workload in metrics
    ]
    drawn = [(trial, counts) for trial, counts in trials if metrics[trial.workload] in trial.readings]
    if len(drawn) < 3 or len(drawn) <= len(result.measurements):
        return []
    began = min(trial.started_at for trial, _ in drawn)
    clock = time_unit(max(trial.started_at for trial, _ in drawn) - began)
    # Imported output may have no times, or sides that were run weeks apart.
    timed = evidence.plan is not None
    points: dict[str, list[ChartPoint]] = {name: [] for name in metrics}
    for number, (trial, counts) in enumerate(sorted(drawn, key=lambda pair: pair[0].started_at), 1):
        x = (trial.started_at - began) / clock.size if timed else number
        value = trial.readings[metrics[trial.workload]].value
        points[trial.workload].append(ChartPoint(x, value, arms[trial.arm], faint=not counts))
    points = {name: found for name, found in points.items() if found}
    caption = "A slope suggests drift, and a stray point a stall. Scales need not start at zero."
    if len(points) <= _MAX_PANELS:
        figures = {workload.name: workload.figure for workload in result.workloads}
        panels = [_in_units(name, metrics[name], found, figures[name]) for name, found in points.items()]
    else:
        panels = [Panel("All workloads", "% of the usual for its workload and arm", _relative(points))]
    if not all(counts for _, counts in drawn):
        caption += " Faint trials do not count: warm-up, soak, diagnosis, dropped, failed or unproved."
    if missing := len(trials) - len(drawn):
        caption += f" {missing:,} failed with no figure to draw."
    if len(drawn) > _MAX_DOTS:
        panels = [panel._replace(points=_thinned(panel.points, _MAX_DOTS // len(panels))) for panel in panels]
        caption += " Trials that would cover each other share one point."
    across = Across(f"{clock.name} since the first trial" if timed else "Run")
    spec = panels_spec(panels, [*arms], across, "points", scale="free")
    return [Chart("trials", "Every trial, in time order", caption, spec)]


def throughput_over_time_chart(result: Result, evidence: Evidence) -> list[Chart]:
    arms = [arm.name for arm in result.arms]
    each = max(_MAX_LINES_A_PANEL // max(len(arms), 1), 1)
    panels, left_out = [], len(result.workloads) > _MAX_COURSE_PANELS
    for workload in notable_workloads(result, _MAX_COURSE_PANELS):
        points = []
        for series, arm in enumerate(arms):
            long = [t for t in evidence.good.get((workload, arm), []) if len(t.bytes_per_second) >= _MIN_SECONDS]
            left_out |= len(long) > each
            for line, trial in enumerate(long[:each]):
                points += [ChartPoint(x, y, series, line) for x, y in _throughput_points(trial)]
        if points:
            panels.append(_in_units(workload, "bandwidth", points))
    if not panels:
        return []
    caption = "One line a trial, from fio's one-second samples. A step suggests a full cache, or spent credits."
    if left_out:
        caption += f" Drawn: up to {each} trials an arm, of the {len(panels)} most notable workloads."
    spec = panels_spec(panels, arms, Across("Seconds into the trial"), "lines")
    return [Chart("within-trials", "Throughput within a trial", caption, spec)]


def _thinned(points: list[ChartPoint], most: int) -> list[ChartPoint]:
    """Keeps one point of each arm in each cell of a grid, which is made coarser until few enough are left.

    A stray point has a cell to itself, and so stays.
    """
    xs, ys = [point.x for point in points], [point.y or 0 for point in points]
    width, height = max(xs) - min(xs) or 1, max(ys) - min(ys) or 1
    kept, cells = points, 256.0
    while len(kept) > most and cells >= 4:
        by_cell = {(p.x * cells // width, (p.y or 0) * cells // height, p.series, p.faint): p for p in points}
        kept, cells = list(by_cell.values()), cells * 0.8
    return kept


def _in_units(workload: str, metric: Metric, points: list[ChartPoint], figure: OutputFigure | None = None) -> Panel:
    unit = unit_for(metric, max(p.y or 0 for p in points), figure)
    is_rate = metric != "figure" and higher_is_better(metric)
    name = unit.name if is_rate else f"{METRIC_NAMES[metric]}, {unit.name}".removesuffix(", ")
    return Panel(workload, name, [p._replace(y=(p.y or 0) / unit.size) for p in points])


def _relative(points: dict[str, list[ChartPoint]]) -> list[ChartPoint]:
    relative = []
    for found in points.values():
        usual = {arm: median(p.y or 0 for p in found if p.series == arm) for arm in {p.series for p in found}}
        relative += [p._replace(y=round(100 * (p.y or 0) / usual[p.series], 2)) for p in found]
    return relative


def _throughput_points(trial: TrialSummary) -> list[tuple[float, float]]:
    """Returns a trial's throughput over time as points. A long trial's seconds are averaged in even steps."""
    samples = trial.bytes_per_second
    step = -(-len(samples) // _MAX_POINTS_A_LINE)
    return [(min(at + step, len(samples)), fmean(samples[at : at + step])) for at in range(0, len(samples), step)]
