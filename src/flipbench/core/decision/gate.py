"""What fails a study's gate."""

from typing import Literal

from flipbench.core.formats.results import LongTrials, Measurement, Result

GateFailure = Literal[
    "incomplete",
    "worse",
    "invalid",
    "missed",
    "lasting-loss",
    "needs-burst",
    "regressed",
    "all-trials-failed",
    "not-proved",
]


def gate_failures(result: Result) -> dict[GateFailure, int]:
    """Returns each reason for which the gate fails, with how many times it holds."""
    comparisons, measurements = result.comparisons, result.measurements
    expectations = [expectation for measurement in measurements for expectation in measurement.expectations]
    counts: dict[GateFailure, int] = {
        "incomplete": int(result.status != "completed"),
        "worse": sum(c.verdict == "worse" and abs(c.change or 0) > result.margin for c in comparisons),
        "invalid": sum(c.verdict == "invalid" for c in comparisons),
        "missed": sum(expectation.verdict == "missed" for expectation in expectations),
        "lasting-loss": sum(found.is_loss for found in _long_trials(result)),
        "needs-burst": len(failing_on_credits(result)),
        "regressed": len(result.regressions),
        # Workloads. With one arm there is no comparison to be invalid.
        "all-trials-failed": len({m.workload for m in measurements if m.failed_trials and not m.trials}),
        "not-proved": sum(finding.code == "setting-not-proved" for m in measurements for finding in m.findings),
    }
    return {reason: count for reason, count in counts.items() if count}


def fails_gate(result: Result) -> bool:
    return bool(gate_failures(result))


def failing_on_credits(result: Result) -> list[Measurement]:
    """Returns the measurements that missed no bound, but only thanks to burst credits, which can outlast a long trial.

    A study without long trials did not ask whether its answers last, so it has none.
    """
    if not _long_trials(result):
        return []
    return [m for m in result.measurements if m.needs_burst and all(e.verdict != "missed" for e in m.expectations)]


def _long_trials(result: Result) -> list[LongTrials]:
    found = [comparison.long_trials for comparison in result.comparisons]
    found += [expectation.long_trials for m in result.measurements for expectation in m.expectations]
    return [each for each in found if each]
