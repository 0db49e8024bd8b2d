"""Reads runs from text. A run's interim reports, and its reports in other formats, are merged into one run."""

import re
from dataclasses import dataclass, field

from flipbench.core.fio.command_line import is_command_line
from flipbench.core.formats.findings import Finding
from flipbench.core.text import decode_text
from flipbench.results.imported import audit
from flipbench.results.imported.documents import TooDeep
from flipbench.results.imported.groups import Group, groups_of
from flipbench.results.imported.logs import streams_in, without_terminal_codes
from flipbench.results.imported.reports import ALL_CLIENTS, Form, Opening, Passage, Report, ReportedJob
from flipbench.results.imported.transcript import scan

_MAX_EXACT_FIRST: tuple[Form, ...] = ("json", "terse", "normal")


@dataclass
class Run:
    form: Form
    version: str | None
    ended_at: float | None
    groups: list[Group]
    # The groups that were announced, but have no results.
    missing: list[Group]
    findings: list[Finding]
    notes: list[str]
    # When it ended, as fio printed it.
    time: str | None = None
    # Its place among the runs of its file, from 1, where there are several.
    number: int | None = None


@dataclass
class Output:
    """What one file holds. `faults` say why it, or a part of it, gave nothing."""

    runs: list[Run] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


@dataclass
class _RunReports:
    opening: Opening
    latest: dict[Form, Report] = field(default_factory=dict)
    messages: list[str] = field(default_factory=list)
    interim: int = 0


def read_output(raw: bytes) -> Output:
    """Returns the runs in a file's content. Only names can be other than ASCII, so no byte is refused."""
    text, output = without_terminal_codes(decode_text(raw, "replace")), Output()
    if raw.count(b"fio-") + raw.count("fio-".encode("utf-16-le")) > text.count("fio-"):
        output.faults.append("It starts as UTF-16, and what was appended is not. Save the parts as separate files.")
    try:
        passages = [(passage, stream.source) for stream in streams_in(text) for passage in scan(stream.text)]
    except TooDeep:
        return Output(faults=["Its JSON is nested too deeply to be fio's. Give fio's own output."])
    for passage, source in passages:
        for run_reports in _group_by_run(passage):
            cut = next((report.cut for report in run_reports.latest.values() if report.cut), None)
            if cut and not any(job.sides or job.error for r in run_reports.latest.values() for job in r.jobs):
                output.faults.append(f"{cut} Copy the output again, whole, or repeat the run.")
            else:
                output.runs.append(run := _run(run_reports))
                if source:
                    run.notes.append(f"Its lines are those marked {source}")
    if len(output.runs) > 1:
        for number, run in enumerate(output.runs, 1):
            run.number = number
    output.faults = [*dict.fromkeys(output.faults)] or ([] if output.runs else [_why_nothing(text)])
    return output


def _why_nothing(text: str) -> str:
    start = text.lstrip()[:100_000]
    if not start:
        return "It is empty. Check that fio finished, and where its output went."
    if re.search(r"\\n *(?:Run status group|read: IOPS|write: IOPS)", start):
        return "Its lines are joined by \\n, in a string that is cut off or is not JSON. Give fio's own output."
    if "Run status group" in start or "READ: bw=" in start or "WRITE: bw=" in start:
        return "It has only fio's closing totals, without IOPS. Give the whole output."
    if start.startswith("2;") and "%=" in start:
        return "It is terse version 2. Run fio with --output-format=json+."
    if "[global]" in start or "\nrw=" in start:
        return "It is a job file, not output. To run it, use `flipbench init --from`."
    if is_command_line(start):
        return "It has a fio command, but none of its output. To run it, use `flipbench init --from`."
    return "It holds no fio results. Give fio's normal, JSON or terse output."


def _group_by_run(passage: Passage) -> list[_RunReports]:
    by_run = [_RunReports(passage.opening)]
    for report in passage.reports:
        run_reports = by_run[-1]
        if earlier := run_reports.latest.get(report.form):
            joins = _continues(earlier, report, run_reports.interim > 0)
            run_reports.interim += joins
        else:
            joins = all(_is_same_report(other, report) for other in run_reports.latest.values())
        if not joins:
            by_run.append(run_reports := _RunReports(Opening(version=passage.opening.version)))
        run_reports.latest[report.form] = report
        run_reports.messages += report.messages
    by_run[-1].messages += passage.messages
    opening = passage.opening
    began = opening.headings or opening.started_jobs or opening.hosts or audit.shows_failure(passage.messages)
    return by_run if passage.reports or began else []


