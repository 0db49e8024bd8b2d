"""Findings about what a trial of create, stat or delete really measured."""

from statistics import median

from flipbench.core import units
from flipbench.core.analysis.evidence import Evidence
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import percentile_of
from flipbench.core.formats.trials import TrialSummary
from flipbench.core.measure.accounts import CACHED_STAT_REMEDY, CACHED_STAT_US, cached_stat_us
from flipbench.core.planning.plan import Arm, Cell

_NOTABLE_SHARE = 0.1
_SHORT_SECONDS = 0.25


def metadata_findings(cell: Cell, system: str, evidence: Evidence, workload: str, arm: str) -> list[Finding]:
    """Returns the findings of one measurement. One that moves data has none."""
    seconds = [trial.metadata.seconds for trial in evidence.good[workload, arm] if trial.metadata]
    findings = []
    if seconds and cell.runtime_seconds is None and median(seconds) < _SHORT_SECONDS:
        message = f"A trial took only {median(seconds) * 1000:.0f} ms, so it may end before the journal is written."
        findings.append(new_finding("short-run", message, "Raise nrfiles, until a trial takes some seconds."))
    histogram = evidence.histograms.get((workload, arm, "metadata"))
    if histogram and cell.metadata_operation == "stat":
        limit_us = cached_stat_us(on_windows=system == "windows")
        share = sum(count for ns, count in histogram.items() if ns < limit_us * 1000) / histogram.total()
        if share >= _NOTABLE_SHARE:
            quick = f"{share:.0%} of stats took under {units.format_latency(limit_us)}"
            message = f"{quick}, so they came from the client's cache."
            findings.append(new_finding("fits-in-cache", message, CACHED_STAT_REMEDY))
    return findings


def cached_stats_warning(cell: Cell, arm: Arm) -> Finding | None:
    """Returns, for a plan, a warning if the client will answer a cell's stats from its memory."""
    if cell.metadata_operation != "stat" or arm.settings.get("nfs.actimeo") == 0:
        return None
    return new_finding("fits-in-cache", "The client's cache is likely to answer its stats.", CACHED_STAT_REMEDY)


def uncached_share(trial: TrialSummary) -> float:
    """Returns the largest share of a trial's stats that can have reached a server, going by its percentiles."""
    shares = [1.0]
    for metric, reading in trial.readings.items():
        percentile = percentile_of(metric)
        if percentile and reading.value < CACHED_STAT_US:
            shares.append(1 - float(percentile) / 100)
    return min(shares)
