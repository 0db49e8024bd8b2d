"""What one client's fio did in one trial, read from the `json+` output that the runner asks for."""

import json
import math
import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from flipbench.core import units
from flipbench.core.fio.jobs import RAMP
from flipbench.core.fio.metadata import metadata_operation
from flipbench.core.fio.options import syncs_writes
from flipbench.core.fio.pacing import longest_gap_seconds
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Direction, Flow, concurrent, percentiles_us
from flipbench.core.measure import accounts
from flipbench.core.measure.fio_job import FioJob
from flipbench.core.measure.job_kinds import independent_parts, job_kinds

# Rate-capped jobs end up to one I/O early, and fio counts whole milliseconds.
_FULL_RUNTIME_SHARE = 0.9
# fio's notes may come first. On Windows, lines end in CRLF.
_DOCUMENT_START = re.compile(r'\{\s*"fio version"')


@dataclass
class FioOutcome:
    flows: dict[Direction, Flow] = field(default_factory=dict)
    sync: Flow | None = None
    parts: dict[str, Flow] = field(default_factory=dict)
    failure: Finding | None = None
    findings: list[Finding] = field(default_factory=list)
    # The share of I/Os issued at each depth ("1", "2", "4", ... ">=64"), averaged over the jobs.
    depth_shares: dict[str, float] = field(default_factory=dict)
    job_cpu_share: float | None = None
    metadata: Flow | None = None
    # The mean number of cores that all the jobs' threads kept busy.
    cpu_cores: float = 0
    # The part of each named job: only its flows, syncs, metadata and findings.
    jobs: dict[str, "FioOutcome"] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        flows = [self.metadata] if self.metadata else self.flows.values()
        return max((flow.seconds for flow in flows), default=0)


def read_outcome(
    output: str, exit_code: int, stderr: str, jobs: int, runtime_seconds: float | None, on_windows: bool = False
) -> FioOutcome:
    """Returns what one run of fio did, and why it is not a valid trial, if it is not.

    A trial is valid when fio exits 0 and every job has no error, some I/O and its full runtime.
    Raises if the output is damaged: fio never exits 0 without writing it whole.
    """
    found = _DOCUMENT_START.search(output)
    start = found.start() if found else 0
    said = " ".join(f"{stderr} {output[:start]}".split())[:300]
    try:
        document = json.JSONDecoder().raw_decode(output, start)[0]
        reported = [job for job in document["jobs"] if job["error"] or not job.get("jobname", "").startswith(RAMP)]
    except (ValueError, KeyError, TypeError):
        if exit_code == 0:
            raise
        return FioOutcome(failure=new_finding("io-error", f"fio gave no results (exit code {exit_code}). {said}"))
    shared = document.get("global options", {})
    per_job = [FioJob.of(job, shared | job.get("job options", {})) for job in reported]
    outcome = _summed(per_job, document, on_windows)
    outcome.failure = _failure(per_job, exit_code, said, jobs, runtime_seconds)
    for name in dict.fromkeys(job.options["description"] for job in per_job if "description" in job.options):
        alike = [job for job in per_job if job.options.get("description") == name]
        outcome.jobs[unquote(name)] = _summed(alike, document, on_windows)
    if outcome.seconds:
        outcome.cpu_cores = sum(job.cpu_share * job.seconds for job in per_job) / outcome.seconds
    if runtime_seconds and not outcome.failure:
        out_of_space = _out_of_space(per_job, outcome.seconds, runtime_seconds)
        outcome.findings += out_of_space or _filled_early(per_job, outcome.seconds, runtime_seconds)
    elif not outcome.failure:
        unpaced_seconds = [job.seconds for job in per_job if not job.is_paced]
        outcome.findings += accounts.ran_alone(max((job.seconds for job in per_job), default=0), unpaced_seconds)
    outcome.job_cpu_share = max((job.cpu_share for job in per_job), default=None)
    for job in reported:
        for depth, percent in job["iodepth_level"].items():
            if percent:
                share = percent / 100 / len(reported)
                outcome.depth_shares[depth] = outcome.depth_shares.get(depth, 0) + share
    return outcome


def _summed(jobs: list[FioJob], document: Any, on_windows: bool) -> FioOutcome:
    by_key = job_kinds(jobs, document.get("fio version", ""))
    kinds = by_key.values()
    by_side = {side: [kind.flows[side] for kind in kinds if side in kind.flows] for side in DIRECTIONS}
    syncs, metadata = [kind.sync for kind in kinds if kind.sync], [job.metadata for job in jobs if job.metadata]
    from_memory = _from_memory(jobs, document, "read") or _from_memory(jobs, document, "write")
    return FioOutcome(
        flows={side: concurrent(flows) for side, flows in by_side.items() if flows},
        sync=concurrent(syncs) if syncs else None,
        metadata=concurrent(metadata) if metadata else None,
        parts=independent_parts(by_key),
        findings=[finding for kind in kinds for finding in kind.findings]
        + from_memory
        + _cached_stats(jobs, on_windows),
    )


