"""Capacities as sentences. Like all of the headline's, each names one case and counts the rest."""

from collections.abc import Iterator

from flipbench.core import units
from flipbench.core.formats.capacity import Capacity, CurvePoint
from flipbench.core.formats.results import Comparison, Measurement, Result
from flipbench.results.report import wording
from flipbench.results.report.wording import dollars, number, percent_digits, quoted

_VERDICT_ORDER = ("worse", "better", "undecided", "same")


def capacity_sentences(result: Result) -> Iterator[tuple[str, int]]:
    """Yields what the headline says of capacities, each with its rank there."""
    found = {(m.workload, m.arm): (m, m.capacity) for m in result.measurements if m.capacity}
    if unmet := [pair for pair in found.values() if pair[1].iops == 0]:
        yield _no_rate(result, unmet), 0
    carrying = {key: pair for key, pair in found.items() if pair[1].iops}
    compared = [
        c
        for c in result.comparisons
        if c.verdict in _VERDICT_ORDER and {(c.workload, c.arm), (c.workload, c.baseline)} <= carrying.keys()
    ]
    compared.sort(key=lambda c: (_VERDICT_ORDER.index(c.verdict), -abs(c.change or 0)))
    if compared:
        lead, *others = compared
        measurement, capacity = carrying[lead.workload, lead.arm]
        yield _carries(result, measurement, capacity) + _against(result, lead, capacity), 1
        for verdict in ("worse", "better"):
            if count := sum(c.verdict == verdict for c in others):
                more = f"{number(count)} more {'capacity is' if count == 1 else 'capacities are'} {verdict}."
                yield wording.capital(more), 3
    elif carrying:
        measurement, capacity = next(iter(carrying.values()))
        rest = f"; the table has {number(len(carrying) - 1)} more" if len(carrying) > 1 else ""
        yield f"{_carries(result, measurement, capacity)}{_interval(capacity)}{rest}.", 1
    if carrying and capacity.bound_us is None and capacity.knee and capacity.peak:
        knee, peak = point_text(capacity.knee), units.format_latency(capacity.peak.latency_us)
        yield f"Its knee is at {knee}; at the peak, mean latency is {peak}.", 2
    priced = [(each.monthly_usd_per_1000_iops, m) for m, each in carrying.values() if each.interval]
    prices = [(usd, m) for usd, m in priced if usd is not None and m.workload == priced[0][1].workload]
    if len(prices) > 1:
        usd, cheapest = min(prices, key=lambda pair: pair[0])
        yield f"For each 1,000 IOPS of capacity, {_subject(result, cheapest)} costs least: {dollars(usd)} a month.", 3
    if shallow := [m for m, each in carrying.values() if each.ceiling == "depth"]:
        which = f"{_subject(result, shallow[0])}{_and_more(len(shallow) - 1)}"
        yield f"For {which}, the workload's own depth, not the storage, is the ceiling: raise numjobs or iodepth.", 1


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


def point_text(point: CurvePoint | None) -> str:
    return f"{units.format_number(point.iops)} IOPS and {units.format_latency(point.latency_us)}" if point else ""


def _carries(result: Result, measurement: Measurement, capacity: Capacity) -> str:
    subject, rate = _subject(result, measurement), wording.level("capacity", capacity.iops)
    if capacity.bound_us is None:
        return f"At its peak, {subject} carries {rate}"
    return f"Within a {bound_text(capacity)}, {subject} carries {rate}"


def _against(result: Result, comparison: Comparison, capacity: Capacity) -> str:
    """Returns the end of a sentence about an arm's capacity. Other sentences say why there may be no change."""
    baseline, change, interval = quoted(comparison.baseline), comparison.change, comparison.interval
    if comparison.verdict not in ("better", "worse") or change is None or interval is None:
        return f"{_interval(capacity)}, and {baseline} {wording.level('capacity', comparison.baseline_value)}."
    ends = " to ".join(percent_digits(end) for end in sorted(interval, key=abs))
    text = f", {percent_digits(change)}% {'more' if change > 0 else 'less'} ({ends}) than {baseline}"
    if wording.may_be_within_margin(comparison, result.margin):
        text += f", which may still be within the {wording.share(result.margin)} margin"
    return f"{text}."


def _interval(capacity: Capacity) -> str:
    if capacity.interval is None:
        return " (not shown to be its limit)"
    return f" ({wording.level_interval('capacity', capacity.interval).removesuffix(' IOPS')})"


def _no_rate(result: Result, unmet: list[tuple[Measurement, Capacity]]) -> str:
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
