"""Signs, in a run that worked, that its figures are not what they seem: a cache, a false depth, a missed rate."""

import re

from flipbench.core import units
from flipbench.core.fio.options import SYNC_ENGINES
from flipbench.core.fio.spelling import fio_bytes
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import DIRECTIONS, Direction
from flipbench.results.imported.groups import Group
from flipbench.results.imported.operations import operation_doubts
from flipbench.results.imported.reports import DiskLine
from flipbench.results.imported.work import ways_in

_MAX_SAMPLING_GAP = 0.05
_MAX_RATE_GAP = 0.05
_PACING = ("rate", "rate_iops", "thinktime", "latency_target")
# The fastest SSDs take longer than this over a random read.
_MEMORY_LATENCY_US = 8
# Linux sends a disk no larger request than this, unless it has been tuned to.
_LARGEST_REQUEST_BYTES = 4 * units.MIB
# fio samples the disks' counters a few times a second.
_SHORTEST_SAMPLED_SECONDS = 1
# A machine holds back no more than about this much unwritten data.
_LARGEST_WRITE_CACHE_BYTES = 64 * units.GIB
_FIRST_VERSION_TO_TIME_CLOSE = (3, 17)
_READ_REMEDY = "Use direct=1, on files that were written in full."
_WRITE_REMEDY = "Use direct=1, or add end_fsync=1."


def doubts(group: Group, disks: list[DiskLine], version: str | None) -> list[Finding]:
    """Returns the warnings for a group. Where it has different jobs, each is judged by its own options."""
    if not group.flows:
        return []
    found: dict[str, Finding] = {}
    for part in group.parts or [group]:
        for finding in _own_doubts(part, disks, version):
            if group.parts:
                part.findings.append(finding)
                found.setdefault(finding.code, finding.reworded(f"Job '{part.name}': {finding.message}"))
            else:
                found[finding.code] = finding
    if not group.operation and (sampling := _sampling(group)):
        found[sampling.code] = sampling
    return [*found.values()]


def _own_doubts(group: Group, disks: list[DiskLine], version: str | None) -> list[Finding]:
    """Returns the warnings for jobs that all had the same options."""
    if not group.flows:
        return []
    if group.operation:
        return [*operation_doubts(group)]
    return [finding for finding in (_cache(group, disks, version), _depth(group, disks), _rate(group)) if finding]


def _cache(group: Group, disks: list[DiskLine], version: str | None) -> Finding | None:
    if group.work.get("ioengine") == "null":
        return new_finding("fits-in-cache", "The null engine does no I/O.", "Use a real engine to measure storage.")
    if reason := _cached_reads(group) or _idle_disks(group, "read", disks):
        return new_finding("fits-in-cache", f"The reads did not come from storage: {reason}.", _READ_REMEDY)
    if reason := _idle_disks(group, "write", disks) or _unsynced_writes(group, disks, version):
        message = f"The writes were not timed as far as the storage: {reason}."
        return new_finding("fits-in-cache", message, _WRITE_REMEDY)
    return None


def _cached_reads(group: Group) -> str | None:
    work, reads = group.work, group.flows.get("read")
    if reads is None or work.get("direct") == "1":
        return None
    latency_us = reads.latency_mean_us
    if latency_us and latency_us < _MEMORY_LATENCY_US and (work.get("rw") or "").startswith("rand"):
        return f"random reads took {units.format_latency(latency_us)}, which only memory does"
    # Unless it is told not to, fio drops a file's cached pages before each pass.
    size = (work.number("size") or 0) * (work.number("numjobs") or 1)
    if work.get("direct") == "0" and work.get("invalidate") == "0" and size and reads.bytes > 2 * size:
        return f"{units.format_bytes(size)} was read {reads.bytes / size:,.0f} times over, buffered, with invalidate=0"
    return None


def _idle_disks(group: Group, direction: Direction, disks: list[DiskLine]) -> str | None:
    """Returns evidence that the disks did far less I/O than fio reports, or None.

    Disk lines count all that the machine did during the run, so they can only show too much.
    """
    flow = group.flows.get(direction)
    if flow is None or not disks or flow.seconds < _SHORTEST_SAMPLED_SECONDS:
        return None
    is_direct = group.work.get("direct") == "1"
    took_time = (flow.latency_mean_us or 0) > 5 * _MEMORY_LATENCY_US
    # Some devices, such as those of NVMe multipath, keep no counters at all.
    if took_time and not any(disk.read_ios or disk.write_ios for disk in disks):
        return None
    requests = sum(disk.read_ios if direction == "read" else disk.write_ios for disk in disks)
    # Random I/O cannot be merged into few requests, unless it is writes that wait in the page cache.
    is_unmerged = (group.work.get("rw") or "").startswith("rand") and (is_direct or direction == "read")
    if requests * _LARGEST_REQUEST_BYTES < flow.bytes / 2 or (is_unmerged and requests < flow.ios / 10):
        names = ", ".join(disk.name for disk in disks[:4])
        return f"fio did {flow.ios:,} {direction}s, but its disk line ({names}) shows {requests:,}"
    return None