def _is_same_report(one: Report, other: Report) -> bool:
    """Whether they are one report in two formats."""
    return len(one.jobs) == len(other.jobs) and all(
        (a.group, a.seconds) == (b.group, b.seconds) and abs(a.bytes - b.bytes) <= 0.02 * a.bytes + 3072
        for a, b in zip(one.jobs, other.jobs, strict=True)
    )


def _continues(earlier: Report, later: Report, after_interim: bool) -> bool:
    """Whether `earlier` was a running total of `later`'s run, and not a repeat."""
    if not earlier.jobs or not later.jobs:
        return False
    if later.form == "normal":
        first, again = earlier.jobs[0], later.jobs[0]
        return (
            bool(first.name) and (first.name, first.group) == (again.name, again.group) and first.pid in (0, again.pid)
        )
    if [(j.name, j.options) for j in earlier.jobs] != [(j.name, j.options) for j in later.jobs]:
        return False
    pairs = list(zip(earlier.jobs, later.jobs, strict=True))
    grew = all(_grew(*pair) for pair in pairs)
    if earlier.printed_at is None or later.printed_at is None:
        moved_on = sum(b.bytes - a.bytes for a, b in pairs) > 0 and later.seconds > 1.25 * earlier.seconds
        return grew and (after_interim or moved_on)
    gap = later.printed_at - earlier.printed_at
    if earlier.elapsed_seconds is not None and later.elapsed_seconds is not None:
        aged = later.elapsed_seconds - earlier.elapsed_seconds
        if abs(gap - aged) > 2:
            return False
        # Totals start again after the ramp, so here they need not have grown.
        if aged >= 1 and (earlier.elapsed_seconds > 3 or not (earlier.seconds or any(a.error for a, _ in pairs))):
            return True
    # A repeat would not have fitted between the two.
    return grew and 0 <= gap < later.seconds


def _grew(earlier: ReportedJob, later: ReportedJob) -> bool:
    for way, was in earlier.sides.items():
        now = later.sides.get(way)
        if not now or now.seconds < was.seconds or now.latency_max_us < was.latency_max_us:
            return False
        most = was.bytes.value * 1.001 if now.seconds < was.seconds * 1.0001 else float("inf")
        if not was.bytes.value <= now.bytes.value <= most:
            return False
    return True


def _own_jobs(report: Report, hosts: int) -> list[ReportedJob]:
    """Returns each server's last report. The `All clients` total is used only when there is nothing else."""
    jobs = [job for job in report.jobs if not job.name.endswith(ALL_CLIENTS)] or report.jobs[-1:]
    if report.form == "json" or not hosts:
        return jobs
    alike: dict[tuple[str, int, int], list[ReportedJob]] = {}
    for job in jobs:
        alike.setdefault((job.name, job.group, job.pid), []).append(job)
    # Terse lines have no process id, and servers in containers share theirs.
    # Their first reports cover the same time; an interim report and the next one do not.
    return [
        job
        for same in alike.values()
        for job in same[-sum(job.seconds <= 1.2 * same[0].seconds for job in (same[:hosts] if same[0].pid else same)) :]
    ]


def _run(run_reports: _RunReports) -> Run:
    opening, latest = run_reports.opening, run_reports.latest
    reports = [latest[form] for form in _MAX_EXACT_FIRST if form in latest]
    best = reports[0] if reports else Report("normal")
    jobs = _own_jobs(best, opening.hosts)
    if (text := latest.get("normal")) and _is_same_report(best, text):
        for job, told in zip(best.jobs, text.jobs, strict=True):
            job.count, job.error_text = told.count, told.error_text
    totalled = [job for job in best.jobs if job.name.endswith(ALL_CLIENTS)]
    if totalled and best.form == "normal" and sum(job.bytes for job in jobs) < 0.9 * totalled[-1].bytes:
        one_group = len({job.group for job in jobs}) == 1
        jobs = totalled[-1:] if one_group else jobs
    groups, missing = groups_of(jobs, opening)
    served = bool(opening.hosts or totalled)
    version, messages = best.version or opening.version, [*dict.fromkeys(run_reports.messages)]
    findings = audit.audit(groups, missing, opening, text or best, messages, served, version)
    notes = [
        *best.notes,
        *dict.fromkeys(note for group in groups for each in (group, *group.parts) for note in each.notes),
    ]
    if run_reports.interim:
        notes.append("It has interim reports, which are running totals. The last was used.")
    return Run(best.form, version, best.printed_at, groups, missing, findings, notes, best.time)
