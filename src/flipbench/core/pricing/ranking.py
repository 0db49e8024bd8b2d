"""What each arm would cost a month, and the ranking by that price.

Whether an arm is ranked does not depend on the others' results. The ranked arms then set the load at which all are
compared, since at its own rate, storage that charges for each I/O would cost less for being slower.
"""

import math
from statistics import fmean
from typing import NamedTuple

from flipbench.core.analysis.evidence import Evidence
from flipbench.core.diagnosis.client_gauges import client_gauges
from flipbench.core.diagnosis.load import all_have_rates, is_direct, measured_load
from flipbench.core.diagnosis.metadata import uncached_share
from flipbench.core.fio.options import block_sizes, read_share
from flipbench.core.formats.metrics import higher_is_better, is_latency
from flipbench.core.formats.results import Choice, Measurement
from flipbench.core.planning.plan import Arm, Cell, Plan
from flipbench.core.planning.rates import is_paced, offered_bytes_per_second
from flipbench.core.plugins.load import Load
from flipbench.core.plugins.server_view import ServerView
from flipbench.core.pricing.rates import Rates

# A load this near the rate that lasts is at it.
_AT_BASELINE = 1.005


class _Candidate(NamedTuple):
    """One measurement, as it would be priced without any other arm."""

    measurement: Measurement
    arm: Arm
    cell: Cell
    # Its capacity, or else the load that was measured.
    reached: Load
    # The share of `reached` that needs no burst credits. It can be over 1.
    lasting_share: float
    # The share that meets every lower bound on a rate, if those cover all its jobs.
    expected_share: float | None
    # The share of its operations that the client's cache did not answer.
    uncached_share: float

    @property
    def offered(self) -> float | None:
        """The bytes a second that all its clients are offered, if every job has a rate."""
        if self.expected_share or not all_have_rates(self.cell):
            return None
        return sum(offered_bytes_per_second(self.cell).values()) * self.arm.clients

    @property
    def pattern(self) -> list[tuple[float, list[int]]]:
        return [(read_share(job), list(block_sizes(job))) for job in self.cell.jobs]

    @property
    def load(self) -> Load:
        """The load that is expected; or else, for an arm that is judged, as much as it sustains."""
        otherwise = min(self.lasting_share, 1) if self.measurement.expectations else 1
        return self.reached.times(self.expected_share or otherwise)

    def monthly_usd(self, rates: Rates, load: Load) -> float | None:
        return rates.monthly(self.arm, self.cell, load.times(self.uncached_share))


def price_months(rates: Rates, measurements: list[Measurement], evidence: Evidence) -> list[Choice]:
    """Gives each measurement its monthly prices and `needs_burst`, and returns the ranking.

    An arm must carry every workload that has expectations, so it is ranked at the most expensive of them.
    """
    candidates = [_candidate(rates, measurement, evidence) for measurement in measurements if measurement.trials]
    judged = [each for each in candidates if each.measurement.expectations]
    for each in judged:
        each.measurement.needs_burst = _needed_share(rates.plan, each) > each.lasting_share * _AT_BASELINE
    verdicts = {(m.arm, expectation.verdict) for m in measurements for expectation in m.expectations}
    left_out = {arm for arm, verdict in verdicts if verdict != "met"}
    left_out |= {c.arm.name for c in judged if c.measurement.needs_burst or c.monthly_usd(rates, c.load) is None}
    ranked = [each for each in judged if each.arm.name not in left_out]
    rivals: dict[str, list[_Candidate]] = {}
    for each in sorted(ranked, key=lambda each: (_size(each.load), each.load)):
        rivals.setdefault(each.measurement.workload, []).append(each)
    for each in candidates:
        has_missed = (each.arm.name, "missed") in verdicts
        load = _common_load(each, [] if has_missed else rivals.get(each.measurement.workload, []))
        usd = each.monthly_usd(rates, load)
        each.measurement.monthly_usd = None if usd is None else round(usd, 2)
        _price_capacity(rates, each)
    return _cheapest_first(ranked)


