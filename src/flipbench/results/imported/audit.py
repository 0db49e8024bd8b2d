"""Reasons to doubt a run. fio says `err= 0` after a signal and after losing a job, so much is inferred."""

import os
import re
from collections.abc import Iterator

from flipbench.core.fio.spelling import fio_seconds
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.results.imported.doubts import doubts
from flipbench.results.imported.groups import Group
from flipbench.results.imported.reports import Opening, Report
from flipbench.results.imported.waits import count_waits

_SIGNAL = re.compile(r"terminating on signal|got signal|hasn't exited in")
_NO_START = re.compile(r"file creation disallowed|pid=0, err=|you need to specify|failed to (open|create)")
_ERROR = re.compile(
    r"\berr= ?[1-9]|io_u error|^error: |exited with error|^(verify|crc\w+|md5): |failed parsing|unrecognized option"
    r"|engine \S+ not loadable|failed to (load|connect)|Bad option|job \S+ dropped"
)
# With these, a timed job may rightly end early.
_EARLY_ENDS = ("steadystate", "exitall", "io_size", "number_ios", "fill_device", "fill_fs", "read_iolog")
_FULL_SHARE = 0.9


def shows_failure(messages: list[str]) -> bool:
    return any(pattern.search(message) for message in messages for pattern in (_SIGNAL, _NO_START, _ERROR))


def audit(
    groups: list[Group],
    missing: list[Group],
    opening: Opening,
    report: Report,
    messages: list[str],
    served: bool,
    version: str | None,
) -> list[Finding]:
    """Returns a run's findings, and gives each group its own along with those that apply to the whole run."""
    shared = [*_run_findings(groups, missing, opening, report, messages, served)]
    found = list(shared)
    # The disk lines of several servers cannot be told apart.
    disks = [] if served else report.disks
    for group in groups:
        own = [*_failures(group, None if served else report), *doubts(group, disks, version), *count_waits(group)]
        own = [finding for finding in own if finding.code not in {other.code for other in shared}]
        group.findings = [*own, *(finding for finding in shared if finding.severity == "error")]
        prefix = f"{group.name}: " if len(groups) > 1 else ""
        found += [finding.model_copy(update={"message": prefix + finding.message}) for finding in own]
    for group in (*groups, *missing):
        if not group.flows and not group.failure:
            group.findings.append(new_finding("no-io", "It did no I/O.", "Check its options, then run it again."))
            group.notes.append(f"Group {group.number}, '{group.name}', did no I/O.")
    return sorted(
        found, key=lambda finding: (("error", "warning", "info").index(finding.severity), finding.code == "no-io")
    )


def _quoted(messages: list[str]) -> str:
    more = f" (and {len(messages) - 3:,} more)" if len(messages) > 3 else ""
    return "; ".join(f'"{message[:200]}"' for message in messages[:3]) + more


def _run_findings(
    groups: list[Group], missing: list[Group], opening: Opening, report: Report, messages: list[str], served: bool
) -> Iterator[Finding]:
    jobs = [job for group in groups for job in group.jobs]
    worked = any(group.flows for group in groups)
    signals, unstarted, errors = ([m for m in messages if kind.search(m)] for kind in (_SIGNAL, _NO_START, _ERROR))
    said = [] if any(job.error for job in jobs) else errors or ([] if worked else unstarted)
    if said:
        yield new_finding("io-error", f"fio said {_quoted(said)}.")
    shown = sum(job.count or 1 for job in jobs)
    started = opening.started_jobs if jobs and all(job.count for job in jobs) and not served else None
    unfinished = report.form == "normal" and report.group_bytes is None and worked
    recopy = "Copy the output again, whole, or repeat the run."
    if signals:
        yield new_finding("interrupted", f"fio was stopped: {_quoted(signals)}.")
    elif report.cut:
        yield new_finding("interrupted", report.cut, recopy)
    elif unfinished and (missing or shown < (started or 0) or _lacks_writes(groups[-1])):
        yield new_finding("interrupted", "The text ends before all the results.", recopy)
    elif started and shown < started and not missing and len(groups) == 1:
        yield new_finding("lost-job", f"fio started {started} jobs, but only {shown} are in the text.", recopy)
    if worked and unstarted:
        yield new_finding("lost-job", f"A job never started, so the totals are too low: {_quoted(unstarted)}.")
    elif worked and len(groups) == 1 and not (signals or served) and _progress_shows_loss(opening, groups[0]):
        yield new_finding("lost-job", "The progress line shows a job that ended while the others went on.")
    if not worked:
        what = "No I/O was done." if jobs else "fio printed no results."
        yield new_finding("no-io", what, "Fix what stopped fio, then run it again.")
    told = {*signals, *said}
    if worked:
        told.update(unstarted)
    if rest := [message for message in messages if message not in told]:
        yield new_finding("fio-message", f"Beside the results: {_quoted(rest)}.")


def _progress_shows_loss(opening: Opening, group: Group) -> bool:
    """Whether fio's progress lines show that a job ended early without reporting an error.

    The last line or two may show jobs ending, at any percentage.
    """
    ended_early = opening.lines_with_ended_job >= 3 and _timed_seconds(group)
    return bool(opening.job_died or ended_early) and not any(job.error for job in group.jobs)


def _lacks_writes(group: Group) -> bool:
    last = group.jobs[-1]
    return group.work.get("rw") in ("rw", "randrw") and [*last.sides] == ["read"] and not last.depth_shares


def _timed_seconds(group: Group) -> float | None:
    work = group.work
    if work.get("time_based") != "1" or any(option in work.options for option in _EARLY_ENDS):
        return None
    return fio_seconds(work.get("runtime") or "")


def _failures(group: Group, report: Report | None) -> Iterator[Finding]:
    if failed := next((job for job in group.jobs if job.error), None):
        # The first few dozen error numbers mean the same on every system.
        text = failed.error_text or (os.strerror(failed.error) if failed.error <= 34 else "")
        reason = f" ({text})" if text else ""
        yield new_finding("io-error", f"fio stopped with error {failed.error}{reason}.")
    working = [job for job in group.jobs if job.sides]
    if not working:
        return
    wanted, clones = _timed_seconds(group), group.work.number("numjobs") or 1
    total = (report.group_bytes or {}).get(group.number, 0) if report else 0
    summed = sum(job.summed_seconds or 0 for job in working)
    if len(working) < len(group.jobs):
        yield new_finding("lost-job", f"Only {len(working)} of {len(group.jobs)} jobs did any I/O.")
    elif group.bytes < _FULL_SHARE * total:
        message = f"The jobs in the text moved {group.bytes / total:.0%} of their group's total."
        yield new_finding("lost-job", message, "Copy the output again, whole.")
    elif failed or not wanted:
        return
    elif (shortest := min(job.seconds for job in working)) < _FULL_SHARE * wanted:
        yield new_finding("interrupted", f"It ended after {shortest:g} s of its {wanted:g} s.")
    # Some versions give the first job's time instead of the sum.
    elif 1.5 * group.seconds < summed < (clones - 0.5) * wanted:
        yield new_finding("lost-job", f"The run times add up to those of {summed / wanted:.0f} jobs, not {clones}.")
