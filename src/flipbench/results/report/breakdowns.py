"""Tables of what a workload's totals hide: its named jobs, metadata operations, commands, CPU time and repeats."""

from statistics import fmean

from flipbench.core import units
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.metrics import Metric, format_metric
from flipbench.core.formats.results import Figures, Measurement, Result
from flipbench.results.report import wording
from flipbench.results.report.side_effects import side_effects
from flipbench.results.report.table import (
    ARM,
    WORKLOAD,
    Column,
    TextTable,
    figure_columns,
    table,
)
from flipbench.results.report.tables import percentile_cells, with_too_few_note

_LATENCY_COLUMNS = figure_columns("Mean", "p50", "p99")


def breakdowns(result: Result) -> list[TextTable]:
    """Returns the tables that belong beside the verdicts. CPU time is among them only where it is judged."""
    found = [side_effects(result), jobs(result), metadata(result), commands(result)]
    if judges_cpu(result):
        found.append(cpu(result))
    return [each for each in found if each.rows]


def further_figures(result: Result, evidence: Evidence) -> list[TextTable]:
    """Returns the tables that only the HTML report has room for."""
    found = [repeats(result, evidence)]
    if not judges_cpu(result):
        found.append(cpu(result))
    return found


def judges_cpu(result: Result) -> bool:
    return any("cpu" in (m.metric, *(e.metric for e in m.expectations)) for m in result.measurements)


def jobs(result: Result) -> TextTable:
    """Returns each named job's rate and latency, with a row for each kind of I/O that it did."""
    rows = []
    for m in result.measurements:
        for job in m.jobs:
            for operation in ("read", "write", "sync", "metadata"):
                if figures := getattr(job, operation):
                    rate = units.format_number(figures.iops)
                    rows.append([m.workload, m.arm, job.name, operation, rate, *_latencies(figures)])
    note = "These figures are for information. Add `expect` to a job to judge it."
    columns = [
        WORKLOAD,
        ARM,
        Column("Job", "name"),
        Column("I/O", "name"),
        Column("A second", "figure"),
        *_LATENCY_COLUMNS,
    ]
    return with_too_few_note(table("Jobs", columns, rows, note))


def metadata(result: Result) -> TextTable:
    """Returns the rate and latency of each workload that creates, stats or deletes."""
    rows = [
        [m.workload, m.arm, units.format_number(m.metadata.iops), *_latencies(m.metadata)]
        for m in result.measurements
        if m.metadata
    ]
    columns = [WORKLOAD, ARM, Column("Operations a second", "figure"), *_LATENCY_COLUMNS]
    return with_too_few_note(table("Metadata", columns, rows))


def commands(result: Result) -> TextTable:
    """Returns where each command's time went, and the I/O that the target saw."""
    rows = []
    for m in result.measurements:
        if found := m.command:
            times = (found.run_seconds, found.flush_seconds, found.cpu_seconds)
            sizes = (
                "" if size is None else units.format_bytes(size) for size in (found.read_bytes, found.written_bytes)
            )
            rows.append([m.workload, m.arm, *(format_metric("seconds", seconds) for seconds in times), *sizes])
    note = "The mean of a trial."
    if any(row[-1] for row in rows):
        note += " The I/O is what the target's device or mount saw, from any program."
    columns = [WORKLOAD, ARM, *figure_columns("Running", "Writing back", "CPU", "Read", "Written")]
    return table("Commands", columns, rows, note)


def cpu(result: Result) -> TextTable:
    """Returns each measurement's CPU time for an I/O, beside the idle load and the busiest core."""
    rows = []
    for m in result.measurements:
        if m.cpu and m.cpu.fio_us_per_io is not None:
            whole = wording.level("cpu", m.cpu.us_per_io) or "withheld"
            idle = "" if m.cpu.idle_cores is None else f"{m.cpu.idle_cores:.2f}"
            busiest = f"{m.cpu.core_shares[0]:.0%}" if m.cpu.core_shares else ""
            rows.append([m.workload, m.arm, whole, wording.level("cpu", m.cpu.fio_us_per_io), idle, busiest])
    note = "CPU time for each I/O. The client's includes the kernel's work, less the idle load."
    if any("withheld" in row[2:] for row in rows):
        note += " It is withheld where trials were too short, or other programs too busy, to tell it."
    columns = [WORKLOAD, ARM, *figure_columns("The client", "fio alone", "Idle load, cores", "Busiest core")]
    return table("CPU", columns, rows, note)


def range_over_mean(evidence: Evidence, workload: str, arm: str, metric: Metric) -> float | None:
    """Returns the gap between the highest and the lowest counted trial, over their mean. It needs two trials."""
    values = _values(evidence, workload, arm, metric)
    return (max(values) - min(values)) / fmean(values) if len(values) > 1 else None


def repeats(result: Result, evidence: Evidence) -> TextTable:
    """Returns how well each of CrystalDiskMark's cases repeated."""
    rows = []
    for m in diskmark_measurements(result):
        spread = range_over_mean(evidence, m.workload, m.arm, m.metric)
        if spread is not None:
            values = _values(evidence, m.workload, m.arm, m.metric)
            levels = [format_metric(m.metric, value) for value in (min(values), fmean(values), max(values))]
            rows.append([m.workload, m.arm, str(len(values)), *levels, f"{spread:.1%}"])
    return table(
        "Repeats", [WORKLOAD, ARM, *figure_columns("Trials", "Lowest", "Mean", "Highest", "Range over mean")], rows
    )


def diskmark_measurements(result: Result) -> list[Measurement]:
    cases = {w.name for w in result.workloads if units.normalize(w.preset) == "crystaldiskmark"}
    return [m for m in result.measurements if m.workload in cases]


def _values(evidence: Evidence, workload: str, arm: str, metric: Metric) -> list[float]:
    trials = evidence.good.get((workload, arm), [])
    return [trial.readings[metric].value for trial in trials if metric in trial.readings]


def _latencies(figures: Figures) -> list[str]:
    """Returns the cells under `_LATENCY_COLUMNS`."""
    return [wording.level("latency", figures.latency_mean_us), *percentile_cells(figures, ("p50", "p99"))]
