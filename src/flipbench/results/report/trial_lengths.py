"""What a result's verdicts are about: how long the trials were, and whether that was checked."""

import math

from flipbench.core import units
from flipbench.core.formats.results import Comparison, Expectation, Result, WorkloadFacts
from flipbench.core.study.model import FULL_RUNTIME_SECONDS
from flipbench.results.report.wording import quoted, some, workload_phrase

_NAMED_WORKLOADS = 3
# A smaller fall that noise could hide gets only a note.
_LARGE_FALL = 0.25
_NOT_CHECKED = (
    "The answers are provisional: long trials have not checked that they last, or were not repeated where they left a "
    "doubt. `flipbench resume` does that."
)


def trial_length_notes(result: Result) -> list[str]:
    if not any(measurement.trials for measurement in result.measurements):
        return []
    return [*_lengths(result), *_long_trials(result)]


def unchecked_sentence(result: Result) -> str:
    """Returns a sentence if noise could hide a fall that would overturn a verdict of short trials, or ""."""
    chosen = {workload.name: workload.auto_runtime for workload in result.workloads}
    for comparison in result.comparisons:
        trial, found = chosen.get(comparison.workload), comparison.long_trials
        if not (trial and found and comparison.verdict in ("better", "same", "worse")):
            continue
        could_overturn = 1 - found.unseen_fall < math.exp(-abs(math.log1p(comparison.change or 0)))
        if trial.runtime_seconds < FULL_RUNTIME_SECONDS and found.unseen_fall >= _LARGE_FALL and could_overturn:
            length = units.fio_duration(trial.runtime_seconds)
            hidden = f"noise could hide a fall of up to {found.unseen_fall:.0%}"
            subject = workload_phrase(result, comparison.workload)[0]
            return f"The answer for {subject} is that of {length} trials: under longer load, {hidden}."
    return ""


def _lengths(result: Result) -> list[str]:
    """Returns each length of trial, and why flipbench chose it, once for all the workloads that are alike in it."""
    alike: dict[tuple[str, str], list[str]] = {}
    for workload in result.workloads:
        if length := _length(workload):
            reason = f", because {workload.auto_runtime.reason}" if workload.auto_runtime else ""
            alike.setdefault((length, reason), []).append(workload.name)
    notes = []
    for (length, reason), names in alike.items():
        which = "" if len(names) == len(result.workloads) else f" for {some(names, _NAMED_WORKLOADS)}"
        notes.append(f"The figures{which} are those of trials {length}{reason}.")
    return notes


def _length(workload: WorkloadFacts) -> str | None:
    trial = workload.trial or workload.auto_runtime
    if trial is None or workload.command:
        return None
    if trial.runtime_seconds is None:
        return "that end when their work is done"
    ramp = f"after a ramp of {units.fio_duration(trial.ramp_seconds)}" if trial.ramp_seconds else "with no ramp"
    return f"of {units.fio_duration(trial.runtime_seconds)} {ramp}"


def _long_trials(result: Result) -> list[str]:
    """Returns what the long trials showed. A gap has a finding of its own."""
    judged: list[tuple[str, Comparison | Expectation]] = [(c.workload, c) for c in result.comparisons]
    judged += [(m.workload, expectation) for m in result.measurements for expectation in m.expectations]
    if any(each.provisional for _, each in judged):
        return [_NOT_CHECKED]
    checked = [(workload, each.long_trials) for workload, each in judged if each.long_trials]
    checked += [(m.workload, m.long_trials) for m in result.measurements if m.long_trials]
    if not checked or any(found.outcome != "agrees" for _, found in checked):
        return []
    names = list(dict.fromkeys(quoted(workload) for workload, _ in checked))
    which = f" for {some(names, _NAMED_WORKLOADS)}" if len(result.workloads) > 1 else ""
    seconds, unseen = checked[0][1].seconds, max(found.unseen_fall for _, found in checked)
    return [
        f"Long trials of {units.format_duration(seconds)} agreed with the figures{which}, "
        f"though noise could hide a fall of up to {unseen:.0%}."
    ]
