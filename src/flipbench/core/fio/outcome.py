"""What one client's fio did in one trial, read from the `json+` output that the runner asks for."""

import json
import math
import os
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from flipbench.core.fio.jobs import RAMP
from flipbench.core.fio.metadata import metadata_flow, metadata_operation
from flipbench.core.fio.options import draws_block_sizes
from flipbench.core.fio.pacing import longest_gap_seconds, offered_iops
from flipbench.core.fio.syncs import sync_count, writes_and_syncs
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Direction, Flow, concurrent

# Rate-capped jobs end up to one I/O early, and fio counts whole milliseconds.
_FULL_RUNTIME_SHARE = 0.9
# fio's notes may come first. On Windows, lines end in CRLF.
_DOCUMENT_START = re.compile(r'\{\s*"fio version"')
# A job is short of its rate below this share of it, and by more than chance: so many standard deviations.
_STARVED_SHARE, _STARVED_DEVIATIONS = 0.8, 5
# Jobs of one kind can be given rates that differ by this factor.
_ONE_KIND = 1.3
_OWN_TO_A_JOB = ("name", "description", "filename", "filename_format", "offset", "stonewall", "rate", "rate_iops")


@dataclass
class FioJob:
    """One job of fio's output, with the global options among its own."""

    output: Any
    options: dict[str, str]
    flows: dict[Direction, Flow]
    # Of create, stat or delete. Such a job has no other flows.
    metadata: Flow | None = None

    @property
    def seconds(self) -> float:
        if self.metadata:
            return self.metadata.seconds
        return max((flow.seconds for flow in self.flows.values()), default=0)

    @property
    def longest_gap_seconds(self) -> float:
        return longest_gap_seconds(self.options)


@dataclass
class FioOutcome:
    flows: dict[Direction, Flow] = field(default_factory=dict)
    sync: Flow | None = None
    failure: Finding | None = None
    findings: list[Finding] = field(default_factory=list)
    # The share of I/Os issued at each depth ("1", "2", "4", ... ">=64"), averaged over the jobs.
    depth_shares: dict[str, float] = field(default_factory=dict)
    job_cpu_share: float | None = None
    metadata: Flow | None = None
    # The mean number of cores that all the jobs' threads kept busy.
    cpu_cores: float = 0
    # The part of each named job: only its flows, syncs and metadata.
    jobs: dict[str, "FioOutcome"] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        flows = [self.metadata] if self.metadata else self.flows.values()
        return max((flow.seconds for flow in flows), default=0)


def read_outcome(output: str, exit_code: int, stderr: str, jobs: int, runtime_seconds: float | None) -> FioOutcome:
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
    per_job = [_job(job, shared | job.get("job options", {})) for job in reported]
    version = document.get("fio version", "")
    outcome = _summed(per_job, version)
    outcome.failure = _failure(per_job, exit_code, said, jobs, runtime_seconds)
    for name in dict.fromkeys(job.options["description"] for job in per_job if "description" in job.options):
        alike = [job for job in per_job if job.options.get("description") == name]
        outcome.jobs[unquote(name)] = _summed(alike, version)
    if outcome.seconds:
        cpu_seconds = sum((job.output["usr_cpu"] + job.output["sys_cpu"]) / 100 * job.seconds for job in per_job)
        outcome.cpu_cores = cpu_seconds / outcome.seconds
    if starved := _starved_job(per_job):
        outcome.findings.append(starved)
    outcome.job_cpu_share = max(((job["usr_cpu"] + job["sys_cpu"]) / 100 for job in reported), default=None)
    for job in reported:
        for depth, percent in job["iodepth_level"].items():
            if percent:
                share = percent / 100 / len(reported)
                outcome.depth_shares[depth] = outcome.depth_shares.get(depth, 0) + share
    return outcome


def _job(output: Any, options: dict[str, str]) -> FioJob:
    if metadata_operation(options):
        return FioJob(output, options, {}, metadata_flow(output))
    return FioJob(output, options, _flows(output))


def _summed(jobs: list[FioJob], fio_version: str) -> FioOutcome:
    flows, sync = total_of(jobs, fio_version)
    metadata = [job.metadata for job in jobs if job.metadata]
    return FioOutcome(flows=flows, sync=sync, metadata=concurrent(metadata) if metadata else None)


