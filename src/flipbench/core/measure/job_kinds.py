"""Sums the jobs of one fio run, kind by kind, and checks each kind's accounts.

Where fio's own figure is wrong and the right one can be had, the flows hold the right one. A finding says so.
"""

import math
from dataclasses import dataclass, field

from flipbench.core import units
from flipbench.core.fio.held_back import Backlog, counted_from_due
from flipbench.core.fio.large_blocks import HIDDEN_BY_SIZES, sizes_hide_waits
from flipbench.core.fio.options import SYNC_ENGINES, has_untimed_calls
from flipbench.core.fio.syncs import sync_count, writes_and_syncs
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Direction, Flow, bin_of, concurrent, merge_histograms
from flipbench.core.measure import accounts
from flipbench.core.measure.fio_job import FioJob

_PLACE = ("filename", "filename_format", "offset", "filesize")
_OWN_TO_A_JOB = ("name", "description", *_PLACE, "stonewall", "ramp_time", "runtime")
# A correction gets a finding if it raises the mean latency by this share.
_NOTABLE_SHARE = 0.1
# A saturated job that is this near its rate is at it.
_RATE_REACHED = 0.98
# Jobs that ran for the same time end within this factor of each other.
_SAME_LENGTH = 1.1


@dataclass
class JobKind:
    """The jobs that have the same options, summed."""

    jobs: list[FioJob]
    flows: dict[Direction, Flow]
    sync: Flow | None = None
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_paced(self) -> bool:
        return self.jobs[0].is_paced

    @property
    def seconds(self) -> float:
        return max(flow.seconds for flow in self.flows.values())

    @property
    def ios(self) -> int:
        return sum(flow.ios for flow in self.flows.values())

    @property
    def latency_seconds(self) -> float:
        return _latency_seconds(self)


def job_kinds(jobs: list[FioJob], fio_version: str) -> dict[str, JobKind]:
    """Returns the kinds of jobs that moved data, each under a key that is the same on every client."""
    alike: dict[str, list[FioJob]] = {}
    for job in jobs:
        alike.setdefault(_key(job), []).append(job)
    working = ([job for job in group if job.flows] for group in alike.values())
    kinds = {str(number): _kind(group, fio_version) for number, group in enumerate(working) if group}
    if len(kinds) > 1:
        longest_seconds = max(kind.seconds for kind in kinds.values())
        for kind in kinds.values():
            kind.findings += _starved(kind) + _full_before_others(kind, longest_seconds)
    _end_with_unpaced(list(kinds.values()))
    _time_staggered(list(kinds.values()))
    return kinds


def independent_parts(kinds: dict[str, JobKind]) -> dict[str, Flow]:
    """Returns each direction of each kind, if the storage's speed decides their shares of the I/Os. Otherwise none."""
    some_capped = any(kind.jobs[0].offered for kind in kinds.values())
    if all(kind.is_paced for kind in kinds.values()) or not (len(kinds) > 1 or some_capped):
        return {}
    return {f"{side}.{key}": flow for key, kind in kinds.items() for side, flow in kind.flows.items()}


def _key(job: FioJob) -> str:
    options = {key: value for key, value in job.options.items() if key not in (*_OWN_TO_A_JOB, "rate", "rate_iops")}
    # The rates of one kind's jobs differ a little, to keep them out of step.
    rates = [round(math.log2(rate)) for rate in job.offered.values()]
    return str([sorted(options.items()), rates])


def _kind(jobs: list[FioJob], fio_version: str) -> JobKind:
    by_side = {side: [job.flows[side] for job in jobs if side in job.flows] for side in DIRECTIONS}
    kind = JobKind(jobs, {side: concurrent(flows) for side, flows in by_side.items() if flows})
    if syncing := [job.output for job in jobs if "write" in job.flows and sync_count(job.output)]:
        kind.flows["write"], kind.sync = writes_and_syncs(syncing, kind.flows["write"], jobs[0].options, fio_version)
    if jobs[0].depth > 1 and all(map(_blocks_in_submit, jobs)):
        share = min(sum(job.submit_seconds for job in jobs) / sum(job.seconds for job in jobs), 1)
        message = f"A job spent {share:.0%} of its time inside the submit call, so few I/Os can have run at once"
        kind.findings.append(new_finding("depth-not-reached", f"{message}, whatever depth fio reports."))
    if kind.is_paced:
        _add_held_back(kind)
    elif jobs[0].offered and not _starved(kind):
        _add_held_back_in_mix(kind)
    if jobs[0].offered or "thinktime" in jobs[0].options:
        if has_untimed_calls(jobs[0].options):
            message = "fio does not time opening and closing files, and a job that also rests hides how long they took."
            kind.findings.append(new_finding("untimed-wait", message, "Remove the rate and thinktime, or judge iops."))
    elif has_untimed_calls(jobs[0].options):
        _add_untimed(kind)
    return kind


