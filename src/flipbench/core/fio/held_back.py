"""Latency under an offered rate, counted from when each I/O was due. This corrects for coordinated omission.

A paced fio job sends nothing while it waits for a slow I/O, and does not time the wait of the I/Os that fall due
meanwhile. An I/O that outlasts the gap between two leaves a backlog, which the job works off in the following gaps, so
the waits fall evenly from that backlog to zero. fio does not record the order of I/Os, so this works on the histogram.
"""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from flipbench.core.fio.large_blocks import STALL_FACTOR, large_blocks
from flipbench.core.formats.flows import (
    BIN_WIDTH_SHARE,
    Flow,
    Histogram,
    bin_of,
    concurrent,
    percentiles_us,
    whole_counts,
)

Key = TypeVar("Key", bound=str)

# A job with no time to spare would never catch up. `Backlog` covers that, so this only keeps the count finite.
_LEAST_SPARE_SHARE = 0.05
# In a deep queue that is kept full, only an I/O this many times the usual is taken to have stalled with all the rest.
_FULL_QUEUE_FACTOR = 10


class Backlog(NamedTuple):
    """So many I/Os, whose waits are spread evenly from zero to `seconds`."""

    seconds: float
    ios: float


class Wait(NamedTuple):
    """So many I/Os, which each waited for `seconds`."""

    seconds: float
    ios: float


def counted_from_due(
    flows: Mapping[Key, Flow],
    gap_seconds: float,
    depth: int,
    growing: Iterable[Backlog] = (),
    options: Mapping[str, str] | None = None,
    unpaced: Container[str] = (),
) -> dict[Key, Flow]:
    """Returns the flows of alike paced jobs, with the waits in their latencies. Without histograms, they are unchanged.

    `gap_seconds` is the mean time between two paced I/Os of one job. `growing` has the backlog of each job that never
    caught up. `options` are the jobs' own. An `unpaced` direction of a mix is never due, but can hold the other back.
    A flow named `sync` is as late as the writes that it follows, whose times must include its own.
    """
    moving = {side: flow for side, flow in flows.items() if side != "sync"}
    paced = {side: flow for side, flow in flows.items() if ("write" if side == "sync" else side) not in unpaced}
    total = sum(sum(flow.histogram.values()) for side, flow in paced.items() if side in moving)
    if not total:
        return dict(flows)
    merged, options = concurrent([*moving.values()]), options or {}
    usual_seconds = percentiles_us(merged.histogram, ["50"])["50"] / 1e6
    cycle_seconds = max(gap_seconds, usual_seconds)
    large = large_blocks(merged, options)
    if options.get("rate_process") == "poisson":
        # The next I/O can fall due at any moment, so even a stall that is shorter than the mean gap holds some back.
        cycle_seconds = min(cycle_seconds, STALL_FACTOR * usual_seconds)
    elif large:
        # Any slow I/O may have been a largest block, so only a wait beyond that block's gap is sure.
        cycle_seconds = max(cycle_seconds, gap_seconds * large.gaps)
    on_time_seconds = min(STALL_FACTOR * large.seconds, gap_seconds * large.gaps) if large else 0
    # A deep job whose usual I/O outlasts the gap sends several at once, and those are held back together.
    together = min(max(usual_seconds / gap_seconds, 1), depth)
    if depth > 1 and any(side in unpaced for side in moving):
        together, on_time_seconds = depth, max(on_time_seconds, _FULL_QUEUE_FACTOR * usual_seconds)
    backlogs = [*_backlogs(merged.histogram, cycle_seconds, gap_seconds, depth, together, on_time_seconds), *growing]
    waits = list(_waits(backlogs, total, shortest_seconds=max(usual_seconds * BIN_WIDTH_SHARE, 1e-9)))
    counted = dict(flows)
    for side, flow in paced.items():
        quick_ns = cycle_seconds * 1e9 if side == "sync" else math.inf
        counted[side] = _with_waits(flow, waits, sum(flow.histogram.values()) / total, quick_ns)
    return counted


def _backlogs(
    histogram: Histogram, cycle_seconds: float, gap_seconds: float, depth: int, together: float, on_time_seconds: float
) -> Iterator[Backlog]:
    """Yields the backlog that each bin's I/Os left by outlasting `cycle_seconds`, if also `on_time_seconds`."""
    quick_seconds = sum(min(ns / 1e9, cycle_seconds) * count for ns, count in histogram.items())
    spare_seconds = max(gap_seconds - quick_seconds / sum(histogram.values()) / depth, gap_seconds * _LEAST_SPARE_SHARE)
    for latency_ns, count in histogram.items():
        if (seconds := latency_ns / 1e9 - cycle_seconds) > 0 and latency_ns / 1e9 > on_time_seconds:
            yield Backlog(seconds, count / together * seconds / spare_seconds)


def _waits(backlogs: list[Backlog], total: int, shortest_seconds: float) -> Iterator[Wait]:
    """Yields the waits of the backlogs, from the longest down, for at most `total` I/Os."""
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
        yield Wait((seconds + lower) / 2, longer - given)
        seconds, given = lower, longer


def _with_waits(flow: Flow, waits: list[Wait], share: float, quick_ns: float) -> Flow:
    """Returns a flow with its share of the waits. The longest go to its quickest I/Os, so no stall is counted twice.

    Past `quick_ns`, an I/O's own time overlaps its wait: a rare, slow sync is the cause of the waits that follow it.
    """
    if not (waits and flow.histogram):
        return flow
    left: dict[int, float] = dict(flow.histogram)
    quickest_last = sorted(left, reverse=True)
    weights: dict[int, float] = {}
    waited_us = 0.0
    for seconds, ios in waits:
        ios *= share
        while ios > 0 and quickest_last:
            own_ns = quickest_last[-1]
            taken = min(ios, left[own_ns])
            sum_ns = max(round(min(own_ns, quick_ns) + seconds * 1e9), own_ns)
            waited_us += (sum_ns - own_ns) / 1000 * taken
            whole_ns = bin_of(sum_ns)
            weights[whole_ns] = weights.get(whole_ns, 0) + taken
            ios, left[own_ns] = ios - taken, left[own_ns] - taken
            if not left[own_ns]:
                quickest_last.pop()
    for own_ns in quickest_last:
        weights[own_ns] = weights.get(own_ns, 0) + left[own_ns]
    total_us = None if flow.latency_total_us is None else flow.latency_total_us + waited_us
    return flow.model_copy(update={"histogram": whole_counts(weights), "latency_total_us": total_us})
