"""`flipbench inspect`, for a terminal of 80 columns."""

import textwrap
from collections.abc import Iterator

from flipbench.core import units
from flipbench.core.formats.flows import LAST_BIN_US
from flipbench.core.text import printable
from flipbench.results.imported.inspection import InspectedGroup, InspectedRun
from flipbench.results.imported.reports import WAYS

_WIDTH = 80
_ROW = "    {:<6}{:>12}{:>15}{:>13}{:>13}{:>13}"
_SHOWN_OPTIONS = ("rw", "bs", "numjobs", "iodepth", "ioengine", "direct", "size")


def render_run(run: InspectedRun) -> str:
    version = f"fio {run.fio_version}, " if run.fio_version else ""
    # A path is never broken, so that it can be copied.
    lines = _wrapped(f"{run.file} ({version}{run.format})", "", break_words=False)
    for group in run.groups:
        lines += _group(group)
    for finding in run.findings:
        lines += _wrapped(f"{finding.severity} {finding.code}: {finding.message} {finding.remedy}", "  ")
    for note in run.notes:
        lines += _wrapped(f"note: {note}", "  ")
    return "\n".join(lines)


def render_unread(file: str, reason: str) -> str:
    return "\n".join(_wrapped(f"Not read: {file}: {reason}", "", break_words=False))


def _group(group: InspectedGroup) -> Iterator[str]:
    options = " ".join(f"{key}={group.fio[key]}" for key in _SHOWN_OPTIONS if key in group.fio)
    length = f"{units.format_number(group.seconds)} s" if group.seconds else "no I/O"
    yield from _wrapped(f"{group.name or 'unnamed job'}: {', '.join(filter(None, (options, length)))}", "  ")
    if group.seconds:
        yield _ROW.format("", "IOPS", "bandwidth", "mean", "p99", "p99.9")
    for way in WAYS:
        if figures := getattr(group, way):
            mean = units.format_latency(figures.latency_mean_us) if figures.latency_mean_us else "-"
            rates = (units.format_number(figures.iops), f"{units.format_bytes(figures.bytes_per_second)}/s")
            yield _ROW.format(way, *rates, mean, *map(_percentile, (figures.latency_p99_us, figures.latency_p99_9_us)))


def _percentile(latency_us: float | None) -> str:
    if latency_us is None:
        return "-"
    return ("≥ " if latency_us >= LAST_BIN_US else "") + units.format_latency(latency_us)


def _wrapped(text: str, indent: str, break_words: bool = True) -> list[str]:
    text = printable(text)
    if len(indent + text) <= _WIDTH:
        return [indent + text]
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "    ",
        break_long_words=break_words,
        break_on_hyphens=False,
    )
