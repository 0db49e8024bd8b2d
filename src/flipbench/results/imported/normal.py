"""fio's normal output, a line at a time."""

import re

from flipbench.core.formats.flows import DIRECTIONS
from flipbench.results.imported.amounts import NUMBER, narrowest, printed
from flipbench.results.imported.reports import SECTOR_BYTES, WAYS, DirectionFigures, DiskLine, Report, ReportedJob, Way

_FIGURE = rf"{NUMBER} ?[A-Za-z/]{{0,8}}"
_JOB = re.compile(r"\(groupid=(\d{1,9}), jobs=(\d{1,9})\): err= ?(-?\d{1,9})")
_WAY = re.compile(r"\b(read|write|trim|mixed) ?: +(?:IOPS|io)=")
_SINCE_FIO_3 = re.compile(rf"IOPS=({_FIGURE}), +BW=({_FIGURE}) +\(({_FIGURE})\) ?\(({_FIGURE})/ ?(\d{{1,12}}) ?msec\)")
_FIO_2 = re.compile(rf"io= *({_FIGURE}) ?, +bw= *({_FIGURE}) ?, +iops= *({_FIGURE}) ?, +runt= *(\d{{1,12}}) ?msec")
_LATENCY = re.compile(rf"\b(slat|clat|lat|sync) \(([num])sec\): min=.*?max= *({_FIGURE}) ?, avg= *({NUMBER}),")
_SAMPLED = re.compile(rf"\bbw \( *([A-Za-z]{{0,6}}) */s\) *:.*?avg= *({NUMBER}),")
_MINIMUM = re.compile(rf"min= *({_FIGURE})")
_DEVIATION = re.compile(rf"stdev= *({NUMBER})")
_USER_CPU = re.compile(rf"usr=({NUMBER})%")
_PERCENTILE_UNIT = re.compile(r"([sc]?lat|sync) percentiles \(([num])sec\)")
_PERCENTILE = re.compile(r"(?<![\d.])(50|90|95|99|99\.9|99\.99)(?:\.0+|(?:(?<=\.9)|(?<=\.99))0*)th=\[ *(\d{1,19})\]")
_DEPTH = re.compile(rf"\b(\d{{1,2}})=({NUMBER})%")
_SHORT = re.compile(r"short=(\d{1,19}),(\d{1,19}),")
_ISSUED = re.compile(r"total=(?:r=)?(\d{1,19})[,/](?:w=)?(\d{1,19})[,/](?:d=)?(\d{1,19})(?:,(\d{1,19}))?[, ]")
_STATUS = re.compile(r"Run status group (\d{1,9})")
_STATUS_BYTES = re.compile(rf"\b(?:READ|WRITE|TRIM): .*?\bio= *({_FIGURE})")
_DISK = re.compile(r"([\w.!-]{1,64}): ios=\d")
_TIME = re.compile(r"\w{3} \w{3} +\d{1,2} \d\d:\d\d:\d\d \d{4}")
_MICROSECONDS = {"n": 1e-3, "u": 1.0, "m": 1e3}


def parse_job_line(line: str, name: str) -> ReportedJob | None:
    if not (match := _JOB.search(line)):
        return None
    pid, reason = re.search(r"\bpid=(\d{1,19})", line), re.search(r"error=([^)]+)", line)
    return ReportedJob(
        name,
        group=int(match[1]),
        count=int(match[2]),
        error=abs(int(match[3])),
        error_text=reason[1] if reason else "",
        pid=int(pid[1]) if pid else 0,
    )


def way_of(line: str) -> Way | None:
    match = _WAY.search(line)
    return next(way for way in WAYS if way == match[1]) if match else None


def time_in(job_line: str) -> str | None:
    """Returns the time at the end of a job's first line."""
    match = _TIME.search(job_line)
    return match[0] if match else None


def _parse_disk(name: str, line: str) -> DiskLine:
    """Parses one disk's line.

    A RAID or mapped device may count nothing itself, and give its members' average as `aggrios`.
    """

    def largest(pattern: str) -> float:
        return max(map(float, re.findall(pattern, line)), default=0)

    reads = largest(r"ios=(\d{1,19})/") + largest(r"merge=(\d{1,19})/")
    writes = largest(r"ios=\d+/(\d{1,19})") + largest(r"merge=\d+/(\d{1,19})")
    disk = DiskLine(name, int(reads), int(writes), largest(r"in_queue=(\d{1,19})"), largest(rf"util=({NUMBER})") / 100)
    disk.has_members = "aggrios=" in line
    if "sectors=" in line:
        disk.read_bytes = int(largest(r"sectors=(\d{1,19})/")) * SECTOR_BYTES
        disk.write_bytes = int(largest(r"sectors=\d+/(\d{1,19})")) * SECTOR_BYTES
    return disk


