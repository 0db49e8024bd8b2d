"""fio's terse output, versions 3 to 5: a line per job, and nothing to say where a run ends."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from flipbench.core.formats.flows import DIRECTIONS, PERCENTILES
from flipbench.results.imported.amounts import Amount, truncated
from flipbench.results.imported.reports import ALL_CLIENTS, DirectionFigures, DiskLine, Report, ReportedJob, Way

# It may be glued to the end of a progress line.
START = re.compile(r"[345];fio-")
_PERCENTILE_FIELDS = re.compile(r"(?:;[\d.]{1,12}%=\d{1,20}){20}")
# From the end of the name: group, error, four totals and eight latencies.
_FIELDS_BEFORE_PERCENTILES = 14
_DEPTHS = (1, 2, 4, 8, 16, 32, 64)
_CPU_FIELDS, _LATENCY_BUCKETS, _DISK_FIELDS = 5, 22, 9
# Each line gives its sampled share of its group's bandwidth, cut off at 100%. Where that hides the group's
# bandwidth, shares that add up to more than this are taken to be of two runs.
_MAX_PERCENT = 150
_MAX_LINES_MISSING = 500


@dataclass
class TerseLine:
    version: str
    job: ReportedJob
    percents: dict[Way, float]
    # The same on every line of a report.
    disks: list[str]


def parse_line(line: str) -> TerseLine:
    """Raises ValueError if it is cut or garbled."""
    fields = line.strip().split(";")
    # fio does not escape a `;` in a job's name, so the name ends where the first percentiles say it must.
    if percentiles := _PERCENTILE_FIELDS.search(line):
        name_end = line.count(";", 0, percentiles.start()) + 1 - _FIELDS_BEFORE_PERCENTILES
        if name_end > 3 and not _looks_joined(fields[2:name_end]):
            fields[2:name_end] = [";".join(fields[2:name_end])]
    width, at = 47 if fields[0] == "5" else 41, 5
    blocks = []
    while len(fields) >= at + width and "%=" in fields[at + 12]:
        blocks.append(fields[at : at + width])
        at += width
    disks_at = at + _CPU_FIELDS + len(_DEPTHS) + _LATENCY_BUCKETS
    if len(blocks) < 2 or len(fields) < disks_at or not fields[disks_at - 1].endswith("%"):
        raise ValueError(line)
    job = ReportedJob(fields[2], group=int(fields[3]), error=abs(int(fields[4])))
    job.depth_shares = {d: _number(text) / 100 for d, text in zip(_DEPTHS, fields[at + _CPU_FIELDS :], strict=False)}
    job.user_cpu_share = _number(fields[at]) / 100
    percents: dict[Way, float] = {}
    # Version 3 has no trims. One more block, if there is one, is the sum of the others.
    for direction, block in zip(DIRECTIONS[: 2 if fields[0] == "3" else 3], blocks, strict=False):
        if (_number(block[0]) or _number(block[2])) and _number(block[3]):
            job.sides[direction], percents[direction] = _side(block), _number(block[38])
    disks = fields[disks_at:]
    return TerseLine(fields[1].removeprefix("fio-"), job, percents, disks if len(disks) >= _DISK_FIELDS else [])


@dataclass
class _Sum:
    """One direction of a group's lines so far."""

    percent: float = 0
    bytes: float = 0
    seconds: float = 0
    group_bytes_per_second: float | None = None

    def add(self, side: DirectionFigures, percent: float) -> None:
        self.percent += percent
        self.bytes += side.bytes.value
        self.seconds = max(self.seconds, side.seconds)
        self.group_bytes_per_second = _group_rate(side, percent) or self.group_bytes_per_second

    def lacks(self, side: DirectionFigures, percent: float) -> bool:
        """Whether this line can be one more job of the group. It is whole once its jobs make up its bandwidth."""
        whole, stated = self.group_bytes_per_second, _group_rate(side, percent)
        if not whole and stated and self._ended_before(side, stated):
            return True
        if not (whole and percent):
            return self.percent + percent <= _MAX_PERCENT
        if stated and not math.isclose(stated, whole, rel_tol=1e-4):
            return False
        # A job that ends early can make the sum too high, until the slowest one's line comes.
        return not math.isclose(self.bytes / self.seconds, whole, rel_tol=min(percent / 400, 0.01), abs_tol=1024)

    def _ended_before(self, side: DirectionFigures, group_bytes_per_second: float) -> bool:
        """Whether the lines so far, whose shares were cut off, fit into the group of a job that ran for longer."""
        fits = (self.bytes + side.bytes.value) / side.seconds <= 1.01 * group_bytes_per_second
        return fits and 0 < self.seconds < side.seconds


