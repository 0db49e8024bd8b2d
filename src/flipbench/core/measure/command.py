"""Summarizes one trial of a command: its time, the figure in its output, and whether it reached the target."""

from collections.abc import Iterable
from statistics import fmean
from typing import assert_never

from flipbench.core import units
from flipbench.core.formats.commands import CommandFigures, CommandReport, ShellCommand
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.tasks import MEMORY_FILESYSTEMS, TrialReport
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.measure.figure import read_figure
from flipbench.core.text import printable

# A redacted report leaves out all that follows these words.
OUTPUT_FOLLOWS = "Its output ends:"
_SHOWN_CHARACTERS = 400
# Starting a shell varies by about this much.
_RESOLUTION_SECONDS = 0.0002
# A device sees this much in a trial from logs and from its own journal.
_STRAY_BYTES = units.MIB
# Their servers also answer what moves no data, such as a listing.
_NETWORK_FILESYSTEMS = ("nfs", "nfs4", "cifs", "smb3")
# Prepared files count as cached if this share of them is.
_CACHED_SHARE = 0.1
_ANOTHER_USER = "Fix the command; if it works as another user, let that user in as docs/commands.md says."


def summarize_command(
    name: str, workload: str, arm: str, command: ShellCommand, runs: Iterable[tuple[TrialReport, str]]
) -> TrialSummary:
    """Returns one trial. `runs` has the report and the `CommandReport` of the only client."""
    [(whole, text)] = runs
    report = CommandReport.model_validate_json(text)
    trial = TrialSummary(name=name, workload=workload, arm=arm, started_at=report.started_at, ended_at=report.ended_at)
    if report.problem:
        trial.failure = _failure(report, *_problem(report, command))
        return trial
    seconds = report.run_seconds + (report.flush_seconds if command.flush else 0)
    trial.ended_at = trial.started_at + seconds
    if command.figure_pattern:
        try:
            trial.readings["figure"] = read_figure(command.figure_pattern, command.figure_unit, report.output)
        except ValueError as error:
            trial.failure = _failure(report, str(error), "Correct the figure's keys, or what the command prints.")
            return trial
    trial.readings["seconds"] = Reading(seconds, min(_RESOLUTION_SECONDS / seconds, 1))
    trial.command = CommandFigures(**report.model_dump(), trial_seconds=whole.ended_at - whole.started_at)
    trial.findings = [*filter(None, [_untouched(report, whole.filesystem), _still_cached(report, whole.filesystem)])]
    return trial


def mean_figures(trials: list[TrialSummary]) -> CommandFigures | None:
    """Returns the mean of each figure that all these trials have, or None if they ran no command."""
    found = [trial.command.model_dump() for trial in trials if trial.command]
    if not found:
        return None
    known = [key for key in found[0] if all(each[key] is not None for each in found)]
    return CommandFigures(**{key: fmean(each[key] for each in found) for key in known})


def _problem(report: CommandReport, command: ShellCommand) -> tuple[str, str]:
    """Returns what went wrong, and any remedy of its own."""
    assert report.problem
    who = "`prepare`" if report.stage == "prepare" else "The command"
    match report.problem:
        case "exit-code" if report.detail.startswith("-"):
            return f"{who} was ended by signal {report.detail[1:]}.", ""
        case "exit-code":
            remedy = _ANOTHER_USER if "Permission denied" in report.output else ""
            return f"{who} exited with code {report.detail}.", remedy
        case "time-limit":
            limit = units.fio_duration(command.time_limit_seconds)
            return f"{who} was stopped at its time limit of {limit}.", "Raise time_limit, or give it less work."
        case "left-running":
            message = "The command ended while a process that it had started went on, so not all its work was timed."
            return message, "End the command with `wait`, and start any server in `prepare`."
        case "no-space":
            return f"{who} left the target nearly full.", "Free some space, or write less."
        case "io-error":
            return f"The trial could not be run or written back: {report.detail}.", "Check the target."
        case "stopped":
            return f"{who} was stopped from outside, or the target hung.", "Check the target, and run it again."
        case _:
            assert_never(report.problem)


def _failure(report: CommandReport, message: str, remedy: str) -> Finding:
    said = printable(" ".join(report.output.split()))
    if len(said) > _SHOWN_CHARACTERS:
        said = "…" + said[-_SHOWN_CHARACTERS:]
    return new_finding("command-failed", f"{message} {OUTPUT_FOLLOWS} “{said}”" if said else message, remedy)


def _untouched(report: CommandReport, filesystem: str | None) -> Finding | None:
    """Returns a finding if the command neither changed its folder nor read what was prepared there."""
    may_have_read = report.read_bytes != 0 or filesystem in _NETWORK_FILESYSTEMS
    if report.changed_folder or (report.prepared_entries and may_have_read):
        return None
    if (report.read_bytes or 0) + (report.written_bytes or 0) < _STRAY_BYTES:
        return new_finding("target-untouched", "The command never touched the target, so this says nothing of it.")
    message = "The command never touched its own folder. The I/O that the target saw may be that of other programs."
    return new_finding("folder-unused", message)


def _still_cached(report: CommandReport, filesystem: str | None) -> Finding | None:
    if not report.prepared_bytes or filesystem in MEMORY_FILESYSTEMS:
        return None
    if filesystem == "zfs":
        return new_finding("cache-kept", "ZFS has a cache of its own, from which the prepared files cannot be evicted.")
    if report.cached_bytes < _CACHED_SHARE * report.prepared_bytes:
        return None
    share = f"{report.cached_bytes / report.prepared_bytes:.0%}"
    return new_finding("cache-kept", f"{share} of the prepared files could not be evicted from the cache.")