def _unsynced_writes(group: Group, disks: list[DiskLine], version: str | None) -> str | None:
    work, writes = group.work, group.flows.get("write")
    if writes is None or work.get("direct") != "0" or group.sync:
        return None
    if any(
        work.get(option) not in ("0", "none") for option in ("fsync", "fdatasync", "sync", "end_fsync", "end_syncfs")
    ):
        return None
    if work.get("fsync_on_close") != "0":
        number = re.match(r"(\d{1,3})\.(\d{1,3})", version or "")
        if number and (int(number[1]), int(number[2])) < _FIRST_VERSION_TO_TIME_CLOSE:
            return f"they were buffered, and fio {version} stops its clock before the sync of fsync_on_close"
        return None
    if writes.bytes > _LARGEST_WRITE_CACHE_BYTES or any(disk.busy_share > 0.9 for disk in disks):
        return None
    return "they were buffered and never synced, so some may still have been in memory at the end"


def _depth(group: Group, disks: list[DiskLine]) -> Finding | None:
    work = group.work
    depth, engine = work.number("iodepth") or 1, work.get("ioengine")
    if depth == 1:
        return None
    if engine in SYNC_ENGINES:
        return new_finding("depth-not-reached", f"iodepth is {depth}, but {engine} does one I/O at a time.")
    if engine == "libaio" and work.get("direct") == "0":
        return new_finding("depth-not-reached", f"iodepth is {depth}, but buffered libaio does one I/O at a time.")
    if engine == "posixaio" and (finding := _posixaio_depth(group, depth, disks)):
        return finding
    if any(option in work.options for option in _PACING):
        return None
    shares = [pair for job in group.jobs for pair in job.depth_shares.items()]
    least = max(2, min(depth, 64) // 4 + 1)
    if sum(share for at, share in shares if at >= least) < 0.5 * sum(share for _, share in shares):
        return new_finding("depth-not-reached", f"iodepth is {depth}, but most I/Os were issued far below it.")
    return None


def _posixaio_depth(group: Group, depth: int, disks: list[DiskLine]) -> Finding | None:
    """Returns a finding if posixaio cannot have reached the iodepth.

    Only Linux gives disk lines. Without them the system is unknown, and the group gets a note instead.
    """
    if (group.work.number("nrfiles") or 1) >= depth:
        return None
    fact = "on Linux posixaio does one I/O at a time in each file, whatever fio reports"
    if not disks:
        group.notes.append(f"The iodepth of '{group.name}' may not be real: {fact}.")
        return None
    message = f"iodepth is {depth}, but {fact}."
    if queued_ms := max(disk.queued_ms for disk in disks):
        message += f" The disk's queue held {queued_ms / 1000 / group.seconds:.2f} on average."
    return new_finding("depth-not-reached", message, "Use ioengine=libaio or io_uring, with direct=1.")


def _rate(group: Group) -> Finding | None:
    """Returns a finding if the group fell short of its rate cap.

    In a mix, the direction that is at its cap holds the other back, so the one nearest its cap counts.
    """
    work, clones = group.work, group.work.number("numjobs") or 1
    shares = []
    for position in ways_in(work.get("rw") or "rw"):
        if (direction := DIRECTIONS[position]) not in group.rates:
            continue
        for option, reached in zip(("rate_iops", "rate"), group.rates[direction], strict=True):
            caps = work.options.get(option, "").split(",")
            if cap := fio_bytes(caps[min(position, len(caps) - 1)]):
                shares.append(reached / (cap * clones))
    if not shares:
        return None
    if max(shares) < 1 - _MAX_RATE_GAP:
        return new_finding("rate-not-reached", f"It reached {max(shares):.0%} of the rate that was asked for.")
    # A short or a Poisson run passes its rate a little by chance.
    ios = sum(flow.ios for flow in group.flows.values())
    if max(shares) > 1 + 4 * _MAX_RATE_GAP + 4 / ios**0.5:
        message = f"It ran at {max(shares):.0%} of the rate that was asked for."
        return new_finding("rate-not-reached", message, "Quote the rate that was reached, and check the rate options.")
    return None


def _sampling(group: Group) -> Finding | None:
    for way, (_, total) in group.rates.items():
        means = [job.sides[way].sampled_bytes_per_second for job in group.jobs if way in job.sides]
        if not all(means):
            continue
        sampled = sum(means)
        # Under `group_reporting`, older versions average over the jobs instead of adding them.
        clones = (group.work.number("numjobs") or max(round(total / sampled), 1) * len(means)) / len(means)
        gap = min((sampled * factor / total - 1 for factor in (1, clones)), key=abs)
        # Samples are whole KiB a second.
        if abs(gap) > _MAX_SAMPLING_GAP and abs(gap) * total > 1024 * len(means):
            return new_finding(
                "sampled-average-off",
                f"fio's sampled {way} average (bw avg) is {abs(gap):.1%} {'above' if gap > 0 else 'below'} "
                f"the total, {units.format_bytes(total)}/s.",
            )
    return None
