"""Gives a comparison its other figures, from the very rounds that gave its change.

An arm can have further trials: its partner's failed, the study was cancelled mid-round, or it went on for another
question. Storage drifts, so levels that included those would contradict the change beside them.
"""

import math
from statistics import geometric_mean

from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.analysis.measurements import sample_of
from flipbench.core.analysis.side_effects import ComparedFigures, Spread, add_side_effects
from flipbench.core.formats.flows import DIRECTIONS, OPERATIONS, Flow, Operation
from flipbench.core.formats.metrics import METRICS, Metric, operation_of
from flipbench.core.formats.results import Comparison, Result
from flipbench.core.formats.trials import TrialSummary, metadata_readings, readings_of

# (phase, round)
_Round = tuple[int, int]
# A change smaller than this is rounding, and has no direction.
_NO_CHANGE = 1e-9


def describe_comparisons(result: Result, evidence: Evidence) -> None:
    """Sets each comparison's two levels, its other changes and side effects, and how long it was watched."""
    by_round, compared = _trials_by_round(evidence), []
    for comparison in result.comparisons:
        arm, baseline, spread = _compared_trials(comparison, evidence, by_round)
        # An arm that carried nothing has a change, and no trials.
        if comparison.change is None or comparison.change == -1:
            if evidence.plan and comparison.reason == "failed-trial":
                # Its own metric is lost, but the trials that worked still show what else got worse.
                compared.append(_compare(comparison, evidence, None, arm, baseline, spread))
            continue
        for job in (None, *dict.fromkeys(name for trial in arm for name in trial.jobs)):
            figures = _compare(comparison, evidence, job, arm, baseline, spread)
            compared.append(figures)
            changes = {metric: own / other - 1 for metric, (own, other) in figures.levels.items()}
            if job is None:
                comparison.changes = changes | {comparison.metric: comparison.change}
            else:
                comparison.job_changes[job] = changes
        if evidence.plan:
            comparison.seconds_watched = round(min(_measured_seconds(arm), _measured_seconds(baseline)), 3)
        sample = sample_of(baseline, comparison.metric)
        if sample.count and comparison.value is None:
            comparison.baseline_value = math.exp(sample.mean)
            comparison.value = comparison.baseline_value * (1 + comparison.change)
    add_side_effects(compared, result.margin)


def _compare(
    comparison: Comparison,
    evidence: Evidence,
    job: str | None,
    arm: list[TrialSummary],
    baseline: list[TrialSummary],
    spread: Spread,
) -> ComparedFigures:
    """Returns the figures that both sides have, of one job or of the whole workload.

    `read.` and `write.` are given only for a mix. A figure is left out if all the arms' trials, which the
    measurements give, show it moving the other way.
    """
    several_jobs = job is None and _has_several_jobs(comparison, evidence, arm)
    if job:
        arm, baseline = ([trial.jobs[job] for trial in side if job in trial.jobs] for side in (arm, baseline))
    evidence = evidence.of_job(job)
    keys = [(comparison.workload, name) for name in (comparison.arm, comparison.baseline)]
    own, other = _pooled(evidence, keys[0], arm), _pooled(evidence, keys[1], baseline)
    all_own, all_other = (
        levels if len(trials) == len(evidence.good[key]) else _pooled(evidence, key, evidence.good[key])
        for key, trials, levels in zip(keys, (arm, baseline), (own, other), strict=True)
    )
    mixed = any(len(trial.flows) > 1 for trial in (*arm, *baseline))
    levels = {}
    for metric in own:
        if metric in other and (mixed or operation_of(metric) in (None, "sync")):
            overall = all_own[metric] / all_other[metric] if metric in all_own and metric in all_other else 1
            if (own[metric] / other[metric] - 1) * (overall - 1) > -_NO_CHANGE:
                levels[metric] = (own[metric], other[metric])
    return ComparedFigures(comparison, job, arm, baseline, levels, spread, mixed, several_jobs)


def _pooled(evidence: Evidence, key: CellKey, trials: list[TrialSummary]) -> dict[Metric, float]:
    """Returns each metric of some of a cell's trials, pooled as its measurement pools all of them.

    Only the histogram of all of them is kept, so the percentiles of a part are geometric means.
    """
    totals: dict[Operation, Flow] = {}
    by_trial = [trial.operations for trial in trials]
    for operation in OPERATIONS:
        if flows := [operations[operation] for operations in by_trial if operation in operations]:
            totals[operation] = _one_after_another(flows)
            if len(trials) == len(evidence.good[key]):
                totals[operation].histogram = dict(evidence.histograms.get((*key, operation)) or {})
    if "metadata" in totals:
        readings = metadata_readings(totals["metadata"])
    else:
        readings = readings_of({way: totals[way] for way in DIRECTIONS if way in totals}, totals.get("sync"))
    levels = {}
    for metric in METRICS:
        values = [trial.readings[metric].value for trial in trials if metric in trial.readings]
        # A change in `cpu` from only those trials that were quiet enough could be any change at all.
        if values and (metric != "cpu" or len(values) == len(trials)):
            levels[metric] = readings[metric].value if metric in readings else geometric_mean(values)
    return levels


def _one_after_another(flows: list[Flow]) -> Flow:
    latencies = [flow.latency_total_us for flow in flows if flow.latency_total_us is not None]
    return Flow(
        ios=sum(flow.ios for flow in flows),
        bytes=sum(flow.bytes for flow in flows),
        seconds=sum(flow.seconds for flow in flows),
        latency_total_us=sum(latencies) if len(latencies) == len(flows) else None,
    )


def _has_several_jobs(comparison: Comparison, evidence: Evidence, trials: list[TrialSummary]) -> bool:
    if evidence.plan:
        return len(evidence.plan.cell(comparison.workload, comparison.arm).jobs) > 1
    return any(trial.jobs for trial in trials)


def _measured_seconds(trials: list[TrialSummary]) -> float:
    return sum(trial.ended_at - trial.started_at for trial in trials)


def _trials_by_round(evidence: Evidence) -> dict[CellKey, dict[_Round, TrialSummary]]:
    good = evidence.good_ids()
    by_round: dict[CellKey, dict[_Round, TrialSummary]] = {}
    for block in evidence.blocks:
        for trial in block.trials:
            if id(trial) in good:
                by_round.setdefault((trial.workload, trial.arm), {})[block.phase, block.round] = trial
    return by_round


def _compared_trials(
    comparison: Comparison, evidence: Evidence, by_round: dict[CellKey, dict[_Round, TrialSummary]]
) -> tuple[list[TrialSummary], list[TrialSummary], Spread]:
    keys = [(comparison.workload, name) for name in (comparison.arm, comparison.baseline)]
    if evidence.plan is None:
        return evidence.good[keys[0]], evidence.good[keys[1]], "apart"
    arm, baseline = (by_round.get(key, {}) for key in keys)
    if shared := [key for key in arm if key in baseline]:
        return [arm[key] for key in shared], [baseline[key] for key in shared], "paired"
    # A slow setting put the arms in different phases.
    return list(arm.values()), list(baseline.values()), "apart"
