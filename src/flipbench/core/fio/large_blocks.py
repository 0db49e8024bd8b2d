"""The largest blocks of a paced job that draws several sizes.

fio paces by bytes, so a large block is followed by a long gap, and the small ones come in bursts. It does not say which
size an I/O had, so the slowest I/Os are taken to be the largest blocks.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.fio.spelling import fio_bytes
from flipbench.core.formats.flows import Flow, Histogram, merge_histograms, percentiles_us

# The message and the remedy for `sizes_hide_waits`.
HIDDEN_BY_SIZES = (
    "fio does not say whether the slowest I/Os were the largest blocks, or stalls that kept others from being sent.",
    "Give each block size a job of its own, or judge iops.",
)
# Size alone explains this many times the usual time, plus a transfer at the lowest speed that a plan assumes.
_EXPLAINED_FACTOR, _SLOWEST_BYTES_PER_SECOND = 10, 20 * units.MIB
# The quartiles of the times of one size are within this factor of each other.
_QUARTILE_FACTOR = 4
# An I/O that takes this many times as long as is usual for its size has stalled.
STALL_FACTOR = 2
# Waits that cannot be counted matter if they may raise a latency by this factor.
_NOTABLE_FACTOR = 1.25


class LargeBlocks(NamedTuple):
    # How long they take: the upper quartile of their times.
    seconds: float
    # How many there were, and the time from their median to that quartile.
    ios: float
    spread_seconds: float
    # The gap after one of them, in mean gaps.
    gaps: float
    # About how many I/Os are due together, between two long gaps.
    burst_ios: float
    # Whether those I/Os are too slow, or too unlike each other, to be surely the largest blocks.
    may_be_stalls: bool

    def expected_beyond(self, seconds: float) -> float:
        """Returns how many take longer than this with no stall, for a time above their upper quartile.

        Their tail is taken to be exponential, and so halves with each `spread_seconds`.
        """
        if self.spread_seconds <= 0:
            return 0
        return self.ios / 4 * math.pow(2, (self.seconds - seconds) / self.spread_seconds)


def large_blocks(flow: Flow, options: Mapping[str, str]) -> LargeBlocks | None:
    """Returns what a job's histogram shows of its largest blocks, or None if it has one size or no histogram."""
    spec = options.get("bssplit") or options.get("bsrange")
    if not (spec and flow.histogram and flow.ios):
        return None
    entries = [entry.partition("/") for entry in re.split(r"[-:,]", spec)]
    sizes = [(fio_bytes(size) or 0, int(share) if share.isdecimal() else 0) for size, _, share in entries]
    whole_percent = 100 * (spec.count(",") + 1)
    # Sizes with no percentage share what is left.
    left = max(whole_percent - sum(share for _, share in sizes), 0) / max(sum(not share for _, share in sizes), 1)
    shares = [(size, (percent or left) / whole_percent) for size, percent in sizes]
    (largest, stated_share), (smallest, _) = max(shares), min(shares)
    stated_bytes, mean_bytes = sum(size * share for size, share in shares), max(flow.bytes / flow.ios, 1)
    if stated_bytes <= smallest or not stated_share:
        return None
    # A trial may draw few large blocks, and fio shortens those that meet a part of the file that it has done.
    large_share = min(stated_share * max(mean_bytes - smallest, 0) / (stated_bytes - smallest), stated_share, 1)
    slower_shares = (0.5, large_share * 0.75, large_share / 2, large_share / 4, min(stated_share, 1) / 4)
    ranks = [str(100 - 100 * share) for share in slower_shares]
    times_us = percentiles_us(flow.histogram, sorted(ranks, key=float))
    usual, lower, median, upper, upper_as_stated = (times_us[rank] / 1e6 for rank in ranks)
    explained = _EXPLAINED_FACTOR * usual + largest / _SLOWEST_BYTES_PER_SECOND
    seconds = min(upper, max(explained, upper_as_stated))
    return LargeBlocks(
        seconds=seconds,
        ios=large_share * sum(flow.histogram.values()),
        spread_seconds=seconds - median,
        gaps=largest / mean_bytes,
        burst_ios=largest / stated_bytes,
        may_be_stalls=upper > min(explained, max(_EXPLAINED_FACTOR * usual, _QUARTILE_FACTOR * lower)),
    )


def sizes_hide_waits(timed: Flow, counted: Flow, options: Mapping[str, str]) -> bool:
    """Returns whether a job's mixed sizes leave waits unknown that could raise its latency well above `counted`.

    `timed` has fio's own times. A stall may hold back a whole burst, but the histogram does not show whether it did.
    """
    large = large_blocks(timed, options)
    if large is None:
        return False
    if large.may_be_stalls:
        return True
    if options.get("rate_process") == "poisson":
        # Random gaps do not depend on the size, so there are no bursts.
        return False
    held_back = {ns: round(stalls * (large.burst_ios - 1)) for ns, stalls in _stalls(timed.histogram, large).items()}
    at_most = merge_histograms([counted.histogram, held_back])
    pairs = zip(_latencies_us(at_most), _latencies_us(counted.histogram), strict=True)
    return any(most > _NOTABLE_FACTOR * found for most, found in pairs)


def _stalls(histogram: Histogram, large: LargeBlocks) -> dict[int, float]:
    """Returns, for each slow bin, how many of its I/Os the usual spread of large blocks does not explain."""
    stalls, as_slow = {}, 0
    for latency_ns, count in sorted(histogram.items(), reverse=True):
        seconds, as_slow = latency_ns / 1e9, as_slow + count
        if count and seconds > STALL_FACTOR * large.seconds:
            stalls[latency_ns] = count * max(1 - large.expected_beyond(seconds) / as_slow, 0)
    return stalls


def _latencies_us(histogram: Histogram) -> list[float]:
    mean_us = sum(ns / 1000 * count for ns, count in histogram.items()) / sum(histogram.values())
    return [mean_us, *percentiles_us(histogram).values()]
