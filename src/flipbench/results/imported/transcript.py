"""Splits any text into passages and reports, in one pass. Each line is classified by its content alone."""

import re

from flipbench.core import units
from flipbench.results.imported import documents, normal, terse
from flipbench.results.imported.amounts import NUMBER, printed
from flipbench.results.imported.command import command_at
from flipbench.results.imported.reports import ALL_CLIENTS, Heading, Passage, Report, ReportedJob

_HEADING = re.compile(r"\(g=(\d{1,9})\): rw=(\w+)")
_BLOCK_RANGE = re.compile(rf"({NUMBER}[A-Za-z]{{0,3}})-({NUMBER}[A-Za-z]{{0,3}})")
_VERSION = re.compile(r"(?:^|\s)fio[- ](\d\.\d[\w.-]*)\s*$")
_STARTING = re.compile(r"Starting (\d{1,9}) (?:thread|process)\w*(?: and (\d{1,9}))?")
_LAID_OUT = re.compile(rf"/ (?:total )?({NUMBER}[A-Za-z]+)\)")
_PROGRESS = re.compile(r"\[([A-Za-z_/(),\d]+)\] ?\[\d{1,3}\.\d%")
_MESSAGE = re.compile(r"(?:^|[\s\]])((?:fio|note|error|verify|crc\w+|md5): .*|client <.*|you need to specify.*)")
# Most lines are these, and need none of the other tests.
_DETAIL = re.compile(r" ++(?:\| |[sc]?lat \(|bw \(|(?:iops|cpu|submit|complete|latency) ++:)")
_SERVER = re.compile(r"<[^>]*> ")
_JSON_LINE = re.compile(r'\s*["{}\[\]]')
_LONGEST_LINE = 1000


def scan(text: str) -> list[Passage]:
    scanner = _Scanner()
    starts = [match.start() for match in documents.START.finditer(text)]
    scanner.read_lines(text[: starts[0]] if starts else text, beside_json=bool(starts))
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        report, rest = documents.parse_document(text[start:end])
        if report:
            scanner.add(report)
        scanner.read_lines(rest, beside_json=True)
    return scanner.finish()


def _name_before(line: str, marker: str) -> str:
    """Returns the job name before `marker`, without a server's `<host>` or a progress line that it was printed over."""
    name = line.partition(marker)[0].rstrip(": ")
    if "Jobs: " in name:
        name = name.rpartition("]")[2]
    name = name.lstrip("> \t")
    return name[server.end() :] if (server := _SERVER.match(name)) else name


def _heading_options(line: str, pattern: str) -> dict[str, str]:
    options = {"rw": pattern} | dict(re.findall(r"\b(ioengine|iodepth)=([^\s,]+)(?=,|\s*$)", line))
    base = 1000 if re.search(r"\dB-|iB-|\(R\)", line) else 1024
    ranges = [[round(printed(size, base).value) for size in pair] for pair in _BLOCK_RANGE.findall(line)]
    sizes = ["-".join(dict.fromkeys(map(units.fio_size, pair))) for pair in ranges]
    return options | ({"bs": ",".join(sizes)} if sizes else {})


