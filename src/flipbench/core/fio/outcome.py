"""What one client's fio did in one trial, read from the `json+` output that the runner asks for."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any

from flipbench.core.fio.jobs import RAMP
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Direction, Flow, concurrent

# Rate-capped jobs end up to one I/O early, and fio counts whole milliseconds.
_FULL_RUNTIME_SHARE = 0.9
# fio's notes may come first. On Windows, lines end in CRLF.
_DOCUMENT_START = re.compile(r'\{\s*"fio version"')


@dataclass
class FioOutcome:
    flows: dict[Direction, Flow] = field(default_factory=dict)
    failure: Finding | None = None
    # The share of I/Os issued at each depth ("1", "2", "4", ... ">=64"), averaged over the jobs.
    depth_shares: dict[str, float] = field(default_factory=dict)
    job_cpu_share: float | None = None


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
    per_job = [_flows(job, int((shared | job.get("job options", {})).get("iodepth", 1))) for job in reported]
    outcome = FioOutcome(failure=_failure(reported, per_job, exit_code, said, jobs, runtime_seconds))
    outcome.job_cpu_share = max(((job["usr_cpu"] + job["sys_cpu"]) / 100 for job in reported), default=None)
    for direction in DIRECTIONS:
        if flows := [job[direction] for job in per_job if direction in job]:
            outcome.flows[direction] = concurrent(flows)
    for job in reported:
        for depth, percent in job["iodepth_level"].items():
            if percent:
                share = percent / 100 / len(reported)
                outcome.depth_shares[depth] = outcome.depth_shares.get(depth, 0) + share
    return outcome


def _flows(job: Any, depth: int) -> dict[Direction, Flow]:
    flows: dict[Direction, Flow] = {}
    for direction in DIRECTIONS:
        side = job[direction]
        if not (side["total_ios"] and side["runtime"] and side["io_bytes"]):
            continue
        latency_ns = side["lat_ns"]["mean"] * side["total_ios"]
        if direction == "write":
            latency_ns += _sync_wait_ns(job, depth)
        flows[direction] = Flow(
            ios=side["total_ios"],
            bytes=side["io_bytes"],
            seconds=side["runtime"] / 1000,
            latency_total_us=latency_ns / 1000,
            histogram=side["clat_ns"].get("bins", {}),
        )
    return flows


def _sync_wait_ns(job: Any, depth: int) -> float:
    """At most the time that reads and writes left free in the job's queue.

    Under libaio, fio 3.33 times a sync from the start of an earlier write, and so counts that write twice.
    """
    timed_ns: float = job["sync"]["lat_ns"]["mean"] * job["sync"]["lat_ns"]["N"]
    busy_ns: float = sum(job[side]["lat_ns"]["mean"] * job[side]["total_ios"] for side in DIRECTIONS)
    queue_ns: float = depth * job["write"]["runtime"] * 1e6
    return min(timed_ns, max(queue_ns - busy_ns, 0))


def _failure(
    reported: list[Any],
    per_job: list[dict[Direction, Flow]],
    exit_code: int,
    said: str,
    jobs: int,
    runtime_seconds: float | None,
) -> Finding | None:
    if error := next((job["error"] for job in reported if job["error"]), 0):
        return new_finding("io-error", f"fio stopped with error {error}, {os.strerror(error)}. {said}".strip())
    if exit_code == 128 or exit_code < 0:
        return new_finding("interrupted", "fio was stopped by a signal.")
    working = sum(map(bool, per_job))
    if not working and not exit_code:
        return new_finding("no-io", "No I/O finished during the trial.")
    if 0 < working < jobs:
        return new_finding("lost-job", f"Only {working} of {jobs} jobs did any I/O. {said}".strip())
    if exit_code:
        return new_finding("io-error", f"fio exited with code {exit_code}. {said}".strip())
    shortest = min(max(flow.seconds for flow in job.values()) for job in per_job)
    if runtime_seconds and shortest < runtime_seconds * _FULL_RUNTIME_SHARE:
        return new_finding("interrupted", f"A job ended after {shortest:g} s of its {runtime_seconds:g} s.")
    return None