class NormalReport:
    """Takes the lines of one report."""

    def __init__(self) -> None:
        self.report = Report("normal")
        self._side: DirectionFigures | None = None
        self._percentile_scale: float | None = None
        # Where the percentiles of the next lines go.
        self._percentiles: dict[str, float] | None = None
        self._status_group: int | None = None
        self._plain_base = 1000
        self._inside_details = False

    @property
    def summed_up(self) -> bool:
        return self.report.group_bytes is not None

    def expects(self, way: Way) -> bool:
        return self._status_group is None and way not in self.report.jobs[-1].sides

    def add_job(self, job: ReportedJob) -> None:
        self.report.jobs.append(job)
        self._status_group = None
        self._side, self._percentile_scale, self._inside_details = None, None, False

    def add_side(self, way: Way, line: str, next_line: str) -> None:
        job = self.report.jobs[-1]
        self._percentile_scale = None
        # Mail and narrow terminals wrap lines, at a space or anywhere.
        rest = next_line.lstrip("> ")
        self._side = self._parse_side(line) or self._parse_side(line + rest) or self._parse_side(f"{line} {rest}")
        if self._side is None:
            self.report.cut = f"The {way} line of job '{job.name}' is cut short or garbled."
        elif self._side.bytes.value and self._side.seconds and not (way == "mixed" and job.sides):
            job.sides[way] = self._side

    def add_detail(self, line: str) -> None:
        if "th=[" in line:
            if self._percentiles is not None and self._percentile_scale:
                for percentile, latency in _PERCENTILE.findall(line):
                    self._percentiles[percentile] = int(latency) * self._percentile_scale
        elif "avg=" in line:
            self._add_average(line)
        elif "percentiles" in line:
            unit = _PERCENTILE_UNIT.search(line)
            self._percentile_scale = _MICROSECONDS[unit[2]] if unit else None
            figures = self.report.jobs[-1].sync if unit and unit[1] == "sync" else self._side
            self._percentiles = figures.percentiles_us if figures and unit and unit[1] != "slat" else None
            if self._side and unit and unit[1] == "lat":
                self._side.includes_submission = True
            self._inside_details = True
        elif "usr=" in line and (user := _USER_CPU.search(line)):
            self.report.jobs[-1].user_cpu_share = float(user[1]) / 100
        elif "IO depths" in line:
            self.report.jobs[-1].depth_shares = {int(d): float(share) / 100 for d, share in _DEPTH.findall(line)}
            self._inside_details = False
        elif "issued" in line and (issued := _ISSUED.search(line)):
            job = self.report.jobs[-1]
            for direction, count in zip(DIRECTIONS, issued.groups(), strict=False):
                if direction in job.sides:
                    job.sides[direction].issued = int(count)
            # fio's count of fdatasync calls runs over into the place of short reads, and of sync_file_range, writes.
            others = sum(map(int, short.groups())) if (short := _SHORT.search(line)) else 0
            job.sync.count = int(issued[4] or 0) + others
        elif ": ios=" in line and (disk := _DISK.search(line)):
            self.report.disks.append(_parse_disk(disk[1], line))
        elif status := _STATUS.search(line):
            self._status_group, self._side, self._inside_details = int(status[1]), None, False
            self.report.group_bytes = self.report.group_bytes or {}
            self.report.group_bytes[self._status_group] = 0
        elif self.report.group_bytes and self._status_group is not None and (moved := _STATUS_BYTES.search(line)):
            self.report.group_bytes[self._status_group] += printed(moved[1], self._plain_base).low

    def end_of_text(self) -> None:
        if self._status_group is None and (self._inside_details or not self.report.jobs[-1].sides):
            self.report.cut = self.report.cut or f"The text ends inside the report of '{self.report.jobs[-1].name}'."

    def _parse_side(self, line: str) -> DirectionFigures | None:
        if match := _SINCE_FIO_3.search(line):
            iops, rate, other_rate, moved, milliseconds = match.groups()
            self._plain_base = 1000
        elif match := _FIO_2.search(line):
            moved, rate, iops, milliseconds = match.groups()
            self._plain_base, other_rate = 1024, rate
        else:
            return None
        seconds = int(milliseconds) / 1000
        rates = (printed(text, self._plain_base).times(seconds) for text in (rate, other_rate))
        return DirectionFigures(
            seconds, narrowest(printed(moved, self._plain_base), *rates), printed(iops).times(seconds)
        )

    def _add_average(self, line: str) -> None:
        if latency := _LATENCY.search(line):
            kind, scale = latency[1], _MICROSECONDS[latency[2]]
            mean_us = float(latency[4]) * scale
            if kind == "sync":
                self.report.jobs[-1].sync.latency_mean_us = mean_us
            elif self._side:
                # `lat` comes last, and is the sum of the other two.
                self._side.latency_mean_us = mean_us + (0 if kind == "lat" else self._side.latency_mean_us or 0)
                self._side.latency_max_us = printed(latency[3]).value * scale
                if kind == "clat" and (quickest := _MINIMUM.search(line)):
                    self._side.quickest_completion_us = printed(quickest[1]).value * scale
                if kind == "slat":
                    self._side.submit_mean_us = mean_us
                    self._side.submit_deviation_us = (
                        float(found[1]) * scale if (found := _DEVIATION.search(line)) else 0
                    )
        elif self._side and (sampled := _SAMPLED.search(line)):
            self._side.sampled_bytes_per_second = printed(sampled[2] + sampled[1], self._plain_base).value
