"""Gives a comparison its describing figures, from the very rounds that gave its change.

An arm can have further trials: its partner's failed, the study was cancelled mid-round, or it went on for another
question. Storage drifts, so levels that included those would contradict the change beside them.
"""

import math

from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.analysis.measurements import describe_changes, sample_of
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Comparison
from flipbench.core.formats.trials import TrialSummary

# (phase, round)
_Round = tuple[int, int]


def describe_comparisons(comparisons: list[Comparison], evidence: Evidence) -> None:
    """Sets each comparison's two levels, its change in the other metrics, and how long it was watched."""
    by_round = _trials_by_round(evidence)
    for comparison in comparisons:
        if comparison.change is None:
            continue
        arm, baseline = _compared_trials(comparison, by_round)
        comparison.changes = describe_changes(arm, baseline) | {comparison.metric: comparison.change}
        comparison.job_changes = describe_job_changes(arm, baseline)
        comparison.seconds_watched = round(min(_measured_seconds(arm), _measured_seconds(baseline)), 3)
        sample = sample_of(baseline, comparison.metric)
        if sample.count:
            comparison.baseline_value = math.exp(sample.mean)
            comparison.value = comparison.baseline_value * (1 + comparison.change)


def describe_job_changes(arm: list[TrialSummary], baseline: list[TrialSummary]) -> dict[str, dict[Metric, float]]:
    """Returns, for each named job, the change in each metric that it has on both sides."""
    changes = {}
    for name in dict.fromkeys(name for trial in arm for name in trial.jobs):
        own, usual = ([trial.jobs[name] for trial in side if name in trial.jobs] for side in (arm, baseline))
        changes[name] = describe_changes(own, usual)
    return changes


def _measured_seconds(trials: list[TrialSummary]) -> float:
    return sum(trial.ended_at - trial.started_at for trial in trials)


def _trials_by_round(evidence: Evidence) -> dict[CellKey, dict[_Round, TrialSummary]]:
    good = {id(trial) for trials in evidence.good.values() for trial in trials}
    by_round: dict[CellKey, dict[_Round, TrialSummary]] = {}
    for block in evidence.blocks:
        for trial in block.trials:
            if id(trial) in good:
                by_round.setdefault((trial.workload, trial.arm), {})[block.phase, block.round] = trial
    return by_round


def _compared_trials(
    comparison: Comparison, by_round: dict[CellKey, dict[_Round, TrialSummary]]
) -> tuple[list[TrialSummary], list[TrialSummary]]:
    arm, baseline = (by_round.get((comparison.workload, name), {}) for name in (comparison.arm, comparison.baseline))
    shared = [key for key in arm if key in baseline]
    if not shared:
        # A slow setting put the arms in different phases.
        return list(arm.values()), list(baseline.values())
    # A capacity that was sought again has dropped its earlier rounds.
    compared = shared[-comparison.rounds :]
    return [arm[key] for key in compared], [baseline[key] for key in compared]
