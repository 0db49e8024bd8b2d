"""Gives a result its capacities, and changes the verdicts that their intervals alone would get wrong.

An arm with no rate within the bound has no interval, yet is clearly worse than one that has. A capacity that the
workload's own depth held down is only a lower limit.
"""

import math
from dataclasses import replace
from statistics import fmean, median

from flipbench.core import units
from flipbench.core.analysis.capacities import curve_metric
from flipbench.core.analysis.capacity_search import CapacitySearch, Probe
from flipbench.core.analysis.evidence import CellKey, Evidence
from flipbench.core.analysis.tally import Tally
from flipbench.core.formats.capacity import Capacity, Ceiling, CurvePoint
from flipbench.core.formats.findings import Finding, new_finding
from flipbench.core.formats.metrics import ios_needed, operation_of
from flipbench.core.formats.results import Comparison, Measurement, Result
from flipbench.core.planning.plan import Plan, Workload

# Storage whose mean latency at full depth is within this factor of its best is hardly queueing.
_UNQUEUED = 1.3
# The findings under which nothing is claimed of a capacity.
_DOUBTS = ("too-few-ios", "no-crossing")


def add_capacities(result: Result, plan: Plan, tally: Tally, evidence: Evidence) -> None:
    """Adds the capacities to a result. Call it once the measurements and comparisons have their other findings."""
    measured = {(m.workload, m.arm): m for m in result.measurements if m.metric == "capacity"}
    # Where no rate met the bound, the rate that the capacity is surely below.
    upper_limits: dict[CellKey, float] = {}
    for (name, arm), measurement in measured.items():
        number = plan.workload_numbers[name]
        search, workload = tally.capacities.searches[number][plan.arm_numbers[arm]], plan.workloads[number]
        capacity = measurement.capacity = _capacity(measurement, search, workload)
        if search.stage == "crossing":
            # The higher trials are meant to be too much, and it is the bound that holds the rest.
            measurement.findings = [f for f in measurement.findings if f.code != "rate-not-reached"]
            if measurement.limit and measurement.limit.name in ("unknown", "latency-bound"):
                measurement.limit = None
        measurement.findings += _findings(capacity, search)
        if shortage := _shortage(measurement, capacity, evidence) or _surge_doubt(capacity, search):
            measurement.findings.append(shortage)
            measurement.interval = capacity.interval = None
        if search.stage == "none":
            upper_limits[name, arm] = _surely_too_much(search)
        _check_expectations(measurement, capacity, workload, upper_limits.get((name, arm)))
    for comparison in result.comparisons:
        if comparison.metric == "capacity":
            _check_comparison(comparison, measured, upper_limits)


def _capacity(measurement: Measurement, search: CapacitySearch, workload: Workload) -> Capacity:
    probes = sorted([*search.searched, *search.counted], key=lambda probe: probe.iops)
    capacity = Capacity(
        iops=measurement.value,
        interval=measurement.interval,
        curve=[_point(search, probe) for probe in probes],
        metric=curve_metric(workload),
        bound_us=search.limit_us,
    )
    if search.stage == "none":
        measurement.value = capacity.iops = 0
    if probes and not search.is_searching:
        capacity.ceiling = _ceiling(search)
        capacity.peak = _peak(search)
        capacity.knee = _knee(search, capacity.peak)
    return capacity


def _point(search: CapacitySearch, probe: Probe) -> CurvePoint:
    return CurvePoint(
        offered_iops=probe.offered_iops,
        iops=probe.iops,
        latency_us=probe.latency_us,
        within=search.within(probe),
        counted=probe.round > 0,
    )


def _peak(search: CapacitySearch) -> CurvePoint:
    """Returns the point with the most IOPS."""
    paced = [] if search.stage == "unthrottled" else _paced(search)
    return _point(search, max([_unthrottled(search), *paced], key=lambda probe: probe.iops))


def _knee(search: CapacitySearch, peak: CurvePoint) -> CurvePoint:
    """Returns the point, up to the peak, with the most IOPS for its mean latency."""
    probes = [probe for probe in (_unthrottled(search), *_paced(search)) if probe.iops <= peak.iops]
    return _point(search, max(probes, key=lambda probe: probe.iops / probe.mean_latency_us))


def _paced(search: CapacitySearch) -> list[Probe]:
    return [probe for probe in (*search.searched, *search.counted) if probe.offered_iops]


def _unthrottled(search: CapacitySearch) -> Probe:
    """Returns the mean of the trials with no rate. They count as one point, so that the luckiest is never chosen."""
    probes = [probe for probe in (*search.searched, *search.counted) if probe.offered_iops is None]
    return replace(
        probes[-1],
        iops=fmean(probe.iops for probe in probes),
        latency_us=fmean(probe.latency_us for probe in probes),
        mean_latency_us=fmean(probe.mean_latency_us for probe in probes),
    )


def _ceiling(search: CapacitySearch) -> Ceiling:
    if not search.within(search.searched[0]):
        return "bound"
    probes = [*search.searched, *search.counted]
    at_full_depth = median(probe.mean_latency_us for probe in probes if probe.offered_iops is None)
    lightest = min(search.searched, key=lambda probe: probe.iops)
    return "depth" if at_full_depth < _UNQUEUED * lightest.mean_latency_us else "peak"


