"""The wait for fsync and fdatasync, which fio times apart and leaves out of the latency of writes.

A write is not done until its sync is, so each sync's time is added to one write. fio does not say which sync followed
which write, so the two times are taken to be independent.
"""

from collections.abc import Mapping
from typing import Any

from flipbench.core.fio.options import read_share
from flipbench.core.formats.flows import DIRECTIONS, Flow, Histogram, bin_of, concurrent, whole_counts

# Seen in 3.33, and not in 3.41. Other versions show it by more time in syncs than the job had.
_MISTIMING_VERSIONS = ("fio-3.32", "fio-3.33")
_TIMING_SLACK = 1.05


def sync_count(job: Any) -> int:
    """Returns how many syncs a job of fio's JSON output timed."""
    return int(job["sync"]["lat_ns"]["N"])


def writes_and_syncs(jobs: list[Any], writes: Flow, options: Mapping[str, str], version: str) -> tuple[Flow, Flow]:
    """Returns the `writes` of alike jobs with the wait for their syncs included, and the syncs alone.

    Under libaio, some versions of fio start a sync's timer with an earlier I/O. Then the syncs alone are only counted.
    """
    timed = concurrent([_timed_syncs(job) for job in jobs])
    depth = int(options.get("iodepth", 1))
    timed_us, write_us = timed.latency_total_us or 0, writes.latency_total_us or 0
    # Syncs cannot have taken longer than the time that reads and writes left free in the queue.
    free_us = sum(_free_us(job, depth) for job in jobs)
    mistimed = version.startswith(_MISTIMING_VERSIONS) or timed_us > _TIMING_SLACK * free_us
    if options.get("ioengine") != "libaio" or not mistimed:
        syncs = _after_writes(timed, writes.ios, options)
        histogram = add_waits(writes.histogram, syncs.histogram)
        wait_us = min(timed_us, free_us)
    else:
        syncs = Flow(ios=_after_writes(timed, writes.ios, options).ios, bytes=0, seconds=timed.seconds)
        if depth == 1:
            # The timer starts once the write before has been submitted. A buffered write is over by then.
            twice_us = sum(job["write"]["clat_ns"]["mean"] * sync_count(job) for job in jobs) / 1000
            holds_write = twice_us / timed.ios > write_us / writes.ios / 2
            histogram = add_waits(writes.histogram, timed.histogram, include_write=holds_write)
            wait_us = min(max(timed_us - twice_us, 0), free_us)
        else:
            # The sync blocks the job, so the writes that are in flight have the wait in their own times.
            histogram = writes.histogram
            paced = options.keys() & {"rate", "rate_iops", "thinktime"}
            wait_us = 0 if paced else min(timed_us, free_us)
    return writes.model_copy(update={"latency_total_us": write_us + wait_us, "histogram": histogram}), syncs


def add_waits(writes: Histogram, syncs: Histogram, include_write: bool = False) -> Histogram:
    """Returns the histogram of writes, of which as many as there are syncs also wait for one.

    With `include_write`, a sync's time already holds that of its write.
    """
    write_count = sum(writes.values())
    syncs = _slowest(syncs, write_count)
    if not syncs:
        return writes
    unsynced_share = 1 - sum(syncs.values()) / write_count
    weights = {time: count * unsynced_share for time, count in writes.items()}
    before = {0: write_count} if include_write else writes
    for write_ns, count in before.items():
        share = count / write_count
        for sync_ns, sync_ios in syncs.items():
            time = bin_of(write_ns + sync_ns)
            weights[time] = weights.get(time, 0) + share * sync_ios
    return whole_counts(weights)


def _after_writes(syncs: Flow, writes: int, options: Mapping[str, str]) -> Flow:
    """Returns the syncs that had something to write.

    In a mix, fio 3.33 also syncs after reads. It does not say which those are, so they are taken to be the quickest.
    """
    every = [count for option in ("fsync", "fdatasync") if (count := int(options.get(option, 0)))]
    wanted = max(writes // min(every, default=1), 1)
    if read_share(dict(options)) == 0 or syncs.ios <= wanted or not syncs.histogram:
        return syncs
    kept = _slowest(syncs.histogram, wanted)
    total_us = sum(time * count for time, count in kept.items()) / 1000
    return syncs.model_copy(update={"ios": wanted, "histogram": kept, "latency_total_us": total_us})


def _timed_syncs(job: Any) -> Flow:
    timed = job["sync"]["lat_ns"]
    return Flow(
        ios=timed["N"],
        bytes=0,
        seconds=job["write"]["runtime"] / 1000,
        latency_total_us=timed["mean"] * timed["N"] / 1000,
        histogram=timed.get("bins", {}),
    )


def _free_us(job: Any, depth: int) -> float:
    busy_ns: float = sum(job[side]["lat_ns"]["mean"] * job[side]["total_ios"] for side in DIRECTIONS)
    queue_ns: float = depth * job["write"]["runtime"] * 1e6
    return max(queue_ns - busy_ns, 0) / 1000


def _slowest(histogram: Histogram, count: int) -> Histogram:
    kept = {}
    for time in sorted(histogram, reverse=True):
        if count <= 0:
            break
        kept[time] = min(histogram[time], count)
        count -= kept[time]
    return kept