def _blocks_in_submit(job: FioJob) -> bool:
    return accounts.blocks_in_submit(
        job.submit_seconds, job.seconds, job.user_cpu_seconds, job.ios, job.quickest_completion_us
    )


def _add_held_back(kind: JobKind) -> None:
    """Counts a paced kind's latency from when each I/O was due."""
    before_seconds, depth = kind.latency_seconds, kind.jobs[0].depth
    # The wait for syncs is known only for the whole kind.
    with_syncs = before_seconds / (sum(map(_latency_seconds, kind.jobs)) or math.inf)
    behind = [
        job
        for job in kind.jobs
        if job.share_reached < 1
        and accounts.is_saturated(job.seconds, _latency_seconds(job) * with_syncs, job.submit_seconds, depth)
    ]
    growing = [Backlog(job.seconds * (1 - job.share_reached), job.ios) for job in behind]
    gap_seconds = sum(job.seconds for job in kind.jobs) / kind.ios
    _count_from_due(kind, gap_seconds, growing)
    share = sum(job.share_reached for job in kind.jobs) / len(kind.jobs)
    if len(behind) == len(kind.jobs) and share < _RATE_REACHED:
        message = f"One job reached {share:.0%} of the rate that was offered to it, and kept falling behind."
        kind.findings.append(new_finding("rate-not-reached", message))
    _note_held_back(kind, before_seconds)


def _add_held_back_in_mix(kind: JobKind) -> None:
    """Counts the latency of a mix's one paced direction from when each I/O was due."""
    before_seconds, first = kind.latency_seconds, kind.jobs[0]
    if ios := sum(flow.ios for side, flow in kind.flows.items() if side in first.offered):
        _count_from_due(kind, sum(job.seconds for job in kind.jobs) / ios, [])
        _note_held_back(kind, before_seconds)


def _count_from_due(kind: JobKind, gap_seconds: float, growing: list[Backlog]) -> None:
    """Adds the waits to a kind's paced flows and their syncs, and says so if its block sizes may hide some."""
    first = kind.jobs[0]
    flows: dict[str, Flow] = {"sync": kind.sync} if kind.sync else {}
    flows.update(kind.flows.items())
    unpaced = kind.flows.keys() - first.offered.keys()
    counted = counted_from_due(flows, gap_seconds, first.depth, growing, first.options, unpaced)
    before, after = (concurrent([each[side] for side in kind.flows]) for each in (flows, counted))
    if sizes_hide_waits(before, after, first.options):
        kind.findings.append(new_finding("untimed-wait", *HIDDEN_BY_SIZES))
    kind.flows, kind.sync = {side: counted[side] for side in kind.flows}, counted.get("sync")


def _note_held_back(kind: JobKind, before_seconds: float) -> None:
    if kind.latency_seconds > before_seconds * (1 + _NOTABLE_SHARE):
        message = "Slow I/Os kept others from being sent when they were due. That wait is counted"
        kind.findings.append(new_finding("held-back", f"{message}: {_rise(kind, before_seconds)}."))