def _group_rate(side: DirectionFigures, percent: float) -> float | None:
    return side.sampled_bytes_per_second * 100 / percent if 0 < percent < 100 else None


def _disk_lines(fields: list[str]) -> list[DiskLine]:
    """Returns the disks of a line, or none if their fields are garbled."""
    disks = []
    for start in range(0, len(fields) - _DISK_FIELDS + 1, _DISK_FIELDS):
        try:
            reads, writes, merged_reads, merged_writes, _, _, queued = map(int, fields[start + 1 : start + 8])
            busy_share = _number(fields[start + 8]) / 100
        except ValueError:
            return []
        disks.append(DiskLine(fields[start], reads + merged_reads, writes + merged_writes, queued, busy_share))
    return disks


class TerseReport:
    """Takes lines for as long as they can be of one report."""

    def __init__(self, first: TerseLine) -> None:
        self.report = Report("terse", first.version, [first.job], disks=_disk_lines(first.disks))
        self._last = first
        self._sums: dict[Way, _Sum] = defaultdict(_Sum)
        self._count(first)

    def take(self, line: TerseLine, hosts: int) -> bool:
        last = self._last
        if ALL_CLIENTS in (line.job.name, last.job.name):
            return False
        # Each server has its own disks, and its lines give shares of its own total.
        if hosts > 1:
            self.report.jobs.append(line.job)
            return True
        if line.version != last.version or line.job.group < last.job.group or line.disks != last.disks:
            return False
        if line.job.group > last.job.group:
            self._sums.clear()
        elif not line.disks:
            if not all(self._sums[way].lacks(line.job.sides[way], share) for way, share in line.percents.items()):
                return False
            self.report.notes = ["Terse lines do not say where a run ends. Those of a group were added up."]
            line.job.may_be_repeat = line.job.name == last.job.name and not any(line.percents.values())
        self._count(line)
        self.report.jobs.append(line.job)
        self._last = line
        return True

    def _count(self, line: TerseLine) -> None:
        for way, percent in line.percents.items():
            self._sums[way].add(line.job.sides[way], percent)
        total = sum((each.group_bytes_per_second or 0) * each.seconds for each in self._sums.values())
        # Some versions print the share a thousand times too small.
        if total < _MAX_LINES_MISSING * line.job.bytes:
            self.report.group_bytes = (self.report.group_bytes or {}) | {line.job.group: total}


def gather_servers(reports: list[Report]) -> None:
    """Merges the servers' reports into the last report, which is the `All clients` line that adds them up."""
    total = reports.pop()
    room = total.jobs[0].bytes * 1.02
    servers: list[Report] = []
    while reports and reports[-1].form == "terse" and (room := room - sum(j.bytes for j in reports[-1].jobs)) >= 0:
        if reports[-1].jobs and reports[-1].jobs[-1].name == ALL_CLIENTS:
            break
        servers.append(reports.pop())
    total.jobs[:0] = [job for report in reversed(servers) for job in report.jobs]
    total.messages += [message for report in servers for message in report.messages]
    total.cut = next((report.cut for report in servers if report.cut), None)
    reports.append(total)


def _looks_joined(name: list[str]) -> bool:
    """Whether a job's name is really a line that was cut off, with the next line joined to it."""
    return any(part.startswith("fio-") for part in name[1:])


def _number(text: str) -> float:
    number = float(text.removesuffix("%"))
    if math.isnan(number):
        return 0
    if number and not 1e-9 < number < 1e19:
        raise ValueError(text)
    return number


def _side(block: list[str]) -> DirectionFigures:
    seconds = _number(block[3]) / 1000
    pairs = (text.partition("%=") for text in block[12:32])
    percentiles = {f"{_number(percentile):g}": _number(latency) for percentile, _, latency in pairs}
    return DirectionFigures(
        seconds,
        bytes=truncated(kib).times(1024) if (kib := _number(block[0])) else Amount(1, 512, 1024),
        ios=truncated(_number(block[2])).times(seconds),
        latency_mean_us=_number(block[34]) or _number(block[6]) + _number(block[10]) or None,
        latency_max_us=_number(block[33]),
        quickest_completion_us=_number(block[8]),
        submit_mean_us=_number(block[6]),
        submit_deviation_us=_number(block[7]),
        # Nothing says which latency the percentiles are of, but those of completion cannot pass its maximum.
        includes_submission=max(percentiles.values()) > 1.05 * _number(block[9]) + 1,
        sampled_bytes_per_second=_number(block[39]) * 1024,
        percentiles_us={name: percentiles[name] for name in PERCENTILES if percentiles.get(name)},
    )
