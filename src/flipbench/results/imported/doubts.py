"""Signs, in a run that worked, that its figures are not what they seem: a cache, a false depth, a missed rate."""

import re
from statistics import fmean

from flipbench.core import units
from flipbench.core.fio.options import SYNC_ENGINES
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.flows import Direction
from flipbench.core.measure import accounts
from flipbench.results.imported.groups import Group
from flipbench.results.imported.operations import operation_doubts
from flipbench.results.imported.reports import DiskLine
from flipbench.results.imported.waits import FAR_ABOVE_RATE, RATE_REACHED, depth_of, job_seconds, shares_of_rate
from flipbench.results.imported.work import PACING

_MAX_SAMPLING_GAP = 0.05
# The fastest SSDs take longer than this over a random read.
_MEMORY_LATENCY_US = 8
# Linux sends a disk no larger request than this, unless it has been tuned to.
_LARGEST_REQUEST_BYTES = 4 * units.MIB
# fio samples the disks' counters a few times a second.
_SHORTEST_SAMPLED_SECONDS = 1
# A disk that does all of a job's I/O is seen to do this share of it, less what the last half second held.
_SEEN_SHARE, _UNSAMPLED_SECONDS = 0.8, 0.5
_MOST_MEMBERS = 8
# A machine holds back no more than about this much unwritten data.
_LARGEST_WRITE_CACHE_BYTES = 64 * units.GIB
_FIRST_VERSION_TO_TIME_CLOSE = (3, 17)
_READ_REMEDY = "Use direct=1, on files that were written in full."
_DIRECT_REMEDY = "Write the files in full first, and check that the file system honours direct=1."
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
    if any(job.may_be_repeat for job in group.jobs):
        message = (
            "These terse lines are too short to show whether they are jobs of one run, as summed here, or repeats."
        )
        found["short-run"] = new_finding("short-run", message, "Run for longer, or give JSON or normal output.")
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
    remedy = _DIRECT_REMEDY if group.work.get("direct") == "1" else None
    if reason := _idle_disks(group, "read", disks) or _cached_reads(group):
        return new_finding("fits-in-cache", f"The reads did not come from storage: {reason}.", remedy or _READ_REMEDY)
    if reason := _idle_disks(group, "write", disks) or _unsynced_writes(group, disks, version):
        message = f"The writes were not timed as far as the storage: {reason}."
        return new_finding("fits-in-cache", message, remedy or _WRITE_REMEDY)
    return None


def _cached_reads(group: Group) -> str | None:
    work, reads = group.work, group.flows.get("read")
    if reads is None:
        return None
    latency_us, is_random = reads.latency_mean_us, (work.get("rw") or "").startswith("rand")
    if latency_us and latency_us < _MEMORY_LATENCY_US and is_random:
        return f"random reads took {units.format_latency(latency_us)}, which only memory does"
    side = next(job.sides["read"] for job in group.jobs if "read" in job.sides)
    if (is_random or work.get("direct") == "1") and "50" in side.percentiles_us:
        median_us = side.percentiles_us["50"] + (0 if side.includes_submission else side.submit_mean_us)
        if accounts.answered_by_memory(median_us, reads.bytes / reads.ios, reads.ios, None, reads.seconds):
            return f"half of them took at most {units.format_latency(median_us)}, which only memory does"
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
    counted = [disk.read_bytes if direction == "read" else disk.write_bytes for disk in disks]
    least = _SEEN_SHARE * (1 - _UNSAMPLED_SECONDS / flow.seconds)
    # Without its members' own lines, an array's line may give only their average.
    if len(disks) == 1 and disks[0].has_members:
        least /= _MOST_MEMBERS
    names = ", ".join(disk.name for disk in disks[:4])
    # Only the page cache joins I/Os uncounted: sequential reads, and any writes.
    is_unmerged = is_direct or (direction == "read" and (group.work.get("rw") or "").startswith("rand"))
    if requests * _LARGEST_REQUEST_BYTES < flow.bytes / 2 or (is_unmerged and requests < least * flow.ios):
        return f"fio did {flow.ios:,} {direction}s, but its disk line ({names}) shows {requests:,}"
    seen = sum(filter(None, counted))
    if (is_direct or direction == "read") and 0 < seen < least * flow.bytes:
        return (
            f"fio moved {units.format_bytes(flow.bytes)}, but its disk line ({names}) shows {units.format_bytes(seen)}"
        )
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
    depth, engine = work.number("iodepth") or depth_of(group), work.get("ioengine")
    if depth == 1:
        return None
    if engine in SYNC_ENGINES:
        return new_finding("depth-not-reached", f"iodepth is {depth}, but {engine} does one I/O at a time.")
    if engine == "libaio" and work.get("direct") == "0":
        return new_finding("depth-not-reached", f"iodepth is {depth}, but buffered libaio does one I/O at a time.")
    if engine == "posixaio" and (finding := _posixaio_depth(group, depth, disks)):
        return finding
    if finding := _blocked_submit(group, depth, disks):
        return finding
    if any(option in work.options for option in PACING):
        return None
    shares = [pair for job in group.jobs for pair in job.depth_shares.items()]
    least = max(2, min(depth, 64) // 4 + 1)
    if sum(share for at, share in shares if at >= least) < 0.5 * sum(share for _, share in shares):
        return new_finding("depth-not-reached", f"iodepth is {depth}, but most I/Os were issued far below it.")
    return None


def _blocked_submit(group: Group, depth: int, disks: list[DiskLine]) -> Finding | None:
    """Returns a finding if the submit call did each I/O itself, as it does for writes that extend a file."""
    seconds = job_seconds(group)
    sides = [side for job in group.jobs for side in job.sides.values()]
    submit_seconds = sum(side.submit_mean_us * side.ios.value for side in sides) / 1e6
    user_seconds = seconds * max(job.user_cpu_share for job in group.jobs)
    quickest_us = min(side.quickest_completion_us for side in sides)
    blocks = accounts.blocks_in_submit(submit_seconds, seconds, user_seconds, group.ios, quickest_us)
    # Each I/O of a batch is given the whole batch's time.
    is_batched = group.work.options.get("iodepth_batch_submit", "1") != "1"
    # The call also blocks while the device's queue is full.
    is_queued = any(disk.queued_ms / 1000 > depth / 2 * seconds for disk in disks)
    if is_batched or is_queued or not blocks:
        return None
    message = (
        f"iodepth is {depth}, but a job spent {min(submit_seconds / seconds, 1):.1%} of its time inside the submit "
        "call. So one I/O ran at a time, unless the device's queue was full."
    )
    return new_finding("depth-not-reached", message, "Use more jobs, or files on which I/O is really asynchronous.")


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
    """Returns a finding if the group, or one job of it, was far from its rate."""
    if not any(shares := shares_of_rate(group)):
        return None
    share, ios_each = fmean(shares), group.ios / len(shares)
    if share < RATE_REACHED:
        return new_finding("rate-not-reached", f"It reached {share:.0%} of the rate that was asked for.")
    if accounts.is_starved(ios_each * min(shares) / share, ios_each / share):
        return new_finding("rate-not-reached", f"One job reached {min(shares):.0%} of the rate that was asked for.")
    # A short or a Poisson run passes its rate a little by chance.
    if share > FAR_ABOVE_RATE + 4 / group.ios**0.5:
        message = f"It ran at {share:.0%} of the rate that was asked for."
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