def _flows(job: Any) -> dict[Direction, Flow]:
    """Returns what one job did, as fio timed it: without the wait for syncs."""
    flows: dict[Direction, Flow] = {}
    for direction in DIRECTIONS:
        side = job[direction]
        if side["total_ios"] and side["runtime"] and side["io_bytes"]:
            flows[direction] = Flow(
                ios=side["total_ios"],
                bytes=side["io_bytes"],
                seconds=side["runtime"] / 1000,
                latency_total_us=side["lat_ns"]["mean"] * side["total_ios"] / 1000,
                histogram=side["lat_ns"].get("bins") or side["clat_ns"].get("bins", {}),
                includes_submission="bins" in side["lat_ns"],
            )
    return flows


def total_of(jobs: list[FioJob], fio_version: str) -> tuple[dict[Direction, Flow], Flow | None]:
    """Returns the flows of jobs that ran together, with the wait for syncs in the writes, and the syncs alone."""
    parts: dict[Direction, list[Flow]] = {direction: [] for direction in DIRECTIONS}
    # Adding the waits is slow, so it is done once for all the jobs that have the same options.
    syncing: dict[str, list[FioJob]] = {}
    for job in jobs:
        for direction, flow in job.flows.items():
            if direction == "write" and sync_count(job.output):
                alike = {key: value for key, value in job.options.items() if key not in _OWN_TO_A_JOB}
                syncing.setdefault(str(sorted(alike.items())), []).append(job)
            else:
                parts[direction].append(flow)
    syncs = []
    for group in syncing.values():
        writes = concurrent([job.flows["write"] for job in group])
        writes, sync = writes_and_syncs([job.output for job in group], writes, group[0].options, fio_version)
        parts["write"].append(writes)
        syncs.append(sync)
    flows = {direction: concurrent(found) for direction, found in parts.items() if found}
    return flows, concurrent(syncs) if syncs else None


def _starved_job(jobs: list[FioJob]) -> Finding | None:
    """Returns a finding if a job fell far short of its rate, where jobs of other kinds hide that in the total."""
    rates = [offered_iops(job.options) for job in jobs]
    totals = [sum(each) for each in rates]
    if max(totals, default=0) <= _ONE_KIND * min(totals, default=0):
        return None
    for job, offered in zip(jobs, rates, strict=True):
        if not job.flows or draws_block_sizes(dict(job.options)):
            continue
        # In a mix, one direction's cap holds the other back, so both must be short.
        counts = [
            (job.flows[direction].ios if direction in job.flows else 0, rate * job.seconds)
            for direction, rate in zip(DIRECTIONS, offered, strict=False)
            if rate
        ]
        short = (done < min(due * _STARVED_SHARE, due - _STARVED_DEVIATIONS * math.sqrt(due)) for done, due in counts)
        if counts and all(short):
            share = max(done / due for done, due in counts)
            return new_finding("rate-not-reached", f"One job reached {share:.0%} of the rate that was offered to it.")
    return None


def _failure(
    reported: list[FioJob], exit_code: int, said: str, jobs: int, runtime_seconds: float | None
) -> Finding | None:
    if error := next((job.output["error"] for job in reported if job.output["error"]), 0):
        return new_finding("io-error", f"fio stopped with error {error}, {os.strerror(error)}. {said}".strip())
    if exit_code == 128 or exit_code < 0:
        return new_finding("interrupted", "fio was stopped by a signal.")
    if not any(job.seconds for job in reported) and not exit_code:
        return new_finding("no-io", "No I/O finished during the trial.")
    working = sum(1 for job in reported if job.seconds or job.longest_gap_seconds > (runtime_seconds or math.inf))
    if 0 < working < jobs:
        return new_finding("lost-job", f"Only {working} of {jobs} jobs did any I/O. {said}".strip())
    if exit_code:
        return new_finding("io-error", f"fio exited with code {exit_code}. {said}".strip())
    for job in sorted(reported, key=lambda job: job.seconds):
        if runtime_seconds and job.seconds + job.longest_gap_seconds < runtime_seconds * _FULL_RUNTIME_SHARE:
            return new_finding("interrupted", f"A job ended after {job.seconds:g} s of its {runtime_seconds:g} s.")
    return None
