"""A result's figures as tables of plain text, which HTML, Markdown and the terminal each lay out and escape."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.formats.flows import DIRECTIONS, OPERATIONS
from flipbench.core.formats.metrics import Metric, format_metric, ios_needed
from flipbench.core.formats.results import Comparison, Figures, Measurement, Result
from flipbench.results.report import wording
from flipbench.results.report.capacity import bound_text
from flipbench.results.report.notes import percentiles_and_syncs
from flipbench.results.report.wording import METRIC_NAMES, signed

_MAX_REASONS = 4
_TOO_FEW_MARK = "*"
_DISKMARK_CASE = re.compile(r"((?:SEQ|RND)\d+[KM])(Q\d+T\d+)-(?:read|write)")


class TextTable(NamedTuple):
    title: str
    headings: list[str]
    # Whether each column holds figures, which are set to the right and never wrapped.
    figures: list[bool]
    rows: list[list[str]]
    note: str = ""

    def without(self, *headings: str) -> "TextTable":
        return self._keeping([n for n, heading in enumerate(self.headings) if heading not in headings])

    def _keeping(self, kept: list[int]) -> "TextTable":
        return self._replace(
            headings=[self.headings[n] for n in kept],
            figures=[self.figures[n] for n in kept],
            rows=[[row[n] for n in kept] for row in self.rows],
        )


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], note: str = "") -> TextTable:
    """Builds a table, leaving out empty columns. A heading that starts with `>` marks a column of figures."""
    names, figures = [h.removeprefix(">") for h in headings], [h.startswith(">") for h in headings]
    whole = TextTable(title, names, figures, [[*row] for row in rows], note)
    return whole._keeping([n for n in range(len(names)) if any(row[n] for row in whole.rows)])


def percentile_cells(figures: Figures, metrics: Iterable[Metric]) -> list[str]:
    """Returns a cell for each percentile, with a mark on any that the I/Os are too few for."""
    cells = []
    for metric in metrics:
        cell = wording.percentile(figures.percentile_us(metric))
        cells.append(cell + _TOO_FEW_MARK if cell and figures.has_too_few_ios(metric) else cell)
    return cells


def with_too_few_note(found: TextTable) -> TextTable:
    """Returns a table whose note explains the mark for too few I/Os, if any figure has it."""
    cells = (cell for row in found.rows for cell, is_figure in zip(row, found.figures, strict=True) if is_figure)
    if not any(cell.endswith(_TOO_FEW_MARK) for cell in cells):
        return found
    note = f"{found.note} {_TOO_FEW_MARK} Too few I/Os for this percentile, so the true one may be slower."
    return found._replace(note=note.strip())


def verdicts(result: Result, comparisons: Iterable[Comparison], with_levels: bool = True) -> TextTable:
    measured = {(m.workload, m.arm): m.value for m in result.measurements}

    def sides_of(c: Comparison) -> list[str]:
        values = [c.baseline_value, c.value]
        if c.value is None:
            values = [measured.get((c.workload, arm)) for arm in (c.baseline, c.arm)]
        return [wording.level(c.metric, value) if with_levels else "" for value in values]

    several_baselines = len({c.baseline for c in result.comparisons}) > 1
    several_arms = len({c.arm for c in result.comparisons}) > 1
    rows = (
        [
            c.workload,
            c.arm if several_arms else "",
            c.baseline if several_baselines else "",
            METRIC_NAMES[c.metric],
            *sides_of(c),
            "" if c.change is None else signed(c.change),
            wording.signed_interval(c.interval),
            str(c.rounds),
            c.verdict,
            wording.caveat(c, result.margin) or ("" if c.rounds else "no round finished"),
        ]
        for c in comparisons
    )
    first = result.comparisons[0] if result.comparisons else None
    sides = [
        ">Baseline" if several_baselines or not first else f">{wording.quoted(first.baseline)}",
        ">With arm" if several_arms or not first else f">{wording.quoted(first.arm)}",
    ]
    headings = ["Workload", "Arm", "Against", "Metric", *sides, ">Change", ">Interval", ">Rounds", "Verdict", "Note"]
    return table("Verdicts", headings, rows, pairing(result))


def pairing(result: Result) -> str:
    """Names the arms that the table of verdicts has no column for."""
    arms, baselines = ({getattr(c, side) for c in result.comparisons} for side in ("arm", "baseline"))
    arm = wording.quoted(min(arms)) if len(arms) == 1 else "Each arm"
    baseline = wording.quoted(min(baselines)) if len(baselines) == 1 else "its baseline"
    return f"{arm} against {baseline}, with a margin of {wording.share(result.margin)}."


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

    rows = ([c.workload, c.arm, *(cell(c, metric) for metric in metrics)] for c in result.comparisons if c.changes)
    headings = ["Workload", "Arm", ">IOPS", ">Ops/s", ">Throughput", ">Mean latency", ">p99", ">p99.9", ">CPU"]
    note = f"These are for information. The verdicts have each workload's own metric. {percentiles_and_syncs(result)}"
    return with_too_few_note(table("Change in the other metrics", headings, rows, note.strip()))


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
            wording.level(m.metric, m.value),
            wording.level_interval(m.metric, m.interval),
            str(m.trials),
            str(m.failed_trials or ""),
        ]
        for m in measurements
    )
    return table("Measurements", ["Workload", "Metric", ">Value", ">Interval", ">Trials", ">Failed"], rows)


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
    latency = [">Mean latency", ">p50", ">p90", ">p99", ">p99.9"]
    headings = ["Workload", "Arm", "I/O", ">Trials", ">IOPS", ">Throughput", *latency]
    note = (
        "Rates here are totals over time; verdicts use the trials' geometric mean, which a slow trial lowers more. "
        f"Percentiles come from merged histograms. {percentiles_and_syncs(result)}"
    ).strip()
    return with_too_few_note(table("All figures", headings, rows, note))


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
        [arm if len(order) > 1 else "", case, row.get("read", ""), row.get("write", "")]
        for (arm, case), row in sorted(grid.items(), key=lambda item: order.get(item[0][0], 0))
        if row
    )
    note = "Measured with fio, in CrystalDiskMark's layout. 1 MB/s is 1,000,000 bytes a second."
    return table("CrystalDiskMark grid", ["Arm", "Test", ">Read (MB/s)", ">Write (MB/s)"], rows, note)


def expectations(result: Result) -> TextTable:
    rows = (
        [
            m.workload,
            m.arm,
            f"{wording.expected(e)} {e.bound}",
            wording.level(e.metric, e.value),
            wording.level_interval(e.metric, e.interval),
            e.verdict,
        ]
        for m in result.measurements
        for e in m.expectations
    )
    note = _expectation_reasons(result)
    return table("Expectations", ["Workload", "Arm", "Expected", ">Measured", ">Interval", "Verdict"], rows, note)


def _expectation_reasons(result: Result) -> str:
    """Returns each reason once, after its cases. That of the first miss is left out, since the answer gives it."""
    found = [(m, e) for m in result.measurements for e in m.expectations]
    first_miss = next((e for _, e in found if e.verdict == "missed"), None)
    cases: dict[str, dict[str, None]] = {}
    for m, e in found:
        if e.explanation and e is not first_miss:
            cases.setdefault(e.explanation, {})[f"{wording.quoted(m.workload)} with {wording.quoted(m.arm)}"] = None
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
    headings = ["Arm", ">Trials", ">Peak SSD growth", ">Time to drain"]
    return table("Where the data landed", headings, rows, "Each figure is the mean of the arm's trials.")


def capacities(result: Result) -> TextTable:
    rows = []
    for m in result.measurements:
        if found := m.capacity:
            price = found.monthly_usd_per_1000_iops
            knee = found.knee if found.bound_us is None else None
            rows.append(
                [
                    m.workload if len(result.workloads) > 1 else "",
                    m.arm if len(result.arms) > 1 else "",
                    bound_text(found),
                    "no rate" if found.iops == 0 else wording.level("capacity", found.iops),
                    wording.level_interval("capacity", found.interval).removesuffix(" IOPS"),
                    units.format_number(knee.iops) if knee else "",
                    found.ceiling or "",
                    "" if price is None else wording.dollars(price),
                ]
            )
    headings = ["Workload", "Arm", "Within a", ">Capacity", ">Interval", ">Knee", "Ceiling", ">Per 1,000"]
    note = "The highest rate that was both reached and within any bound."
    if any(row[-1] for row in rows):
        note += " Prices are for a month, for each 1,000 IOPS of it."
    return table("Capacity", headings, rows, note)


def ranking(result: Result) -> TextTable:
    rows = ([choice.arm, wording.dollars(choice.monthly_usd)] for choice in result.ranking)
    note = "The arms that met every expectation, priced at the rate expected, or else at the rate measured."
    return table("Cheapest first", ["Arm", ">A month"], rows, note)


def regressions(result: Result) -> TextTable:
    rows = ([r.workload, r.arm, signed(r.change), r.message] for r in result.regressions)
    return table("Regressions", ["Workload", "Arm", ">Change", "Against the history"], rows)


def suspected(result: Result) -> TextTable:
    rows = ([r.workload, r.arm, signed(r.change), r.message] for r in result.suspected)
    return table("Suspected regressions", ["Workload", "Arm", ">Change", "Against the history"], rows)


def prices(result: Result) -> TextTable:
    rows = ([m.workload, m.arm, wording.dollars(m.monthly_usd)] for m in result.measurements if m.monthly_usd)
    note = "At the rate in `expect`, or else at the rate measured."
    return table("Monthly price", ["Workload", "Arm", ">A month"], rows, note)


def cost(result: Result) -> TextTable:
    found = result.cost
    rows = [[line.item, wording.dollars(line.usd)] for line in found.lines] if found else []
    total = [["Total", wording.dollars(found.usd)]] if found else []
    return table("What this study cost", ["Item", ">Cost"], rows + total, f"Prices: {found.prices}" if found else "")


def decisions(result: Result) -> list[TextTable]:
    """Returns the tables that belong beside the verdicts, where the study has them."""
    builders = (diskmark, capacities, expectations, ranking, regressions, suspected)
    return [found for build in builders if (found := build(result)).rows]
