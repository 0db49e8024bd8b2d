"""The sums that must add up for any fio job, from plain numbers. Studies and imported output share them."""

import math

from flipbench.core import units
from flipbench.core.formats.findings import Finding, new_finding

# The quickest SSDs take about 7 µs for a read, and a copy from the page cache 1 to 2 µs.
_MEMORY_US = 4
# No server or disk answers a stat this soon.
CACHED_STAT_US = 50
# Windows takes longer than Linux even over what it has in memory.
_WINDOWS_CACHED_STAT_US = 200
CACHED_STAT_REMEDY = "On NFS, set nfs.actimeo: 0. Otherwise read it as the speed of that cache, not of the storage."
# A copy from memory takes no longer than this, even on a slow machine.
_COPY_US, _COPY_BYTES_PER_US = 20, 2 * units.GIB / 1e6
# fio reads a device's counters four times a second, and loses the last reading.
_DEVICE_COUNTED_SECONDS = 1
# A paced job ran beside the others if they lasted for this share of its time.
_TOGETHER_SHARE = 0.9
# A job that is busy for this share of its time has none to spare.
_BUSY_SHARE = 0.95
# A job that spends this share of its time in the submit call has few I/Os in flight, whatever the cause.
_SUBMITTING_SHARE = 0.8
# On ext4, appends block. They take 66% to 100% of the time that fio's own work leaves, and the quickest completion is
# under a fiftieth of a submit call. Where I/O does not block, the quickest completion outlasts a submit call.
_BLOCKED_SHARE, _ALREADY_DONE_SHARE = 0.5, 0.25
# A job is short of its rate below this share of it, and by more than chance: so many standard deviations.
_STARVED_SHARE, _STARVED_DEVIATIONS = 0.8, 5
# Untimed calls matter if they may take this share of a job's time.
_UNTIMED_SHARE = 0.1
# The message and the remedy for `hides_untimed_calls`.
HIDDEN_BY_DEPTH = (
    "fio does not time opening and closing files, and a job with a deep queue hides how long they took.",
    "Use iodepth 1 and more jobs, or judge iops.",
)


def answered_by_memory(median_us: float, block_bytes: float, ios: int, device_ios: int | None, seconds: float) -> bool:
    """Returns whether most direct I/Os never reached a device: a cache answered, or the file has holes.

    `device_ios` has those that the device saw or merged, if its counters are known.
    """
    if median_us < _MEMORY_US:
        return True
    if device_ios is None or seconds < _DEVICE_COUNTED_SECONDS:
        return False
    return device_ios < ios / 2 and median_us < _COPY_US + block_bytes / _COPY_BYTES_PER_US


def blocks_in_submit(
    submit_seconds: float, seconds: float, user_cpu_seconds: float, ios: float, quickest_completion_us: float
) -> bool:
    """Returns whether the submit call did a job's I/O itself, so that one ran at a time.

    A completion then takes only as long as fio leaves it uncollected, which for the last I/O is next to no time.
    """
    if submit_seconds >= _SUBMITTING_SHARE * seconds:
        return True
    was_already_done = quickest_completion_us / 1e6 * ios < _ALREADY_DONE_SHARE * submit_seconds
    return was_already_done and submit_seconds >= _BLOCKED_SHARE * (seconds - user_cpu_seconds)


def untimed_seconds(seconds: float, latency_seconds: float, user_cpu_seconds: float) -> float:
    """Returns the time for which a job without a rate surely waited for something other than I/O, by Little's law."""
    return max(seconds - latency_seconds - user_cpu_seconds, 0)


def hides_untimed_calls(seconds: float, latency_seconds: float, user_cpu_seconds: float, depth: int) -> bool:
    """Returns whether a deep job's queue may have stood empty for long. Its latencies overlap, so they cannot tell."""
    return depth > 1 and untimed_seconds(seconds, latency_seconds / depth, user_cpu_seconds) > _UNTIMED_SHARE * seconds


def is_saturated(seconds: float, latency_seconds: float, submit_seconds: float, depth: int) -> bool:
    """Returns whether a job always had as many I/Os in flight as it can, so that it could not have gone faster."""
    return max(latency_seconds / depth, submit_seconds) >= _BUSY_SHARE * seconds


def is_starved(ios: float, due_ios: float) -> bool:
    """Returns whether a job did far fewer I/Os than were due, by more than chance explains."""
    return ios < min(due_ios * _STARVED_SHARE, due_ios - _STARVED_DEVIATIONS * math.sqrt(due_ios))


def cached_stat_us(on_windows: bool) -> float:
    """Returns the time under which a stat came from the client's cache."""
    return _WINDOWS_CACHED_STAT_US if on_windows else CACHED_STAT_US


def ran_alone(seconds: float, unpaced_seconds: list[float]) -> list[Finding]:
    """Returns a finding if a paced job that ran for `seconds` went on after all those without a rate had ended."""
    others_seconds = max(unpaced_seconds, default=math.inf)
    if others_seconds >= seconds * _TOGETHER_SHARE:
        return []
    message = (
        f"A job with a rate ran for {seconds:.3g} s, and the others ended after {others_seconds:.3g} s, "
        "so its latency is partly for less load."
    )
    return [new_finding("ran-alone", message)]
