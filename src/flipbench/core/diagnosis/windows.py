"""A file system's backup and maintenance windows: whether a study may meet one, and which trials did."""

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.inventory import Inventory, ServiceWindow, TargetFacts
from flipbench.core.formats.trials import TrialSummary


def foresee_windows(inventory: Inventory, now: float, seconds: float) -> tuple[list[Finding], list[str]]:
    """Returns a warning for each window that a study of this length may meet if it starts now, and a notice of others.

    A study that is queued or scheduled starts later, so no window goes unmentioned.
    """
    meets = {
        _in_words(facts, window): window.overlaps(now, now + seconds)
        for facts in inventory.targets
        for window in facts.windows
    }
    warnings = [
        new_finding("service-window", f"If it starts now, the study may meet {words}, which can pause I/O.")
        for words, times in meets.items()
        if times
    ]
    others = " or ".join(words for words, times in meets.items() if not times)
    return warnings, [f"If the study starts later, it may meet {others}."] if others else []


def mark_windows(trials: list[TrialSummary], facts: TargetFacts) -> None:
    """Adds a finding to each trial that ran while a window was open."""
    for trial in trials:
        for window in facts.windows:
            if window.overlaps(trial.started_at, trial.ended_at):
                message = f"Trials ran during {_in_words(facts, window)}, which can pause I/O."
                trial.findings.append(new_finding("service-window", message))


def _in_words(facts: TargetFacts, window: ServiceWindow) -> str:
    return f"the {window.name} of {facts.resources['file_system']} ({window.start})"
