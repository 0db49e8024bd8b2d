"""Changes the verdicts that an interval gives, but that the work behind it does not support.

A latency means little at less load than was offered. A percentile of a trial with too few I/Os is only that trial's
slowest few, which are usually quicker than the true tail.
"""

from flipbench.core.analysis.cpu import withheld_finding
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Operation, merge_histograms, percentiles_us
from flipbench.core.formats.metrics import Metric, ios_needed, is_latency, operation_of, percentile_of
from flipbench.core.formats.results import Comparison, Expectation, Measurement, Result
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.planning.method import Method
from flipbench.core.planning.plan import Plan
from flipbench.core.study.workloads import Bound

_SYNCS_LEFT_OUT = "Trials that version 0.1 ran leave the wait for fsync out of their percentiles."


def check_support(result: Result, plan: Plan, evidence: Evidence) -> None:
    """Changes the verdicts that the work behind them does not support.

    Call it once the measurements have their findings.
    """
    for measurement in result.measurements:
        bounds = plan.workloads[plan.workload_numbers[measurement.workload]].bounds
        cell = (measurement.workload, measurement.arm)
        judged = dict.fromkeys([(None, measurement.metric), *((bound.job, bound.metric) for bound in bounds)])
        shortages = {(job, metric): _shortage(evidence.of_job(job), *cell, metric) for job, metric in judged}
        for (job, _), finding in shortages.items():
            if finding:
                measurement.findings.append(finding.reworded(f"Job '{job}': {finding.message}") if job else finding)
        if (None, "cpu") in judged:
            _explain_withheld_cpu(measurement.findings, evidence, measurement.workload, [measurement.arm])
        by_text = {(bound.job, bound.metric, bound.text): bound for bound in bounds}
        for expectation in measurement.expectations:
            if bound := by_text.get((expectation.job, expectation.metric, expectation.bound)):
                if shortages[bound.job, bound.metric]:
                    _check_against_all_trials(expectation, bound, measurement, evidence.of_job(bound.job))
                if _leaves_out_syncs(plan, evidence, *cell, bound.metric):
                    _check_without_syncs(expectation, bound)
                _check_rate(expectation, bound, measurement)
    for comparison in result.comparisons:
        check_enough_ios(comparison, evidence, plan.margin)
        arms = [comparison.arm, comparison.baseline]
        left_out = any(_leaves_out_syncs(plan, evidence, comparison.workload, arm, comparison.metric) for arm in arms)
        if left_out and comparison.verdict != "invalid":
            comparison.verdict, comparison.rounds_to_decide = "undecided", None
            comparison.findings.append(new_finding("options-differ", _SYNCS_LEFT_OUT, "Run the study again."))
        if comparison.metric == "cpu":
            _explain_withheld_cpu(comparison.findings, evidence, comparison.workload, arms)


def _explain_withheld_cpu(findings: list[Finding], evidence: Evidence, workload: str, arms: list[str]) -> None:
    """Puts a finding with the figures in place of the tally's, which has none."""
    if finding := withheld_finding([trial for arm in arms for trial in evidence.good.get((workload, arm), [])]):
        findings[:] = [*(known for known in findings if known.code != finding.code), finding]


def _leaves_out_syncs(plan: Plan, evidence: Evidence, workload: str, arm: str, metric: Metric) -> bool:
    """Returns whether a percentile of a job that syncs rests on any trial of version 0.1, which did not time syncs."""
    if plan.method != Method() or not percentile_of(metric):
        return False
    jobs = plan.cell(workload, arm).jobs
    syncs = any(job.get(option) not in (None, 0, "0") for job in jobs for option in ("fsync", "fdatasync"))
    return syncs and any("write" in trial.flows and not trial.sync for trial in evidence.good.get((workload, arm), []))


def _check_without_syncs(expectation: Expectation, bound: Bound) -> None:
    """Keeps only a verdict of being over the limit, which the missing wait could not undo."""
    over_limit = "met" if bound.at_least else "missed"
    if expectation.verdict != over_limit:
        expectation.verdict, expectation.reason = "undecided", _SYNCS_LEFT_OUT


