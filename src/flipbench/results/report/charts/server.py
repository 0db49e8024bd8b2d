"""What the server saw: its metrics with the trials shaded by arm, and where the data landed."""

from itertools import groupby

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.results import Result
from flipbench.core.formats.server_metrics import Series
from flipbench.core.text import clipped
from flipbench.results.report.charts.chart import Chart, Unit, byte_unit, time_unit, unit_for
from flipbench.results.report.charts.panels import Across, ChartPoint, Panel, ShadedSpan, panels_spec

_MAX_TARGETS = 4
_MAX_PANELS = 12
# Closer trials of a block are shaded as one: the gaps would show only as stripes.
_MIN_GAP_SECONDS = 30
_MAX_SPANS = 250
# Any other series comes after these, if there is room.
_FIRST = (
    "cpu_percent",
    "network_percent",
    "read_bytes_per_second",
    "write_bytes_per_second",
    "read_iops",
    "write_iops",
    "ssd_iops_percent",
    "disk_throughput_percent",
    "cache_hit_percent",
    "io_limit_percent",
)
_TIERING = ("ssd_used_bytes", "pool_used_bytes", "pool_write_iops")


def server_charts(result: Result, evidence: Evidence) -> list[Chart]:
    plan = evidence.plan
    if plan is None:
        return []
    charts = []
    targets = sorted({series.target for series in evidence.server.series if any(series.points.values())})
    for target in targets[:_MAX_TARGETS]:
        users = [n for n, arm in enumerate(plan.arms) if arm.target == target]
        found = [s for s in evidence.server.series if s.target == target and any(s.points.values())]
        found.sort(key=lambda series: _rank(series, bool(result.tiering)))
        shown = found[: _MAX_PANELS if len(targets) == 1 else _MAX_PANELS // 2]
        spans = _spans(evidence, {result.arms[n].name: n for n in users})
        if not spans:
            continue
        began = spans[0].start
        clock = time_unit(spans[-1].end - began)
        panels = [_panel(series, began, clock) for series in shown]
        spans = [ShadedSpan((s.start - began) / clock.size, (s.end - began) / clock.size, s.series) for s in spans]
        across = Across(f"{clock.name} since the first trial")
        spec = panels_spec(panels, [arm.name for arm in result.arms], across, "lines", columns=2, spans=spans)
        where = f": {clipped(result.arms[users[0]].target, 60)}" if len(targets) > 1 else ""
        caption = "From CloudWatch, with trials shaded by arm. A point covers a minute or more, so it may span arms."
        if len(shown) < len(found) or len(targets) > _MAX_TARGETS:
            caption += " The bundle's server-metrics.json has the series that are not drawn."
        charts.append(Chart(f"server-{target + 1}", f"Server metrics{where}", caption, spec))
    return charts


def tier_chart(result: Result, evidence: Evidence) -> list[Chart]:
    arms = {arm.name: n for n, arm in enumerate(result.arms)}
    blocks = [block for block in evidence.blocks if block.counts and len(block.tier_use) > 1]
    clock = time_unit(max((block.tier_use[-1].at - block.tier_use[0].at for block in blocks), default=0))
    panels = []
    for title, field in (
        ("Volume on SSD", "ssd_bytes"),
        ("Volume in the capacity pool", "capacity_pool_bytes"),
        ("Aggregate's SSD", "aggregate_ssd_bytes"),
        ("Aggregate's object store", "object_store_bytes"),
    ):
        points = []
        for line, block in enumerate(blocks):
            known = [(use.at, getattr(use, field)) for use in block.tier_use if getattr(use, field) is not None]
            began = block.tier_use[0].at
            points += [
                ChartPoint((at - began) / clock.size, used - known[0][1], arms[block.arm], line) for at, used in known
            ]
        if points:
            unit = byte_unit(max(abs(p.y or 0) for p in points))
            panels.append(Panel(title, f"growth, {unit.name}", [p._replace(y=(p.y or 0) / unit.size) for p in points]))
    if not panels:
        return []
    spec = panels_spec(panels, [*arms], Across(f"{clock.name} since just before the trial"), "lines", columns=2)
    return [Chart("tiers", "Tier use", "A line for each trial, until tiering had drained.", spec)]


def _rank(series: Series, tiering: bool) -> int:
    order = (*_TIERING, *_FIRST) if tiering else _FIRST
    if series.name in order:
        return order.index(series.name)
    # A balance that moved may explain the whole study.
    spent = ("balance" in series.name or "credit" in series.name) and len(set(series.points.values())) > 1
    return -1 if spent else len(order)


def _spans(evidence: Evidence, arms: dict[str, int]) -> list[ShadedSpan]:
    spans: list[ShadedSpan] = []
    for trial in (trial for block in evidence.blocks if block.arm in arms for trial in block.trials):
        span = ShadedSpan(trial.started_at, trial.ended_at, arms[trial.arm])
        if spans and spans[-1].series == span.series and span.start - spans[-1].end < _MIN_GAP_SECONDS:
            span = span._replace(start=spans.pop().start)
        spans.append(span)
    # Every panel draws them all.
    if len(spans) > _MAX_SPANS:
        runs = ([*run] for _, run in groupby(spans, key=lambda span: span.series))
        return [run[0]._replace(end=run[-1].end) for run in runs]
    return spans


def _panel(series: Series, began: float, clock: Unit) -> Panel:
    largest = max(series.points.values())
    known = {"B/s": unit_for("bandwidth", largest), "B": byte_unit(largest), "µs": unit_for("latency", largest)}
    unit = known.get(series.unit, Unit(series.unit, 1))
    points = []
    for at, value in sorted(series.points.items()):
        x = (at + series.period_seconds / 2 - began) / clock.size
        points.append(ChartPoint(x, value / unit.size, None))
        if at + series.period_seconds not in series.points:
            points.append(ChartPoint(x + 0.001, None, None))
    return Panel(series.label, unit.name, points)
