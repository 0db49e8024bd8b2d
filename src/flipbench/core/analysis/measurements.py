"""The figures of one workload under one arm."""

import math
from statistics import fmean

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.flows import Operation, percentiles_us
from flipbench.core.formats.metrics import Metric, higher_is_better
from flipbench.core.formats.results import Figures, JobMeasurement, Measurement
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.measure.command import mean_figures
from flipbench.core.measure.cpu import cpu_figures
from flipbench.core.stats import intervals
from flipbench.core.stats.intervals import Estimate, Sample
from flipbench.core.stats.pooling import ShortLevel
from flipbench.core.study.model import FULL_RUNTIME_SECONDS


def sample_of(trials: list[TrialSummary], metric: Metric) -> Sample:
    """Returns the sample of those counted trials that have the metric. Short ones are pooled."""
    measured = [trial for trial in trials if metric in trial.readings]
    if measured and measured[0].length == "short":
        level = ShortLevel()
        for trial in measured:
            level.add(trial.readings, metric)
        return level.sample()
    sample = Sample()
    for trial in measured:
        sample.add(trial.readings[metric])
    return sample


def measure(evidence: Evidence, workload: str, arm: str, metric: Metric) -> Measurement:
    """Summarizes one cell's trials.

    Its interval is a plain 95% one, for description: the study's overall confidence does not cover it.
    """
    good, failed = evidence.good.get((workload, arm), []), evidence.failed.get((workload, arm), [])
    sample = sample_of(good, metric)
    found = _level(sample, good)
    findings = [finding for trial in (*failed, *good) for finding in (trial.failure, *trial.findings) if finding]
    job_names = dict.fromkeys(name for trial in good for name in trial.jobs)
    return Measurement(
        workload=workload,
        arm=arm,
        trials=len(good),
        failed_trials=len(failed),
        metric=metric,
        value=found.ratio if sample.count else None,
        interval=found.ratios,
        read=_figures(evidence, workload, arm, "read"),
        write=_figures(evidence, workload, arm, "write"),
        trim=_figures(evidence, workload, arm, "trim"),
        sync=_figures(evidence, workload, arm, "sync"),
        metadata=_figures(evidence, workload, arm, "metadata"),
        cpu=cpu_figures(good),
        command=mean_figures(good),
        jobs=[_measure_job(evidence, workload, arm, metric, name) for name in job_names],
        findings=[*{finding.code: finding for finding in reversed(findings)}.values()],
    )


def _level(sample: Sample, trials: list[TrialSummary]) -> Estimate:
    """Returns the level of a cell's trials, with a plain 95% interval.

    Noise is slow, so short trials that lie close together share theirs. They count only as many times as they fill a
    full-length trial.
    """
    found = intervals.estimate(sample, intervals.STUDY_ALPHA)
    if found.half_width is None or trials[0].length != "short":
        return found
    seconds = sum(trial.ended_at - trial.started_at for trial in trials)
    independent = min(max(seconds / FULL_RUNTIME_SECONDS, 1), sample.count)
    return Estimate(found.mean, found.half_width * math.sqrt(sample.count / independent))


def _measure_job(evidence: Evidence, workload: str, arm: str, workload_metric: Metric, name: str) -> JobMeasurement:
    """Returns a job's own figures. It is followed on a metric that it has a bound on, or else on one that it has.

    The throughput of a job with a rate would hardly move, so its latency is followed instead.
    """
    own = evidence.of_job(name)
    candidates: list[Metric] = [workload_metric, "latency"]
    if plan := evidence.plan:
        bounds = plan.workloads[plan.workload_numbers[workload]].bounds
        candidates = [*(bound.metric for bound in bounds if bound.job == name), *candidates]
        options = plan.cell(workload, arm).of_job(name).jobs[0]
        if "rate" in options or "rate_iops" in options:
            candidates = [metric for metric in candidates if not higher_is_better(metric)]
    trials = own.good[workload, arm]
    metric = next((each for each in candidates if sample_of(trials, each).count), workload_metric)
    found = measure(own, workload, arm, metric)
    return JobMeasurement(name=name, **{key: value for key, value in found if key in JobMeasurement.model_fields})


def _figures(evidence: Evidence, workload: str, arm: str, operation: Operation) -> Figures | None:
    good = evidence.good.get((workload, arm), [])
    flows = [flow for trial in good if (flow := trial.operations.get(operation))]
    if not flows:
        return None
    histogram = dict(evidence.histograms.get((workload, arm, operation)) or {})
    # Percentiles cannot be averaged, so without a histogram only a single run has them.
    percentiles = percentiles_us(histogram) or (flows[0].percentiles_us if len(flows) == 1 else {})
    timed = [flow for flow in flows if flow.latency_mean_us is not None]
    return Figures(
        iops=sum(flow.ios for flow in flows) / sum(flow.seconds for flow in flows),
        bytes_per_second=sum(flow.bytes for flow in flows) / sum(flow.seconds for flow in flows),
        latency_mean_us=fmean([f.latency_mean_us or 0 for f in timed], [f.ios for f in timed]) if timed else None,
        latency_p50_us=percentiles.get("50"),
        latency_p90_us=percentiles.get("90"),
        latency_p99_us=percentiles.get("99"),
        latency_p99_9_us=percentiles.get("99.9"),
        latency_p95_us=percentiles.get("95"),
        latency_p99_99_us=percentiles.get("99.99"),
        includes_submission=any(flow.includes_submission for flow in flows),
        includes_sync=operation == "write" and any(trial.sync for trial in good),
        ios=sum(flow.ios for flow in flows),
    )
