"""Latency under an offered rate, counted from when each I/O was due. This corrects for coordinated omission.

A paced fio job sends nothing while it waits for a slow I/O, and does not time the wait of the I/Os that fall due
meanwhile. An I/O that outlasts the gap between two leaves a backlog, which the job works off in the following gaps, so
the waits fall evenly from that backlog to zero. fio does not record the order of I/Os, so this works on the histogram.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from flipbench.core.formats.flows import (
    BIN_WIDTH_SHARE,
    Direction,
    Flow,
    Histogram,
    bin_of,
    merge_histograms,
    percentiles_us,
    whole_counts,
)

# A job with no time to spare would never catch up. `Backlog` covers that, so this only keeps the count finite.
_LEAST_SPARE_SHARE = 0.05


class Backlog(NamedTuple):
    """So many I/Os, whose waits are spread evenly from zero to `seconds`."""

    seconds: float
    ios: float


def counted_from_due(
    flows: Mapping[Direction, Flow], gap_seconds: float, depth: int, growing: Iterable[Backlog] = ()
) -> dict[Direction, Flow]:
    """Returns the flows of alike paced jobs, with the waits in their latencies. Without histograms, they are unchanged.

    `gap_seconds` is the mean time between two I/Os of one job. `growing` has the backlog of each job that never
    caught up.
    """
    merged = merge_histograms(flow.histogram for flow in flows.values())
    total = sum(merged.values())
    if not total:
        return dict(flows)
    usual_seconds = percentiles_us(merged, ["50"])["50"] / 1e6
    backlogs = [*_backlogs(merged, usual_seconds, gap_seconds, depth), *growing]
    waits = list(_waits(backlogs, total, shortest_seconds=max(usual_seconds * BIN_WIDTH_SHARE, 1e-9)))
    return {side: _with_waits(flow, waits, sum(flow.histogram.values()) / total) for side, flow in flows.items()}


def _backlogs(histogram: Histogram, usual_seconds: float, gap_seconds: float, depth: int) -> Iterator[Backlog]:
    """Yields the backlog that the I/Os of each slow bin left."""
    # A deep job whose usual I/O outlasts the gap sends several at once, and those are held back together.
    cycle_seconds = max(gap_seconds, usual_seconds)
    together = min(cycle_seconds / gap_seconds, depth)
    quick_seconds = sum(min(ns / 1e9, cycle_seconds) * count for ns, count in histogram.items())
    spare_seconds = max(gap_seconds - quick_seconds / sum(histogram.values()) / depth, gap_seconds * _LEAST_SPARE_SHARE)
    for latency_ns, count in histogram.items():
        if (seconds := latency_ns / 1e9 - cycle_seconds) > 0:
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