def _findings(capacity: Capacity, search: CapacitySearch) -> list[Finding]:
    found = []
    if capacity.iops == 0:
        best = min(capacity.curve, key=lambda point: point.latency_us)
        message = (
            f"No rate that was tried, down to {units.format_number(capacity.curve[0].iops)} IOPS, was within the "
            f"bound. The best {capacity.metric} was {units.format_latency(best.latency_us)}."
        )
        found.append(new_finding("bound-not-met", message))
    elif capacity.iops and capacity.interval is None:
        message = "The trials do not show where latency crosses the bound: they are too few, or too noisy for how "
        found.append(new_finding("no-crossing", message + "little it rises with the rate."))
    if capacity.ceiling == "depth":
        message = "Latency hardly rose with the load, so the workload's own depth, not the storage, is the ceiling."
        found.append(new_finding("depth-ceiling", message))
    if search.discarded:
        message = "The capacity moved during the study, so it was sought again and the earlier rounds were dropped."
        found.append(new_finding("drift", message))
    return found


def _shortage(measurement: Measurement, capacity: Capacity, evidence: Evidence) -> Finding | None:
    """Returns a finding if the usual trial has too few I/Os for the bound's percentile, which it then reads too low."""
    operation, needed = operation_of(capacity.metric), ios_needed(capacity.metric)
    counts = [
        trial.operations[operation].ios if operation else sum(flow.ios for flow in trial.flows.values())
        for trial in evidence.good.get((measurement.workload, measurement.arm), [])
        if capacity.metric in trial.readings
    ]
    if not counts or median(counts) >= needed:
        return None
    message = f"A trial has about {median(counts):,.0f} I/Os, and {capacity.metric} needs {needed:,}"
    return new_finding("too-few-ios", f"{message}, so the capacity may be lower.")


def _surge_doubt(capacity: Capacity, search: CapacitySearch) -> Finding | None:
    """Returns a finding if the surge with which jobs start, and not the storage, may have set the capacity."""
    surge = search.surge
    if search.crosses_bound and capacity.iops and capacity.iops < surge.min_iops:
        message = (
            f"Each job starts with one extra I/O, and these trials have so few that this can move {capacity.metric}. "
            f"They must be {math.ceil(surge.min_iops / capacity.iops)} times as long, or have fewer jobs."
        )
        return new_finding("too-few-ios", message)
    if search.stage == "none" and (limit := _surely_too_much(search)) > capacity.curve[0].iops:
        message = (
            f"All jobs start at once, which alone can break the bound below {units.format_number(limit)} IOPS. "
            "Use longer trials, with a ramp of up to half their length."
        )
        return new_finding("too-few-ios", message)
    return None


def _surely_too_much(search: CapacitySearch) -> float:
    """Returns, of a search in which every trial broke the bound, the lowest rate at which the storage was the cause.

    After a ramp, the surge only doubles the rate for a moment, which at the lowest rates is still a light load.
    """
    rates = [probe.iops for probe in search.searched]
    if not search.surge.together:
        return min(rates)
    return min((iops for iops in rates if iops >= search.surge.min_iops), default=max(rates))


def _check_expectations(
    measurement: Measurement, capacity: Capacity, workload: Workload, upper_limit: float | None
) -> None:
    for expectation, bound in zip(measurement.expectations, workload.bounds, strict=True):
        if upper_limit is not None:
            expectation.value = 0
            if bound.limit > upper_limit:
                expectation.verdict = "missed" if bound.at_least else "met"
                expectation.reason = "No rate was within the bound."
            else:
                lowest = units.format_number(upper_limit)
                expectation.reason = f"No rate was within the bound, but the trials say nothing below {lowest} IOPS."
        elif doubt := _finding(measurement, "too-few-ios"):
            expectation.verdict, expectation.interval, expectation.reason = "undecided", None, doubt.message
        elif capacity.ceiling == "depth" and expectation.verdict == ("missed" if bound.at_least else "met"):
            expectation.verdict = "undecided"
            expectation.reason = "The workload's own depth is the ceiling, so the storage may carry more."


def _check_comparison(
    comparison: Comparison, measured: dict[CellKey, Measurement], upper_limits: dict[CellKey, float]
) -> None:
    arm, baseline = (measured[comparison.workload, name] for name in (comparison.arm, comparison.baseline))
    comparison.findings = [finding for finding in comparison.findings if finding.code != "rate-not-reached"]
    for code in ("bound-not-met", "depth-ceiling", *_DOUBTS):
        if sides := [(side.arm, found) for side in (baseline, arm) if (found := _finding(side, code))]:
            message = " ".join(f"Under '{name}': {finding.message}" for name, finding in sides)
            comparison.findings.append(sides[0][1].reworded(message))
    if comparison.verdict == "invalid":
        return
    if _carries_more_than(baseline, upper_limits.get((arm.workload, arm.arm))):
        comparison.verdict, comparison.change = "worse", -1
    elif _carries_more_than(arm, upper_limits.get((baseline.workload, baseline.arm))):
        comparison.verdict = "better"
    elif _finding(arm, "too-few-ios") or _finding(baseline, "too-few-ios"):
        comparison.verdict, comparison.interval, comparison.rounds_to_decide = "undecided", None, None
    # More depth could only raise the side that it holds down, so that side may still be called the higher.
    for side, safe_verdict in ((arm, "better"), (baseline, "worse")):
        if _finding(side, "depth-ceiling") and comparison.verdict != safe_verdict:
            comparison.verdict, comparison.rounds_to_decide = "undecided", None
    if baseline.value and comparison.change is not None:
        comparison.baseline_value, comparison.value = baseline.value, baseline.value * (1 + comparison.change)


def _carries_more_than(one: Measurement, upper_limit: float | None) -> bool:
    """Returns whether an arm surely meets the bound above the upper limit of one that met it at no rate."""
    if upper_limit is None or one.interval is None:
        return False
    return one.interval[0] > upper_limit and not one.failed_trials


def _finding(measurement: Measurement, code: str) -> Finding | None:
    return next((finding for finding in measurement.findings if finding.code == code), None)