def _candidate(rates: Rates, measurement: Measurement, evidence: Evidence) -> _Candidate:
    plan, capacity = rates.plan, measurement.capacity
    arm, cell = plan.arms[plan.arm_numbers[measurement.arm]], plan.cell(measurement.workload, measurement.arm)
    measured, uncached = measured_load(measurement, cell), 1.0
    if cell.metadata_operation == "stat":
        uncached = fmean(map(uncached_share, evidence.good[measurement.workload, measurement.arm]))
    scale = capacity.iops / measured.iops if capacity and capacity.iops else 1
    shares = _rate_shares(plan, measurement)
    # A bound on one job of several says nothing of how much the others must do.
    covers_all = None in shares or len(shares) >= max(len(cell.jobs), 1)
    expected = max(shares.values()) if covers_all else None
    lasting = _lasting_share(rates, arm, cell, measurement) / scale
    return _Candidate(measurement, arm, cell, measured.times(scale), lasting, expected, uncached)


def _rate_shares(plan: Plan, measurement: Measurement) -> dict[str | None, float]:
    """Returns the share of the load that meets every lower bound on a rate, by the job that has the bound."""
    bounds = plan.workloads[plan.workload_numbers[measurement.workload]].bounds
    shares: dict[str | None, float] = {}
    for bound, expectation in zip(bounds, measurement.expectations, strict=True):
        if bound.at_least and higher_is_better(bound.metric, measurement.figure) and expectation.value:
            shares[bound.job] = max(shares.get(bound.job, 0), min(bound.limit / expectation.value, 1))
    return shares


def _lasting_share(rates: Rates, arm: Arm, cell: Cell, measurement: Measurement) -> float:
    """Returns the share of the measured load that the storage sustains, and its clients where those are priced."""
    setup = rates.setups_alone[arm.name]
    view = ServerView(values={figure.name: figure.value for figure in measurement.server})
    # Buffered I/O may never reach the storage, so there only the server's own figures can show a burst.
    stored = measured_load(measurement, cell) if is_direct(cell) else None
    gauges = setup.target_gauges(stored, view)
    if rates.counts_clients:
        gauges += client_gauges(setup, stored, view, [], None)
    return min((gauge.baseline / gauge.used for gauge in gauges if gauge.baseline and gauge.used), default=math.inf)


def _needed_share(plan: Plan, candidate: _Candidate) -> float:
    """Returns the share of its load that an arm must sustain to keep every bound.

    A bound on latency is for the whole of an offered rate. With no rate, latency rises as the rate falls, by Little's
    law.
    """
    measurement = candidate.measurement
    if candidate.offered:
        return 1
    shares = [*_rate_shares(plan, measurement).values()]
    bounds = plan.workloads[plan.workload_numbers[measurement.workload]].bounds
    for bound, expectation in zip(bounds, measurement.expectations, strict=True):
        is_time = is_latency(bound.metric) or bound.metric == "seconds"
        if is_time and not bound.at_least and bound.limit and expectation.value:
            shares.append(1 if is_paced(candidate.cell) else min(expectation.value / bound.limit, 1))
    return max(shares, default=0)


def _common_load(own: _Candidate, rivals: list[_Candidate]) -> Load:
    """Returns the load at which an arm is compared with the ranked ones, which come lightest first.

    Arms with one pattern of I/O get the very same load, whatever mixture their speed gave them. Offered rates
    that differ are the study's own choice, so those are not evened out.
    """
    if offered := own.offered:
        rivals = [rival for rival in rivals if rival.offered == offered]
    load = next((rival.load for rival in rivals if rival.pattern == own.pattern), own.load)
    if own.expected_share or not (rivals and _size(load)):
        return load
    return load.times(_size(rivals[0].load) / _size(load))


def _size(load: Load) -> float:
    return load.bytes or load.operations


def _price_capacity(rates: Rates, candidate: _Candidate) -> None:
    """Prices each 1,000 IOPS of as much of a capacity as needs no burst credits."""
    capacity, load = candidate.measurement.capacity, candidate.reached.times(min(candidate.lasting_share, 1))
    if capacity and capacity.iops and (usd := candidate.monthly_usd(rates, load)) is not None:
        capacity.monthly_usd_per_1000_iops = round(usd / load.iops * 1000, 4)


def _cheapest_first(ranked: list[_Candidate]) -> list[Choice]:
    """Returns the ranked arms by price. At one price, the faster comes first."""
    by_arm: dict[str, list[_Candidate]] = {}
    for each in ranked:
        by_arm.setdefault(each.arm.name, []).append(each)
    order = sorted(
        (max(each.measurement.monthly_usd or 0 for each in own), [-_size(each.reached) for each in own], arm)
        for arm, own in by_arm.items()
    )
    return [Choice(arm=arm, monthly_usd=usd) for usd, _, arm in order]
