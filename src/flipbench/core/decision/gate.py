"""What fails a study's gate."""

from typing import Literal

from flipbench.core.formats.results import Result

GateFailure = Literal[
    "incomplete", "worse", "invalid", "missed", "lasting-loss", "regressed", "all-trials-failed", "not-proved"
]


def gate_failures(result: Result) -> dict[GateFailure, int]:
    """Returns each reason for which the gate fails, with how many times it holds."""
    comparisons, measurements = result.comparisons, result.measurements
    expectations = [expectation for measurement in measurements for expectation in measurement.expectations]
    long_trials = [each.long_trials for each in comparisons] + [each.long_trials for each in expectations]
    # Burst credits can outlast a long trial. A study without one did not ask whether its answers last.
    on_credits = [m for m in measurements if m.needs_burst and all(e.verdict != "missed" for e in m.expectations)]
    lasting_losses = sum(found.is_loss for found in long_trials if found)
    if any(long_trials) and not lasting_losses:
        lasting_losses = len(on_credits)
    counts: dict[GateFailure, int] = {
        "incomplete": int(result.status != "completed"),
        "worse": sum(c.verdict == "worse" and abs(c.change or 0) > result.margin for c in comparisons),
        "invalid": sum(c.verdict == "invalid" for c in comparisons),
        "missed": sum(expectation.verdict == "missed" for expectation in expectations),
        "lasting-loss": lasting_losses,
        "regressed": len(result.regressions),
        # Workloads. With one arm there is no comparison to be invalid.
        "all-trials-failed": len({m.workload for m in measurements if m.failed_trials and not m.trials}),
        "not-proved": sum(finding.code == "setting-not-proved" for m in measurements for finding in m.findings),
    }
    return {reason: count for reason, count in counts.items() if count}


def fails_gate(result: Result) -> bool:
    return bool(gate_failures(result))
