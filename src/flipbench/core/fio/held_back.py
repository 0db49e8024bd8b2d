"""Latency under an offered rate, counted from when each I/O was due. This corrects for coordinated omission.

A paced fio job sends nothing while it waits for a slow I/O, and does not time the wait of the I/Os that fall due
meanwhile. An I/O that outlasts the gap between two leaves a backlog, which the job works off in the following gaps, so
the waits fall evenly from that backlog to zero. fio does not record the order of I/Os, so this works on the histogram.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from flipbench.core.fio.spelling import fio_bytes
from flipbench.core.formats.flows import (
    BIN_WIDTH_SHARE,
    Direction,
    Flow,
    Histogram,
    bin_of,
    concurrent,
    merge_histograms,
    percentiles_us,
    whole_counts,
)

# A job with no time to spare would never catch up. `Backlog` covers that, so this only keeps the count finite.
_LEAST_SPARE_SHARE = 0.05
# A large block that takes this many times as long as such blocks usually do has stalled.
_STALL_FACTOR = 2
# In a deep queue that is kept full, only an I/O this many times the usual is taken to have stalled with all the rest.
_FULL_QUEUE_FACTOR = 10


class Backlog(NamedTuple):
    """So many I/Os, whose waits are spread evenly from zero to `seconds`."""

    seconds: float
    ios: float


def counted_from_due(
    flows: Mapping[Direction, Flow],
    gap_seconds: float,
    depth: int,
    growing: Iterable[Backlog] = (),
    options: Mapping[str, str] | None = None,
    unpaced: Container[Direction] = (),
) -> dict[Direction, Flow]:
    """Returns the flows of alike paced jobs, with the waits in their latencies. Without histograms, they are unchanged.

    `gap_seconds` is the mean time between two paced I/Os of one job. `growing` has the backlog of each job that never
    caught up. `options` are the jobs' own. An `unpaced` direction of a mix is never due, but can hold the other back.
    """
    merged = merge_histograms(flow.histogram for flow in flows.values())
    paced = {side: flow for side, flow in flows.items() if side not in unpaced}
    total = sum(sum(flow.histogram.values()) for flow in paced.values())
    if not total:
        return dict(flows)
    usual_seconds = percentiles_us(merged, ["50"])["50"] / 1e6
    on_time_seconds = _large_block_seconds(concurrent([*flows.values()]), gap_seconds, options or {})
    # A deep job whose usual I/O outlasts the gap sends several at once, and those are held back together.
    together = min(max(usual_seconds / gap_seconds, 1), depth)
    if depth > 1 and len(paced) < len(flows):
        together, on_time_seconds = depth, max(on_time_seconds, _FULL_QUEUE_FACTOR * usual_seconds)
    backlogs = [*_backlogs(merged, usual_seconds, gap_seconds, depth, together, on_time_seconds), *growing]
    waits = list(_waits(backlogs, total, shortest_seconds=max(usual_seconds * BIN_WIDTH_SHARE, 1e-9)))
    counted = {side: _with_waits(flow, waits, sum(flow.histogram.values()) / total) for side, flow in paced.items()}
    return {**flows, **counted}


def _large_block_seconds(flow: Flow, gap_seconds: float, options: Mapping[str, str]) -> float:
    """Returns how long the largest of several block sizes can take and hold nothing back, or 0 if there is one size.

    fio paces by bytes, so a large block is followed by a long gap. The slowest I/Os are taken to be those blocks.
    """
    if not (spec := options.get("bssplit") or options.get("bsrange")):
        return 0
    entries = [entry.partition("/") for entry in re.split(r"[-:,]", spec)]
    sizes = [(fio_bytes(size) or 0, int(share) if share.isdecimal() else 0) for size, _, share in entries]
    largest, percent = max(sizes)
    whole_percent = 100 * (spec.count(",") + 1)
    # Sizes with no percentage share what is left.
    left = (whole_percent - sum(share for _, share in sizes)) / max(sum(not share for _, share in sizes), 1)
    # This lies well among them, even in a trial that happened to draw few.
    percentile = str(100 - 25 * max(percent or left, 0) / whole_percent)
    usual_seconds = percentiles_us(flow.histogram, [percentile])[percentile] / 1e6
    return min(_STALL_FACTOR * usual_seconds, gap_seconds * largest * flow.ios / max(flow.bytes, 1))


def _backlogs(
    histogram: Histogram, usual_seconds: float, gap_seconds: float, depth: int, together: float, on_time_seconds: float
) -> Iterator[Backlog]:
    """Yields the backlog that the I/Os of each slow bin left. Those within `on_time_seconds` left none."""
    cycle_seconds = max(gap_seconds, usual_seconds)
    quick_seconds = sum(min(ns / 1e9, cycle_seconds) * count for ns, count in histogram.items())
    spare_seconds = max(gap_seconds - quick_seconds / sum(histogram.values()) / depth, gap_seconds * _LEAST_SPARE_SHARE)
    for latency_ns, count in histogram.items():
        if (seconds := latency_ns / 1e9 - cycle_seconds) > 0 and latency_ns / 1e9 > on_time_seconds:
            yield Backlog(seconds, count / together * seconds / spare_seconds)


def _waits(backlogs: list[Backlog], total: int, shortest_seconds: float) -> Iterator[tuple[float, float]]:
    """Yields a wait in seconds and how many I/Os had it, from the longest down, for at most `total` I/Os."""
    pending = sorted(backlog for backlog in backlogs if backlog.seconds > 0)
    seconds = pending[-1].seconds if pending else 0
    # Of the backlogs that are longer than the wait at hand: their I/Os, and their I/Os per second of wait.
    ios = density = given = 0.0
    while seconds > shortest_seconds and given < total:
        lower = seconds * (1 - BIN_WIDTH_SHARE)
        while pending and pending[-1].seconds > lower:
            backlog = pending.pop()
            ios, density = ios + backlog.ios, density + backlog.ios / backlog.seconds
        longer = min(ios - lower * density, total)
        yield (seconds + lower) / 2, longer - given
        seconds, given = lower, longer


def _with_waits(flow: Flow, waits: list[tuple[float, float]], share: float) -> Flow:
    """Returns a flow with its share of the waits. The longest go to its quickest I/Os, so no stall is counted twice."""
    if not (waits and flow.histogram):
        return flow
    left: dict[int, float] = dict(flow.histogram)
    quickest_last = sorted(left, reverse=True)
    weights: dict[int, float] = {}
    waited_us = 0.0
    for seconds, ios in waits:
        ios *= share
        waited_us += seconds * 1e6 * ios
        while ios > 0 and quickest_last:
            own_ns = quickest_last[-1]
            taken = min(ios, left[own_ns])
            whole_ns = bin_of(own_ns + round(seconds * 1e9))
            weights[whole_ns] = weights.get(whole_ns, 0) + taken
            ios, left[own_ns] = ios - taken, left[own_ns] - taken
            if not left[own_ns]:
                quickest_last.pop()
    for own_ns in quickest_last:
        weights[own_ns] = weights.get(own_ns, 0) + left[own_ns]
    total_us = None if flow.latency_total_us is None else flow.latency_total_us + waited_us
    return flow.model_copy(update={"histogram": whole_counts(weights), "latency_total_us": total_us})
