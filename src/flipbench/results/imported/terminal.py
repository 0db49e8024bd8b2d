"""`flipbench inspect`, for a terminal of 80 columns."""

from collections.abc import Iterator

from flipbench.core import units
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.formats.results import Figures
from flipbench.core.text import clipped, printable
from flipbench.results.imported.inspection import InspectedGroup, InspectedRun
from flipbench.results.imported.reports import WAYS
from flipbench.results.report.table import Column, figure_columns, table
from flipbench.results.report.terminal_table import plain_lines
from flipbench.results.report.wrapping import wrap

_WIDTH = 80
_HANGING = "    "
_SHOWN_OPTIONS = ("rw", "bs", "numjobs", "iodepth", "ioengine", "direct", "size")
_SHOWN_METADATA_OPTIONS = ("ioengine", "numjobs", "nrfiles")
_MAX_JOBS_SHOWN = 32


def render_runs(runs: list[InspectedRun]) -> str:
    """Returns the runs as text. Those that share a file are numbered."""
    numbered = {run.file for run in runs if run.number > 1}
    return "\n\n".join(render_run(run, run.file in numbered) for run in runs)


def render_run(run: InspectedRun, numbered: bool = False) -> str:
    """Returns one run's figures, findings and notes as text."""
    version = f"fio {run.fio_version}, " if run.fio_version else ""
    title = f"{run.file} ({version}{run.format})"
    if numbered:
        title += f", run {run.number}" + (f", {run.time}" if run.time else "")
    # A path is never broken, so that it can be copied.
    lines = _wrapped(title, "", break_words=False)
    for group in run.groups:
        lines += _group(group, group.name or "unnamed job")
        for job in group.jobs[:_MAX_JOBS_SHOWN]:
            lines += _group(job, f"job {job.name}")
        if len(group.jobs) > _MAX_JOBS_SHOWN:
            lines.append(f"  --json has {len(group.jobs) - _MAX_JOBS_SHOWN:,} more jobs.")
    for finding in run.findings:
        lines += _wrapped(f"{finding.severity} {finding.code}: {finding.message} {finding.remedy}", "  ")
    for note in run.notes:
        lines += _wrapped(f"note: {note}", "  ")
    return "\n".join(lines)


def render_unread(file: str, reason: str) -> str:
    return "\n".join(_wrapped(f"Not read: {file}: {reason}", "", break_words=False))


def _group(group: InspectedGroup, title: str) -> Iterator[str]:
    shown = _SHOWN_METADATA_OPTIONS if group.operation else _SHOWN_OPTIONS
    options = " ".join(f"{key}={group.fio[key]}" for key in shown if key in group.fio)
    if group.jobs:
        options = f"{len(group.jobs):,} jobs together"
    length = f"{units.format_number(group.seconds)} s" if group.seconds else "no I/O"
    yield from _wrapped(f"{title}: {', '.join(filter(None, (options, length)))}", "  ")
    if len(group.filenames) > 1 and not group.jobs:
        yield from _wrapped(f"files: {clipped(', '.join(group.filenames), 200)}", "    ")
    if group.operation and group.operations:
        yield from _table("ops/s", [_row(group.operation, group.operations)])
    if rows := [_row(way, figures) for way in (*WAYS, "sync") if (figures := getattr(group, way))]:
        yield from _table("IOPS", rows)


def _table(rate: str, rows: list[list[str]]) -> Iterator[str]:
    columns = [Column("", "word"), *figure_columns(rate, "bandwidth", "mean", "p99", "p99.9")]
    return (_HANGING + line for line in plain_lines(table("", columns, rows), _WIDTH - len(_HANGING)))


def _row(name: str, figures: Figures) -> list[str]:
    bandwidth = f"{units.format_bytes(figures.bytes_per_second)}/s" if figures.bytes_per_second else ""
    mean = units.format_latency(figures.latency_mean_us) if figures.latency_mean_us else "-"
    percentiles = map(_percentile, (figures.latency_p99_us, figures.latency_p99_9_us))
    return [name, units.format_number(figures.iops), bandwidth, mean, *percentiles]


def _percentile(latency_us: float | None) -> str:
    if latency_us is None:
        return "-"
    return ("≥ " if latency_us >= LAST_BIN_US else "") + units.format_latency(latency_us)


def _wrapped(text: str, indent: str, break_words: bool = True) -> list[str]:
    text = printable(text)
    if len(indent + text) <= _WIDTH:
        return [indent + text]
    first, *rest = wrap(text, _WIDTH - len(indent + _HANGING), whole_paths=not break_words)
    return [indent + first, *(indent + _HANGING + line for line in rest)]