def _add_untimed(kind: JobKind) -> None:
    """Shares the time of a kind's untimed calls evenly among its I/Os."""
    before_seconds = kind.latency_seconds
    seconds, user_seconds = sum(job.seconds for job in kind.jobs), sum(job.user_cpu_seconds for job in kind.jobs)
    if accounts.hides_untimed_calls(seconds, before_seconds, user_seconds, kind.jobs[0].depth):
        kind.findings.append(new_finding("untimed-wait", *accounts.HIDDEN_BY_DEPTH))
        return
    each_ns = round(accounts.untimed_seconds(seconds, before_seconds, user_seconds) / kind.ios * 1e9)
    if not each_ns:
        return
    for side, flow in kind.flows.items():
        histogram = merge_histograms({bin_of(ns + each_ns): count} for ns, count in flow.histogram.items())
        total_us = (flow.latency_total_us or 0) + each_ns / 1000 * flow.ios
        kind.flows[side] = flow.model_copy(update={"histogram": histogram, "latency_total_us": total_us})
    if kind.latency_seconds > before_seconds * (1 + _NOTABLE_SHARE):
        message = "fio does not time opening and closing files. Their mean time is added to every I/O"
        kind.findings.append(new_finding("untimed-wait", f"{message}: {_rise(kind, before_seconds)}."))


def _end_with_unpaced(kinds: list[JobKind]) -> None:
    """Counts paced jobs only for as long as the others ran. Otherwise their pace would set the length of the trial."""
    seconds = max((kind.seconds for kind in kinds if not kind.is_paced), default=math.inf)
    for kind in kinds:
        if kind.seconds > seconds * _SAME_LENGTH:
            share = seconds / kind.seconds
            kind.flows = {side: _part_of(flow, share) for side, flow in kind.flows.items()}
            kind.sync = kind.sync and _part_of(kind.sync, share)


def _time_staggered(kinds: list[JobKind]) -> None:
    """Gives a capacity's paced jobs, whose ramps end one after another, the time that their I/Os stand for.

    That is their mean time, and a gap for each I/O that was not due. A job starts again with one in each direction,
    except that an asynchronous one keeps the gap in the direction that ended its ramp.
    """
    jobs = [job for kind in kinds for job in kind.jobs]
    if not all(job.is_paced for job in jobs) or len({job.options.get("runtime") for job in jobs}) < 2:
        return
    ios = sum(job.ios for job in jobs)
    extra_ios = sum(len(job.offered) - (job.options.get("ioengine") not in SYNC_ENGINES) for job in jobs)
    timed = {"seconds": sum(job.seconds for job in jobs) / len(jobs) * ios / max(ios - extra_ios, ios / 2)}
    for kind in kinds:
        kind.flows = {side: flow.model_copy(update=timed) for side, flow in kind.flows.items()}
        kind.sync = kind.sync and kind.sync.model_copy(update=timed)


def _part_of(flow: Flow, share: float) -> Flow:
    ios = max(round(flow.ios * share), 1)
    part = {"ios": ios, "bytes": round(flow.bytes * share), "seconds": flow.seconds * share}
    return flow.model_copy(update=part | {"latency_total_us": flow.latency_mean_us and flow.latency_mean_us * ios})


def _starved(kind: JobKind) -> list[Finding]:
    """Returns a finding if a job fell far short of its rate, which jobs of other kinds could hide in the total."""
    for job in kind.jobs:
        if job.share_reached and accounts.is_starved(job.ios, job.ios / job.share_reached):
            message = f"One job reached {job.share_reached:.0%} of the rate that was offered to it."
            return [new_finding("rate-not-reached", message)]
    return []


def _full_before_others(kind: JobKind, longest_seconds: float) -> list[Finding]:
    """Returns a finding if a kind filled its fresh files in a timed trial, and left the others to go on without it."""
    if longest_seconds <= kind.seconds * _SAME_LENGTH:
        return []
    if not all("runtime" in job.options and job.ended_at_its_size for job in kind.jobs):
        return []
    message = (
        f"One job's fresh files were full after {kind.seconds:.2g} s, and the others ran without it "
        f"until {longest_seconds:.2g} s, so the load was not the stated one."
    )
    return [new_finding("mix-differs", message, "Raise that job's size, or shorten the trial.")]


def _latency_seconds(jobs: FioJob | JobKind) -> float:
    return sum(flow.latency_total_us or 0 for flow in jobs.flows.values()) / 1e6


def _rise(kind: JobKind, before_seconds: float) -> str:
    before, after = (units.format_latency(each / kind.ios * 1e6) for each in (before_seconds, kind.latency_seconds))
    return f"in one trial, it raised the mean latency from {before} to {after}"
