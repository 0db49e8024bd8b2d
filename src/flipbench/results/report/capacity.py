"""Capacities as sentences. Like all of the headline's, each names one case and counts the rest."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.formats.capacity import Capacity, CurvePoint
from flipbench.core.formats.results import Comparison, Measurement, Result
from flipbench.results.report import wording
from flipbench.results.report.wording import dollars, number, quoted

_VERDICT_ORDER = ("worse", "better", "undecided", "same")
_CLIENT_CAUSES = {
    "depth": "the clients can run no more jobs",
    "client-cpu": "a client was short of CPU",
    "fresh-files": "a higher rate would fill the fresh files",
}


class _ArmCapacity(NamedTuple):
    measurement: Measurement
    capacity: Capacity


def capacity_sentences(result: Result) -> Iterator[tuple[str, int]]:
    """Yields what the headline says of capacities, each with its rank there."""
    found = [_ArmCapacity(m, m.capacity) for m in result.measurements if m.capacity]
    if unmet := [each for each in found if each.capacity.iops == 0 and not each.capacity.is_lower_bound]:
        yield _no_rate(result, unmet), 0
    if unknown := [each.measurement for each in found if not each.capacity.iops and each.capacity.is_lower_bound]:
        which = f"{_subject(result, unknown[0])}{_and_more(len(unknown) - 1)}"
        yield f"No rate was within the bound for {which}, but the client may be the cause: see the findings.", 0
    unfound = [m for m, capacity in found if capacity.iops is None and not capacity.is_lower_bound]
    if lower := [m for m in unfound if any(finding.code == "bound-not-met" for finding in m.findings)]:
        which = f"{_subject(result, lower[0])}{_and_more(len(lower) - 1)}"
        yield f"No rate that was tried was within the bound for {which}, but a lower one may be: see the findings.", 0
    carrying = [each for each in found if each.capacity.iops]
    if not carrying:
        return
    yield from _answer(result, carrying)
    if cheapest := _cheapest_per_1000_iops(result, carrying):
        yield cheapest, 3
    for ceiling, cause in _CLIENT_CAUSES.items():
        if held := [each.measurement for each in carrying if each.capacity.ceiling == ceiling]:
            which = f"{_subject(result, held[0])}{_and_more(len(held) - 1)}"
            yield f"For {which}, {cause}, so the storage may carry more.", 1


def _answer(result: Result, carrying: list[_ArmCapacity]) -> Iterator[tuple[str, int]]:
    """Yields the most notable capacity, with its change and its knee, and a count of the others that changed."""
    by_cell = {(each.measurement.workload, each.measurement.arm): each for each in carrying}
    compared = [
        c
        for c in result.comparisons
        if c.verdict in _VERDICT_ORDER and (c.workload, c.arm) in by_cell and (c.workload, c.baseline) in by_cell
    ]
    compared.sort(key=lambda c: (_VERDICT_ORDER.index(c.verdict), -abs(c.change or 0)))
    if compared:
        measurement, capacity = by_cell[compared[0].workload, compared[0].arm]
        baseline = by_cell[compared[0].workload, compared[0].baseline].capacity
        yield _carries(result, measurement, capacity) + _against(result, compared[0], capacity, baseline), 1
    else:
        measurement, capacity = carrying[0]
        rest = f"; the table has {number(len(carrying) - 1)} more" if len(carrying) > 1 else ""
        yield f"{_carries(result, measurement, capacity)}{_interval(capacity)}{rest}.", 1
    if capacity.bound_us is None and capacity.knee and capacity.peak:
        knee, peak = _point_text(capacity.knee), units.format_latency(capacity.peak.latency_us)
        yield f"Its knee is at {knee}; at the peak, mean latency is {peak}.", 2
    for verdict in ("worse", "better"):
        if count := sum(c.verdict == verdict for c in compared[1:]):
            more = f"{number(count)} more {'capacity is' if count == 1 else 'capacities are'} {verdict}."
            yield wording.capital(more), 3


class _UnitPrice(NamedTuple):
    """An arm's monthly price for 1,000 IOPS, and the range that its capacity's interval allows."""

    usd: float
    low: float
    high: float
    measurement: Measurement


def _cheapest_per_1000_iops(result: Result, carrying: list[_ArmCapacity]) -> str:
    """Returns the sentence on the lowest price for 1,000 IOPS of the first priced workload, or nothing.

    An arm is called the cheapest only if no other's range of prices reaches into its own.
    """
    prices = []
    for measurement, capacity in carrying:
        usd = capacity.monthly_usd_per_1000_iops
        if usd is None or not capacity.iops:
            continue
        low, high = 0.0, math.inf
        if capacity.interval:
            high, low = (usd * capacity.iops / end for end in capacity.interval)
        if capacity.is_lower_bound:
            # The storage may carry any amount more.
            low, high = 0, usd
        prices.append(_UnitPrice(usd, low, high, measurement))
    prices = [price for price in prices if price.measurement.workload == prices[0].measurement.workload]
    known = [price for price in prices if price.high < math.inf]
    if len(prices) < 2 or not known:
        return ""
    cheapest = min(known, key=lambda price: price.usd)
    opening = f"For each 1,000 IOPS of capacity, {_subject(result, cheapest.measurement)}"
    rivals = [price for price in prices if price is not cheapest and price.low <= cheapest.high]
    price = f"{'' if cheapest.low else 'at most '}{dollars(cheapest.usd)} a month"
    if not rivals:
        return f"{opening} costs least: {price}."
    rival = min(rivals, key=lambda price: price.usd)
    which = f"{quoted(rival.measurement.arm)}{_and_more(len(rivals) - 1)}"
    return f"{opening} costs {price}, and {which} may cost as little."


def bound_text(capacity: Capacity) -> str:
    """Returns `p99 of 2 ms`, or nothing for a peak."""
    if capacity.bound_us is None:
        return ""
    name = wording.METRIC_NAMES[capacity.metric]
    if not name.endswith("mean latency"):
        name = name.removesuffix(" latency")
    if capacity.bound_us < 1000:
        return f"{name} of {capacity.bound_us:g} µs"
    return f"{name} of {capacity.bound_us / 1000:,g} ms"


def rate_text(capacity: Capacity) -> str:
    """Returns `3,000 IOPS`, `at least 3,000 IOPS`, `no rate` or `unknown`."""
    if capacity.is_lower_bound:
        return f"at least {wording.level('capacity', capacity.iops)}" if capacity.iops else "unknown"
    return "no rate" if capacity.iops == 0 else wording.level("capacity", capacity.iops)


def _point_text(point: CurvePoint) -> str:
    return f"{units.format_number(point.iops)} IOPS and {units.format_latency(point.latency_us)}"


def _carries(result: Result, measurement: Measurement, capacity: Capacity) -> str:
    subject, rate = _subject(result, measurement), rate_text(capacity)
    carries = "carries" if capacity.interval or capacity.is_lower_bound else "may carry"
    if capacity.bound_us is None:
        return f"At its peak, {subject} {carries} {rate}"
    return f"Within a {bound_text(capacity)}, {subject} {carries} {rate}"


def _against(result: Result, comparison: Comparison, capacity: Capacity, other: Capacity) -> str:
    """Returns the end of a sentence about an arm's capacity. Other sentences say why there may be no change."""
    baseline, change, interval = quoted(comparison.baseline), comparison.change, comparison.interval
    if capacity.is_lower_bound or other.is_lower_bound or interval is None:
        relation = {"better": "more than", "worse": "less than"}.get(comparison.verdict)
        against = f"{relation} {baseline} with" if relation else f"and {baseline}"
        doubt = "" if other.interval else _interval(other)
        return f"{_interval(capacity)}, {against} {rate_text(other)}{doubt}."
    if comparison.verdict not in ("better", "worse") or change is None:
        return f"{_interval(capacity)}, and {baseline} {wording.level('capacity', comparison.baseline_value)}."
    text = f", {wording.amount(change, interval, ('much', 'more', 'less'))} {baseline}"
    if comparison.baseline_value:
        text += f" with {wording.level('capacity', comparison.baseline_value)}"
    if wording.may_be_within_margin(comparison, result.margin):
        text += f", which may still be within the {wording.share(result.margin)} margin"
    return f"{text}."


def _interval(capacity: Capacity) -> str:
    if capacity.is_lower_bound:
        return ""
    if capacity.interval is None:
        return " (no interval)"
    return f" ({wording.level_interval('capacity', capacity.interval).removesuffix(' IOPS')})"


def _no_rate(result: Result, unmet: list[_ArmCapacity]) -> str:
    measurement, capacity = unmet[0]
    best = units.format_latency(min(point.latency_us for point in capacity.curve))
    which = f"{_subject(result, measurement)}{_and_more(len(unmet) - 1)}"
    return f"No rate meets a {bound_text(capacity)} for {which}: its best was {best}."


def _subject(result: Result, measurement: Measurement) -> str:
    if len(result.arms) == 1:
        return quoted(measurement.workload)
    if len(result.workloads) == 1:
        return quoted(measurement.arm)
    return f"{quoted(measurement.arm)} under {quoted(measurement.workload)}"


def _and_more(count: int) -> str:
    return f" (and {number(count)} more)" if count else ""
