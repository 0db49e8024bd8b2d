"""Summarizes one trial from its clients' output, by summing totals and merging histograms."""

from collections.abc import Iterable
from itertools import zip_longest

from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, concurrent, percentiles_us
from flipbench.core.formats.metrics import percentile_of
from flipbench.core.formats.tasks import MEMORY_FILESYSTEMS, TrialReport
from flipbench.core.formats.trials import TrialSummary, metadata_readings, readings_of
from flipbench.core.measure.cpu import client_load, cpu_reading, total_load
from flipbench.core.measure.layouts import total_layout
from flipbench.core.measure.outcome import FioOutcome, read_outcome

# Clients that ran together for less of the trial than this are noted; for less than half, their sum is void.
_GOOD_OVERLAP = 0.95
_MIN_OVERLAP = 0.5
_NOTABLE_OFFSET_SECONDS = 1


def summarize_trial(
    name: str,
    workload: str,
    arm: str,
    jobs: int,
    runtime_seconds: float | None,
    runs: Iterable[tuple[TrialReport, str]],
) -> TrialSummary:
    """Returns one trial, summed over `runs`: each client's report and fio output, read one at a time."""
    reports, outcomes = [], []
    for report, output in runs:
        reports.append(report)
        outcomes.append(_outcome(report, output, jobs, runtime_seconds))
    seconds = max(outcome.seconds for outcome in outcomes)
    ended_at = max(report.ended_at for report in reports)
    started_at = ended_at - seconds if seconds else min(report.started_at for report in reports)
    blank = TrialSummary(name=name, workload=workload, arm=arm, started_at=started_at, ended_at=ended_at)
    trial = _with_figures(blank, outcomes)
    for job in dict.fromkeys(job for outcome in outcomes for job in outcome.jobs):
        trial.jobs[job] = _with_figures(blank, [outcome.jobs[job] for outcome in outcomes if job in outcome.jobs])
    if any(report.filesystem in MEMORY_FILESYSTEMS for report in reports):
        # There, memory is the storage.
        for part in (trial, *trial.jobs.values()):
            part.findings = [finding for finding in part.findings if finding.code != "fits-in-cache"]
    trial.failure = next((outcome.failure for outcome in outcomes if outcome.failure), None)
    for depth in sorted({depth for outcome in outcomes for depth in outcome.depth_shares}):
        trial.depth_shares[depth] = sum(outcome.depth_shares.get(depth, 0) for outcome in outcomes) / len(outcomes)
    trial.bytes_per_second = [*map(sum, zip_longest(*(r.bytes_per_second for r in reports), fillvalue=0.0))]
    trial.job_cpu_share = max((o.job_cpu_share for o in outcomes if o.job_cpu_share is not None), default=None)
    trial.loads = [report.load for report in reports]
    trial.layout = total_layout(reports[0].layouts.values())
    clients = list(zip(reports, outcomes, strict=True))
    trial.cpu = total_load([client_load(report, outcome.cpu_cores, outcome.seconds) for report, outcome in clients])
    if reading := cpu_reading(trial):
        trial.readings["cpu"] = reading
    starts = [report.started_at for report in reports]
    if trial.metadata:
        # fio first looks up every file, which can take longer than the trial, and not equally long on each client.
        starts = [report.ended_at - outcome.seconds for report, outcome in clients]
    skew = max(starts) - min(starts)
    if seconds and (overlap := max(1 - skew / seconds, 0)) < _GOOD_OVERLAP:
        finding = _skewed(skew, overlap)
        trial.findings.append(finding)
        trial.failure = trial.failure or (finding if overlap < _MIN_OVERLAP else None)
    _note_clocks(trial, reports)
    return trial


def _with_figures(blank: TrialSummary, outcomes: list[FioOutcome]) -> TrialSummary:
    """Returns a copy of `blank` with the flows of all the clients, and their readings and findings."""
    trial = blank.model_copy(deep=True)
    for direction in DIRECTIONS:
        if parts := [outcome.flows[direction] for outcome in outcomes if direction in outcome.flows]:
            trial.flows[direction] = concurrent(parts)
    if syncs := [outcome.sync for outcome in outcomes if outcome.sync]:
        trial.sync = concurrent(syncs)
    if metadata := [outcome.metadata for outcome in outcomes if outcome.metadata]:
        trial.metadata = concurrent(metadata)
    trial.readings = metadata_readings(trial.metadata) if trial.metadata else readings_of(trial.flows, trial.sync)
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.parts):
        trial.parts[name] = concurrent([outcome.parts[name] for outcome in outcomes if name in outcome.parts])
    for metric, reading in trial.readings.items() if trial.parts else ():
        if (percentile := percentile_of(metric)) and len(flows := trial.flows_behind(metric)) == 1:
            value = percentiles_us(flows[0].histogram, [percentile]).get(percentile, reading.value)
            trial.readings[metric] = reading._replace(value=value)
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    trial.findings = [*{finding.code: finding for finding in reversed(findings)}.values()]
    return trial


def _outcome(report: TrialReport, output: str, jobs: int, runtime_seconds: float | None) -> FioOutcome:
    if report.timed_out:
        seconds = report.ended_at - report.started_at
        return FioOutcome(failure=new_finding("interrupted", f"fio stalled, and was stopped after {seconds:.0f} s."))
    outcome = read_outcome(output, report.exit_code, report.stderr, jobs, runtime_seconds, report.on_windows)
    if report.write_back_error and not outcome.failure:
        message = f"Writes that fio counted may not have reached the storage ({report.write_back_error})."
        outcome.failure = new_finding("io-error", message, "Check the target's space, quota and health.")
    return outcome


def _skewed(skew_seconds: float, overlap: float) -> Finding:
    message = f"Clients started {skew_seconds:.1f} s apart, so they ran together for {overlap:.0%} of a trial."
    return new_finding("start-skew", message)


def _note_clocks(trial: TrialSummary, reports: list[TrialReport]) -> None:
    """Fails a trial of several clients if a clock is unchecked, since they may never have run at the same time."""
    error = next((report.clock_error for report in reports if report.clock_error), None)
    offset = max((report.clock_offset_seconds for report in reports), key=abs)
    if error and len(reports) > 1:
        message = f"A client's clock could not be checked, so the clients may not have run together: {error}."
        trial.failure = trial.failure or new_finding("clock-off", message)
    elif abs(offset) >= _NOTABLE_OFFSET_SECONDS:
        direction = "ahead of" if offset > 0 else "behind"
        message = f"A client's clock was {abs(offset):,.0f} s {direction} AWS's. Its times were corrected."
        trial.findings.append(new_finding("clock-off", message))
