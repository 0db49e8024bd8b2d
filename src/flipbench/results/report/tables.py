"""A result's figures as tables of plain text, for the document."""

import re
from collections.abc import Iterable

from flipbench.core import units
from flipbench.core.formats.flows import DIRECTIONS, OPERATIONS
from flipbench.core.formats.metrics import Metric, format_metric, ios_needed
from flipbench.core.formats.results import Comparison, Figures, Measurement, Result
from flipbench.results.report import wording
from flipbench.results.report.capacity import bound_text, rate_text
from flipbench.results.report.notes import percentiles_and_syncs
from flipbench.results.report.table import (
    ARM,
    CHANGE,
    INTERVAL,
    VERDICT,
    WORKLOAD,
    Column,
    TextTable,
    figure_columns,
    table,
)
from flipbench.results.report.wording import METRIC_NAMES, signed

_MAX_REASONS = 4
_TOO_FEW_MARK = "*"
_DISKMARK_CASE = re.compile(r"((?:SEQ|RND)\d+[KM])(Q\d+T\d+)-(?:read|write)")


def percentile_cells(figures: Figures, metrics: Iterable[Metric]) -> list[str]:
    """Returns a cell for each percentile, with a mark on any that the I/Os are too few for."""
    cells = []
    for metric in metrics:
        cell = wording.percentile(figures.percentile_us(metric))
        cells.append(cell + _TOO_FEW_MARK if cell and figures.has_too_few_ios(metric) else cell)
    return cells


def with_too_few_note(found: TextTable) -> TextTable:
    """Returns a table whose note explains the mark for too few I/Os, if any figure has it."""
    cells = (cell for row in found.rows for cell, column in zip(row, found.columns, strict=True) if column.is_figure)
    if not any(cell.endswith(_TOO_FEW_MARK) for cell in cells):
        return found
    note = f"{found.note} {_TOO_FEW_MARK} Too few I/Os for this percentile, so the true one may be slower."
    return found._replace(note=note.strip())


def other_changes(result: Result) -> TextTable:
    """Returns each comparison's change in the usual metrics, but for the one that its verdict gives."""
    metrics: list[Metric] = ["iops", "ops", "bandwidth", "latency", "p99", "p99.9", "cpu"]
    measured = {(m.workload, m.arm): m for m in result.measurements}

    def cell(c: Comparison, metric: Metric) -> str:
        if metric not in c.changes or metric == c.metric:
            return ""
        sides = [measured[c.workload, arm] for arm in (c.arm, c.baseline) if (c.workload, arm) in measured]
        too_few = any(_trials_too_short(side, metric) for side in sides)
        return signed(c.changes[metric]) + (_TOO_FEW_MARK if too_few else "")

    changes = ((c, [cell(c, metric) for metric in metrics]) for c in result.comparisons)
    rows = ([c.workload, c.arm, *cells] for c, cells in changes if any(cells))
    columns = [WORKLOAD, ARM, *figure_columns("IOPS", "Ops/s", "Throughput", "Mean latency", "p99", "p99.9", "CPU")]
    note = f"These are for information. The verdicts have each workload's own metric. {percentiles_and_syncs(result)}"
    return with_too_few_note(table("Change in the other metrics", columns, rows, note.strip()))


def _trials_too_short(measurement: Measurement, metric: Metric) -> bool:
    """Returns whether a measurement's mean trial has too few I/Os for a metric."""
    kinds = (measurement.read, measurement.write, measurement.trim, measurement.metadata)
    ios = sum(figures.ios or 0 for figures in kinds if figures)
    return 0 < ios < ios_needed(metric) * measurement.trials


def levels(measurements: Iterable[Measurement]) -> TextTable:
    rows = (
        [
            m.workload,
            METRIC_NAMES[m.metric],
            wording.level(m.metric, m.value, m.figure),
            wording.level_interval(m.metric, m.interval, m.figure),
            str(m.trials),
            str(m.failed_trials or ""),
        ]
        for m in measurements
    )
    return table(
        "Measurements",
        [WORKLOAD, Column("Metric"), Column("Value", "figure"), INTERVAL, *figure_columns("Trials", "Failed")],
        rows,
    )


def figures(result: Result) -> TextTable:
    rows = []
    for m in result.measurements:
        for direction in OPERATIONS:
            if found := getattr(m, direction):
                tail = percentile_cells(found, ("p50", "p90", "p99", "p99.9"))
                bandwidth = format_metric("bandwidth", found.bytes_per_second) if direction in DIRECTIONS else ""
                rates = [units.format_number(found.iops), bandwidth]
                latencies = [wording.level("latency", found.latency_mean_us), *tail]
                rows.append([m.workload, m.arm, direction, str(m.trials), *rates, *latencies])
    latency = figure_columns("Mean latency", "p50", "p90", "p99", "p99.9")
    columns = [WORKLOAD, ARM, Column("I/O", "name"), *figure_columns("Trials", "IOPS", "Throughput"), *latency]
    note = (
        "Rates here are totals over time; verdicts use the trials' geometric mean, which a slow trial lowers more. "
        f"Percentiles come from merged histograms. {percentiles_and_syncs(result)}"
    ).strip()
    return with_too_few_note(table("All figures", columns, rows, note))


