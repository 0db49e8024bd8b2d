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
    counts: dict[GateFailure, int] = {
        "incomplete": int(result.status != "completed"),
        "worse": sum(c.verdict == "worse" and abs(c.change or 0) > result.margin for c in comparisons),
        "invalid": sum(c.verdict == "invalid" for c in comparisons),
        "missed": sum(expectation.verdict == "missed" for expectation in expectations),
        "lasting-loss": sum(found.is_loss for found in long_trials if found),
        "regressed": len(result.regressions),
        # Workloads. With one arm there is no comparison to be invalid.
        "all-trials-failed": len({m.workload for m in measurements if m.failed_trials and not m.trials}),
        "not-proved": sum(finding.code == "setting-not-proved" for m in measurements for finding in m.findings),
    }
    return {reason: count for reason, count in counts.items() if count}


def fails_gate(result: Result) -> bool:
    return bool(gate_failures(result))