def _from_memory(jobs: list[FioJob], document: Any, side: Direction) -> list[Finding]:
    """Returns a finding if most of the direct reads, or of the direct writes with no sync, never reached a device."""
    direct = [job for job in jobs if side in job.flows and job.options.get("direct") == "1"]
    flows = [job.flows[side] for job in direct if side == "read" or not syncs_writes(job.options)]
    if not (flows and (flow := concurrent(flows)).histogram):
        return []
    median_us = percentiles_us(flow.histogram, ["50"])["50"]
    # Some devices, such as those of NVMe multipath, keep no counters at all.
    disks = [disk for disk in document.get("disk_util") or [] if disk["read_ios"] or disk["write_ios"]]
    seen = max((disk[f"{side}_ios"] + disk[f"{side}_merges"] for disk in disks), default=None)
    if not accounts.answered_by_memory(median_us, flow.bytes / flow.ios, flow.ios, seen, flow.seconds):
        return []
    message = f"Direct {side}s took {units.format_latency(median_us)}, so memory answered them, and not the storage."
    if seen is not None and seen < flow.ios / 2:
        message += f" In one trial the device saw {seen:,} {side}s, of {flow.ios:,}."
    otherwise = "use a working_set well above the client's memory" if side == "read" else "add end_fsync: 1"
    return [new_finding("fits-in-cache", message, f"Mount it so that direct I/O passes the cache, or {otherwise}.")]


def _cached_stats(jobs: list[FioJob], on_windows: bool) -> list[Finding]:
    """Returns a finding if most of the stats never left the client."""
    flows = [job.metadata for job in jobs if job.metadata and metadata_operation(job.options) == "stat"]
    if not (flows and (histogram := concurrent(flows).histogram)):
        return []
    median_us = percentiles_us(histogram, ["50"])["50"]
    if median_us >= accounts.cached_stat_us(on_windows):
        return []
    message = f"Stats took {units.format_latency(median_us)}, so they came from the client's cache."
    return [new_finding("fits-in-cache", message, accounts.CACHED_STAT_REMEDY)]


def _out_of_space(jobs: list[FioJob], seconds: float, runtime_seconds: float) -> list[Finding]:
    """Returns a finding if any job ended early because it had written the bytes that the space check allowed it."""
    limited = (job for job in jobs if "io_size" in job.options and job.ended_at_its_size)
    first_seconds = min((job.seconds for job in limited), default=runtime_seconds)
    if first_seconds >= runtime_seconds * _FULL_RUNTIME_SHARE:
        return []
    remedy = "Give it files that fit whole: lower size, or add capacity."
    if first_seconds < seconds * _FULL_RUNTIME_SHARE:
        message = f"A job used up its share of the space after {first_seconds:.3g} s, and the others ran without it "
        message += f"until {seconds:.3g} s, so the load was not the stated one."
        return [new_finding("mix-differs", message, remedy)]
    message = f"Writes passed the storage's published limits, so a trial of {runtime_seconds:g} s used up the "
    message += f"space that it was allowed after {seconds:.3g} s."
    return [new_finding("short-run", message, remedy)]


def _filled_early(jobs: list[FioJob], seconds: float, runtime_seconds: float) -> list[Finding]:
    if seconds >= runtime_seconds / 2 or not all(job.ended_at_its_size for job in jobs):
        return []
    message = f"The fresh files were full after {seconds:.2g} s, which ended a trial of {runtime_seconds:g} s."
    return [new_finding("short-run", message, "Raise size, to measure for longer.")]


def _failure(
    reported: list[FioJob], exit_code: int, said: str, jobs: int, runtime_seconds: float | None
) -> Finding | None:
    if error := next((job.output["error"] for job in reported if job.output["error"]), 0):
        return new_finding("io-error", f"fio stopped with error {error}, {os.strerror(error)}. {said}".strip())
    if exit_code == 128 or exit_code < 0:
        return new_finding("interrupted", "fio was stopped by a signal.")
    if not any(job.seconds for job in reported) and not exit_code:
        return new_finding("no-io", "No I/O finished during the trial.")
    limit_seconds = runtime_seconds or math.inf
    working = sum(1 for job in reported if job.seconds or longest_gap_seconds(job.options) > limit_seconds)
    if 0 < working < jobs:
        return new_finding("lost-job", f"Only {working} of {jobs} jobs did any I/O. {said}".strip())
    if exit_code:
        return new_finding("io-error", f"fio exited with code {exit_code}. {said}".strip())
    for job in sorted(reported, key=lambda job: job.seconds) if runtime_seconds else ():
        is_short = job.seconds + longest_gap_seconds(job.options) < limit_seconds * _FULL_RUNTIME_SHARE
        if is_short and not job.ended_at_its_size:
            return new_finding("interrupted", f"A job ended after {job.seconds:g} s of its {runtime_seconds:g} s.")
    return None