def diskmark(result: Result) -> TextTable:
    """Returns CrystalDiskMark's grid, in its decimal megabytes."""
    cases = {w.name for w in result.workloads if units.normalize(w.preset) == "crystaldiskmark"}
    grid: dict[tuple[str, str], dict[str, str]] = {}
    for m in result.measurements:
        if m.workload in cases:
            row = grid.setdefault((m.arm, _DISKMARK_CASE.sub(r"\1 \2", m.workload)), {})
            for direction, found in (("read", m.read), ("write", m.write)):
                row |= {direction: f"{found.bytes_per_second / 1e6:,.2f}"} if found else {}
    order = {arm.name: n for n, arm in enumerate(result.arms)}
    rows = (
        [arm, case, row.get("read", ""), row.get("write", "")]
        for (arm, case), row in sorted(grid.items(), key=lambda item: order.get(item[0][0], 0))
        if row
    )
    note = "Measured with fio, in CrystalDiskMark's layout. 1 MB/s is 1,000,000 bytes a second."
    return table(
        "CrystalDiskMark grid",
        [ARM, Column("Test", "name"), *figure_columns("Read (MB/s)", "Write (MB/s)")],
        rows,
        note,
    )


def expectations(result: Result) -> TextTable:
    rows = (
        [
            m.workload,
            m.arm,
            f"{wording.expected(e)} {e.bound}",
            wording.level(e.metric, e.value, e.figure),
            wording.level_interval(e.metric, e.interval, e.figure),
            e.verdict,
        ]
        for m in result.measurements
        for e in m.expectations
    )
    note = _expectation_reasons(result)
    return table(
        "Expectations", [WORKLOAD, ARM, Column("Expected"), Column("Measured", "figure"), INTERVAL, VERDICT], rows, note
    )


def _expectation_reasons(result: Result) -> str:
    """Returns each reason once, after its cases. That of the first miss is left out, since the answer gives it."""
    found = [(m, e) for m in result.measurements for e in m.expectations]
    first_miss = next((e for _, e in found if e.verdict == "missed"), None)
    cases: dict[str, dict[str, None]] = {}
    for m, e in found:
        if e.explanation and e is not first_miss:
            cases.setdefault(e.explanation, {})[wording.case(result, m.workload, m.arm)] = None
    reasons = [f"{wording.some(list(names), 3)}: {reason}" for reason, names in cases.items()]
    note = " ".join(reasons[:_MAX_REASONS])
    if len(reasons) > _MAX_REASONS:
        note += f" The findings explain {len(reasons) - _MAX_REASONS:,} more."
    return note


def tiering(result: Result) -> TextTable:
    rows = (
        [
            t.arm,
            str(t.trials),
            "" if t.peak_ssd_growth_bytes is None else units.format_bytes(max(t.peak_ssd_growth_bytes, 0)),
            "" if t.drain_seconds is None else units.format_duration(t.drain_seconds),
        ]
        for t in result.tiering
    )
    columns = [ARM, *figure_columns("Trials", "Peak SSD growth", "Time to drain")]
    return table("Where the data landed", columns, rows, "Each figure is the mean of the arm's trials.")


def capacities(result: Result) -> TextTable:
    rows = []
    for m in result.measurements:
        if found := m.capacity:
            price = found.monthly_usd_per_1000_iops
            knee = found.knee if found.bound_us is None else None
            rows.append(
                [
                    m.workload if len(result.workloads) > 1 else "",
                    m.arm,
                    bound_text(found),
                    rate_text(found),
                    wording.level_interval("capacity", found.interval).removesuffix(" IOPS"),
                    units.format_number(knee.iops) if knee else "",
                    found.ceiling or "",
                    "" if price is None else f"{'at most ' * found.is_lower_bound}{wording.dollars(price)}",
                ]
            )
    columns = [
        WORKLOAD,
        ARM,
        Column("Within a"),
        Column("Capacity", "figure"),
        INTERVAL,
        Column("Knee", "figure"),
        Column("Ceiling"),
        Column("Per 1,000", "figure"),
    ]
    note = "The highest rate that was both reached and within any bound."
    if any(row[-1] for row in rows):
        note += " Prices are for a month, for each 1,000 IOPS of it that need no burst credits."
    return table("Capacity", columns, rows, note)


def ranking(result: Result) -> TextTable:
    rows = ([choice.arm, wording.dollars(choice.monthly_usd)] for choice in result.ranking)
    note = "The arms that met every expectation, at the rate expected or offered, or else at one that all sustain."
    return table("Cheapest first", [ARM, Column("A month", "figure")], rows, note)


def regressions(result: Result) -> TextTable:
    rows = ([r.workload, r.arm, signed(r.change), r.message] for r in result.regressions)
    return table("Regressions", [WORKLOAD, ARM, CHANGE, Column("Against the history", "prose")], rows)


def suspected(result: Result) -> TextTable:
    rows = ([r.workload, r.arm, signed(r.change), r.message] for r in result.suspected)
    return table("Suspected regressions", [WORKLOAD, ARM, CHANGE, Column("Against the history", "prose")], rows)


def prices(result: Result) -> TextTable:
    rows = ([m.workload, m.arm, wording.dollars(m.monthly_usd)] for m in result.measurements if m.monthly_usd)
    note = "At the rate expected or offered, or else as measured; arms that may be ranked, at the slowest one's."
    return table("Monthly price", [WORKLOAD, ARM, Column("A month", "figure")], rows, note)


def cost(result: Result) -> TextTable:
    found = result.cost
    rows = [[line.item, wording.dollars(line.usd)] for line in found.lines] if found else []
    total = [["Total", wording.dollars(found.usd)]] if found else []
    return table(
        "What this study cost",
        [Column("Item", "name"), Column("Cost", "figure")],
        rows + total,
        f"Prices: {found.prices}" if found else "",
    )


def decisions(result: Result) -> list[TextTable]:
    """Returns the tables that belong beside the verdicts, where the study has them."""
    builders = (diskmark, capacities, expectations, ranking, regressions, suspected)
    return [found for build in builders if (found := build(result)).rows]