def _check_rate(expectation: Expectation, bound: Bound, measurement: Measurement) -> None:
    slow = next((finding for finding in measurement.findings if finding.code == "rate-not-reached"), None)
    if slow and is_latency(bound.metric) and not bound.at_least:
        expectation.verdict = "missed"
        expectation.reason = f"The bound is for the whole offered load. {slow.message}"


def _check_against_all_trials(
    expectation: Expectation, bound: Bound, measurement: Measurement, evidence: Evidence
) -> None:
    # What a short trial shows is at most the true tail, so being over a limit is the one thing it can prove.
    over_limit = "met" if bound.at_least else "missed"
    pooled = _pooled(evidence, measurement.workload, measurement.arm, bound.metric)
    if pooled is None:
        supported = expectation.verdict == over_limit
    else:
        supported = (pooled > bound.limit) == (expectation.verdict == over_limit)
    if not supported and expectation.verdict != "undecided":
        expectation.verdict = "undecided"
        expectation.reason = f"A trial has too few I/Os to show its {bound.metric}."


def check_enough_ios(comparison: Comparison, evidence: Evidence, margin: float) -> None:
    """Notes a percentile from trials that are too short, and keeps its verdict only if all their I/Os say the same."""
    cells = [(comparison.workload, arm, comparison.metric) for arm in (comparison.arm, comparison.baseline)]
    shortage = _shortage(evidence, *cells[0]) or _shortage(evidence, *cells[1])
    if not shortage or comparison.verdict == "invalid":
        return
    if all(finding.code != shortage.code for finding in comparison.findings):
        comparison.findings.append(shortage)
    arm, baseline = (_pooled(evidence, *cell) for cell in cells)
    agrees = {}
    if arm and baseline:
        change = arm / baseline - 1
        agrees = {"same": abs(change) <= margin, "worse": change > margin, "better": change < -margin}
    if not agrees.get(comparison.verdict):
        comparison.verdict, comparison.rounds_to_decide = "undecided", None


def _shortage(evidence: Evidence, workload: str, arm: str, metric: Metric) -> Finding | None:
    """Returns a finding if the usual trial has too few I/Os for the metric."""
    trials = evidence.good.get((workload, arm), [])
    if not trials or not percentile_of(metric):
        return None
    counts = sorted(_io_count(trial, metric) for trial in trials)
    usual, needed = counts[len(counts) // 2], ios_needed(metric)
    if usual >= needed:
        return None
    noun = "syncs" if operation_of(metric) == "sync" else "I/Os"
    message = f"A trial has about {usual:,} {noun}, and {metric} needs {needed:,}, so the true tail may be slower."
    return new_finding("too-few-ios", message)


def _io_count(trial: TrialSummary, metric: Metric) -> int:
    """Returns how many of a trial's I/Os a metric covers."""
    if not (trial.flows or trial.metadata or operation_of(metric)):
        # Output of fio's `unified_rw_reporting` has readings, but no direction to keep its I/O under.
        return round(trial.operations_per_second * (trial.ended_at - trial.started_at))
    return sum(flow.ios for operation, flow in trial.operations.items() if operation in _operations(metric))


def _pooled(evidence: Evidence, workload: str, arm: str, metric: Metric) -> float | None:
    """Returns a percentile over all trials together, or None if even they have too few I/Os."""
    histogram = merge_histograms(evidence.histograms.get((workload, arm, each), {}) for each in _operations(metric))
    percentile = percentile_of(metric)
    if not percentile or sum(histogram.values()) < ios_needed(metric):
        return None
    return percentiles_us(histogram, [percentile])[percentile]


def _operations(metric: Metric) -> tuple[Operation, ...]:
    operation = operation_of(metric)
    return (operation,) if operation else (*DIRECTIONS, "metadata")