class _Scanner:
    def __init__(self) -> None:
        self._passages = [Passage()]
        self._normal: normal.NormalReport | None = None
        self._terse: terse.TerseReport | None = None
        self._messages: list[str] = []
        # Lines of no known kind. They are kept only if JSON follows or precedes them directly.
        self._strays: list[str] = []

    def add(self, report: Report) -> None:
        report.messages = list(self._messages)
        if report.form == "json":
            report.messages += self._strays
        self._passages[-1].reports.append(report)
        self._messages, self._strays, self._normal, self._terse = [], [], None, None

    def finish(self) -> list[Passage]:
        reports = self._passages[-1].reports
        if self._normal:
            self._normal.end_of_text()
        elif reports and reports[-1].form == "json" and not reports[-1].cut:
            self._messages += self._strays
        self._passages[-1].messages += self._messages
        return self._passages

    def read_lines(self, text: str, beside_json: bool) -> None:
        lines, at = text.split("\n"), 0
        while at < len(lines):
            line = lines[at]
            if self._normal and _DETAIL.match(line):
                self._normal.add_detail(line[:_LONGEST_LINE])
                at += 1
                continue
            if "fio" in line and ";fio-" not in line and "(g" not in line and (command := command_at(lines, at)):
                self._begin(keep_messages=False)
                self._passages[-1].opening.command, at = command
                continue
            at += 1
            if ";fio-" in line and (start := terse.START.search(line)):
                self._read_terse(line[start.start() :])
            elif line and not (beside_json and _JSON_LINE.match(line)):
                self._read_line(line[-_LONGEST_LINE:], lines[at][:_LONGEST_LINE] if at < len(lines) else "")

    def _begin(self, keep_messages: bool) -> None:
        if not keep_messages:
            self._passages[-1].messages += self._messages
            self._messages, self._strays = [], []
        self._passages.append(Passage())
        self._normal = self._terse = None

    def _opening_line(self, repeats: bool) -> None:
        """Handles a line that fio prints at its start: begins a new passage if the current one is past that point."""
        passage = self._passages[-1]
        if passage.reports or (repeats and not passage.opening.hosts):
            self._begin(keep_messages=bool(passage.reports))

    def _read_line(self, line: str, next_line: str) -> None:
        opening = self._passages[-1].opening
        if "(groupid=" in line:
            self._read_job(normal.parse_job_line(line, _name_before(line, "(groupid=")))
            if self._normal:
                self._normal.report.time = normal.time_in(line)
        elif ("IOPS=" in line or "io=" in line) and (way := normal.way_of(line)):
            # An excerpt may have kept nothing but these lines.
            if not (self._normal and self._normal.expects(way)):
                self._start_normal(ReportedJob(""))
            if self._normal:
                self._normal.add_side(way, line, next_line)
        elif "(g=" in line and (heading := _HEADING.search(line)):
            # Servers print no version line, and each has its own headings.
            self._opening_line(repeats=bool(opening.started_jobs and opening.version))
            rest = line[heading.end() :] + ("" if "iodepth=" in line or "(g=" in next_line else f" {next_line}")
            found = Heading(_name_before(line, "(g="), _heading_options(rest, heading[2]))
            self._passages[-1].opening.headings.setdefault(int(heading[1]), []).append(found)
        elif "hostname=" in line and (version := re.search(r"fio=(?:fio-)?([^\s,]+)", line)):
            self._opening_line(repeats=False)
            self._passages[-1].opening.servers_greeted += 1
            self._passages[-1].opening.version = version[1]
        elif "fio" in line and (version := _VERSION.search(line)):
            self._opening_line(repeats=bool(opening.started_jobs))
            self._passages[-1].opening.version = version[1]
        elif "Starting " in line and (started := _STARTING.search(line)):
            self._opening_line(repeats=bool(opening.started_jobs and opening.version))
            opening = self._passages[-1].opening
            opening.started_jobs = int(started[1]) + int(started[2] or 0)
            opening.starts += 1
        elif "Laying out IO file" in line:
            size = _LAID_OUT.search(line)
            moved = printed(size[1], 1000 if "i" in size[1] else 1024).value if size else 0
            opening.laid_out_bytes[_name_before(line, "Laying out")] = int(moved)
        elif ": " in line and (message := _MESSAGE.search(line)):
            self._messages.append(message[1].strip())
        elif "Jobs: " in line:
            for states in _PROGRESS.findall(line):
                opening.job_died |= "X" in states or "K" in states
                opening.lines_with_ended_job += "_" in states and not {*"rwmd"}.isdisjoint(states.lower())
        elif self._normal:
            self._normal.add_detail(line)
        elif (
            len(self._strays) < 5 and re.search("[A-Za-z]{2}", line) and not re.match(r"Disk stats|<[^>]*>[ .]*$", line)
        ):
            self._strays.append(line.strip())

    def _read_job(self, job: ReportedJob | None) -> None:
        if job is None:
            if not self._normal:
                self._start_normal(ReportedJob(""))
            self._passages[-1].reports[-1].cut = "A job's first line is cut short or garbled."
            if self._normal:
                self._normal.add_job(ReportedJob(""))
        elif self._normal and self._belongs(job, self._normal):
            self._normal.add_job(job)
        else:
            self._start_normal(job)

    def _belongs(self, job: ReportedJob, current: normal.NormalReport) -> bool:
        # Each server sums up by itself.
        if self._passages[-1].opening.hosts or job.name.endswith(ALL_CLIENTS):
            return True
        first = current.report.jobs[0]
        return not current.summed_up and not (job.pid and (job.name, job.pid) == (first.name, first.pid))

    def _start_normal(self, job: ReportedJob) -> None:
        report = normal.NormalReport()
        report.add_job(job)
        self.add(report.report)
        self._normal = report

    def _read_terse(self, text: str) -> None:
        try:
            line = terse.parse_line(text)
        except ValueError:
            cut = "A terse line is cut short or garbled."
            if self._terse:
                self._terse.report.cut = cut
            else:
                self.add(Report("terse", cut=cut))
            return
        if not (self._terse and self._terse.take(line, self._passages[-1].opening.hosts)):
            report = terse.TerseReport(line)
            self.add(report.report)
            self._terse = report
            if line.job.name == ALL_CLIENTS:
                terse.gather_servers(self._passages[-1].reports)
