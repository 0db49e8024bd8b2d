"""Gives a result its capacities: each arm's curve, peak and knee."""

from dataclasses import replace
from statistics import fmean

from flipbench.core.decision.modes.capacity import CapacityTrials
from flipbench.core.decision.modes.capacity_search import CapacitySearch
from flipbench.core.decision.modes.probe import Probe
from flipbench.core.decision.tally import Tally
from flipbench.core.formats.capacity import CLIENT_CEILINGS, Capacity, CurvePoint
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.results import Comparison, Measurement, Result
from flipbench.core.planning.plan import Plan


def add_capacities(result: Result, plan: Plan, tally: Tally) -> None:
    """Adds the capacities to a result. Call it once the measurements and comparisons have their other findings."""
    measured = {}
    for measurement in result.measurements:
        mode = tally.workloads[plan.workload_numbers[measurement.workload]].mode
        if isinstance(mode, CapacityTrials):
            search = mode.searches[plan.arm_numbers[measurement.arm]]
            _describe(measurement, search, mode.counted_metric(plan, measurement.metric))
            measured[measurement.workload, measurement.arm] = measurement
    for comparison in result.comparisons:
        if baseline := measured.get((comparison.workload, comparison.baseline)):
            _describe_change(comparison, measured[comparison.workload, comparison.arm], baseline)


def _describe(measurement: Measurement, search: CapacitySearch, metric: Metric) -> None:
    if search.stage == "none":
        measurement.value = 0 if search.failed_at_light_load else None
        for expectation in measurement.expectations:
            expectation.value = measurement.value
    elif search.ceiling in CLIENT_CEILINGS and measurement.value:
        carried = (probe.iops for probe in search.counted or search.searched if search.within(probe))
        least = measurement.interval[0] if measurement.interval else min(carried, default=None)
        measurement.value, measurement.interval = least, None
        for expectation in measurement.expectations:
            expectation.value = least
    probes = sorted([*search.searched, *search.counted], key=lambda probe: probe.iops)
    capacity = measurement.capacity = Capacity(
        iops=measurement.value,
        interval=measurement.interval,
        curve=[_point(search, probe) for probe in probes],
        metric=metric,
        bound_us=search.limit_us,
        ceiling=search.ceiling,
        jobs=(search.counted or search.searched)[-1].jobs if search.searched else None,
    )
    if not search.is_searching:
        capacity.peak = _peak(search)
        capacity.knee = _knee(search, capacity.peak)
    if search.stage in ("crossing", "capped"):
        # The higher trials are meant to be too much, and it is the bound that holds the rest.
        measurement.findings = [finding for finding in measurement.findings if finding.code != "rate-not-reached"]
        if measurement.limit and measurement.limit.name in ("unknown", "latency-bound"):
            measurement.limit = None


def _describe_change(comparison: Comparison, arm: Measurement, baseline: Measurement) -> None:
    comparison.findings = [finding for finding in comparison.findings if finding.code != "rate-not-reached"]
    if baseline.value and comparison.change is not None:
        comparison.baseline_value = baseline.value
        # A change with no interval rests on a lower bound or a guess, so it cannot give the arm's level.
        comparison.value = baseline.value * (1 + comparison.change) if comparison.interval else arm.value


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
    probes = search.unthrottled
    return replace(
        probes[-1],
        iops=fmean(probe.iops for probe in probes),
        latency_us=fmean(probe.latency_us for probe in probes),
        mean_latency_us=fmean(probe.mean_latency_us for probe in probes),
    )
