"""One arm's search for its capacity: which rate to offer next, and what the trials so far say.

Search trials, which do not count, start with no rate and come down from there, so that a curve with a hump gives its
highest crossing. Counted rounds then alternate just below and just above the crossing. Where even the trial with no
rate is within the bound, they have no rate either.
"""

import math
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from flipbench.core.decision.modes.start_surge import StartSurge
from flipbench.core.formats.capacity import Ceiling
from flipbench.core.formats.metrics import Metric
from flipbench.core.formats.trials import Reading, TrialSummary
from flipbench.core.planning.capacity import MAX_SEARCH_TRIALS, MAX_SEARCHES, SEARCH_BUDGET
from flipbench.core.stats import intervals
from flipbench.core.stats.crossing import CrossingLine, CrossingPoint, RoundEstimates
from flipbench.core.stats.intervals import Sample

# Rates to try, as shares of what the trial with no rate reached.
_DESCENT = (0.85, 0.7, 0.5, 0.35, 0.2, 0.1, 0.03)
_FOR_A_CURVE = (0.25, 0.75)
_FOR_A_KNEE = (0.25, 0.5, 0.7, 0.8, 0.9)
# Overloaded storage can do less than its best, so a rate above that is tried too. It must gain this much.
_ABOVE, _GAIN = 1.05, 1.025
_CLIMB = 1.1
# The search ends when a rate within the bound and one over it are this close.
_BRACKET = 1.13
_FLAT_PART = 0.4
# How far the counted trials aim from the crossing, as logarithms, and in standard deviations of one trial's estimate.
_FIRST_OFFSET, _MIN_OFFSET, _MAX_OFFSET = 0.04, 0.01, 0.3
_OFFSET_DEVIATIONS = 1.35
_OFFSET_CHANGE = 1.5
# Latencies further from the bound than the flat part is count as no further, so that a cliff does not outweigh it.
_MIN_HEADROOM, _MAX_HEADROOM = 0.15, 0.9
# So many trials running, all far to one side of the bound, show that the crossing has moved.
_LOST_AFTER = 4
_MIN_SHORTFALL = 0.02
# Storage whose mean latency at full depth is within this factor of its best is hardly queueing.
_UNQUEUED = 1.3


@dataclass
class Probe:
    """What one trial showed. `round` is 0 for a search trial."""

    round: int
    offered_iops: float | None
    iops: float
    # In the bound's metric.
    latency_us: float
    mean_latency_us: float
    # The least that counts as reaching the rate, since I/Os that arrive at random fall short of it by chance.
    needed_iops: float

    @classmethod
    def of(cls, trial: TrialSummary, metric: Metric, round_number: int) -> "Probe":
        offered, seconds = trial.offered_iops, trial.ended_at - trial.started_at
        needed = offered * math.exp(-max(_MIN_SHORTFALL, 3 / math.sqrt(offered * seconds))) if offered else 0
        iops, latency, mean = (trial.readings[name].value for name in ("iops", metric, "latency"))
        return cls(round_number, offered, iops, latency, mean, needed)

    @property
    def reached(self) -> bool:
        return self.iops >= self.needed_iops

    @property
    def rate(self) -> float:
        return self.offered_iops or self.iops


@dataclass
class CapacitySearch:
    # None for `capacity: peak`.
    limit_us: float | None
    # The lowest rate that fio can offer.
    min_iops: float
    stage: Literal["searching", "crossing", "unthrottled", "none"] = "searching"
    searched: list[Probe] = field(default_factory=list)
    counted: list[Probe] = field(default_factory=list)
    # While searching, the rate to try, where None is no rate. Then, the rate that the first rounds aim around.
    next_iops: float | None = None
    # How many earlier searches found a crossing that did not stay where it was.
    discarded: int = 0
    # The trials of every search so far.
    search_trials: int = 0
    surge: StartSurge = field(default_factory=StartSurge)

    @property
    def is_searching(self) -> bool:
        return self.stage == "searching"

    @property
    def crosses_bound(self) -> bool:
        """Whether the counted trials are paced, and it is their latency that limits the rate."""
        return self.stage == "crossing" and not self.within(self.searched[0])

    @property
    def ceiling(self) -> Ceiling | None:
        """What keeps the capacity from being higher. None while that is being searched for."""
        if self.is_searching:
            return None
        if not self.within(self.searched[0]):
            return "bound"
        probes = [*self.searched, *self.counted]
        at_full_depth = median(probe.mean_latency_us for probe in probes if probe.offered_iops is None)
        lightest = min(self.searched, key=lambda probe: probe.iops)
        return "depth" if at_full_depth < _UNQUEUED * lightest.mean_latency_us else "peak"

    @property
    def lowest_iops_tried(self) -> float:
        return min(probe.iops for probe in self.searched)

    @property
    def capacity_upper_bound(self) -> float:
        """Where every trial broke the bound, the lowest rate at which the storage was the cause.

        After a ramp, the surge only doubles the rate for a moment, which at the lowest rates is still a light load.
        """
        rates = [probe.iops for probe in self.searched]
        if not self.surge.together:
            return min(rates)
        return min((iops for iops in rates if iops >= self.surge.min_iops), default=max(rates))

    def add_search(self, probe: Probe) -> None:
        self.searched.append(probe)
        self.search_trials += 1
        if self.within(self.searched[0]):
            self._search_upwards()
        else:
            self._search_downwards()

    def add_counted(self, probe: Probe) -> None:
        self.counted.append(probe)
        can_search = self.discarded + 1 < MAX_SEARCHES and self.search_trials + MAX_SEARCH_TRIALS <= SEARCH_BUDGET
        if can_search and self._is_lost():
            self.discarded += 1
            self.stage, self.searched, self.counted, self.next_iops = "searching", [], [], None

    def within(self, probe: Probe) -> bool:
        return probe.reached and (self.limit_us is None or probe.latency_us <= self.limit_us)

    def rate_for(self, round_number: int) -> float | None:
        """Returns the rate to offer next: in a counted round, or in round 0 the crossing itself. None is no rate."""
        if self.is_searching:
            return self.next_iops
        if self.stage != "crossing":
            return None
        centre, offset = self._aim()
        if round_number:
            centre += offset if _aims_high(round_number) else -offset
        return max(math.exp(centre), self.min_iops)

    def reading_of(self, probe: Probe) -> Reading:
        """Returns the capacity that one trial suggests by itself, along the line of the counted ones."""
        line = CrossingLine.through(self._points(self.counted)) if self.stage == "crossing" else None
        if line is None:
            return Reading(probe.iops, 0)
        (point,) = self._points([probe])
        crossing = _clamp(line.crossing_of(point), point.load - _MAX_OFFSET, point.load + _MAX_OFFSET)
        return Reading(math.exp(crossing), 0)

    def estimates(self, alpha: float) -> RoundEstimates | None:
        """Returns each counted round's estimate, or None if there are none."""
        probes = self.counted
        if not probes:
            return None
        rates = {probe.round: math.log(probe.iops) for probe in probes}
        if self.stage == "unthrottled":
            return RoundEstimates(rates, widening=1 if self._surely_within(probes, alpha) else None)
        line = CrossingLine.through(self._points(probes))
        found = line.estimates(alpha) if line else None
        if not (line and found and found.widening):
            # A line whose slope is in doubt may cross the bound anywhere, so the rates that were tried say more.
            return RoundEstimates(rates, widening=None, fieller_g=found.fieller_g if found else None)
        if self.crosses_bound:
            found.allowance += self.surge.allowance(min(probe.iops for probe in probes))
        return found

    def _search_upwards(self) -> None:
        """Chooses the next rate after a first trial that was within the bound.

        The rates draw the curve, and show whether a paced load does better.
        """
        top, tried = self.searched[0].iops, len(self.searched) - 1
        shares = (*(_FOR_A_CURVE if self.limit_us else _FOR_A_KNEE), _ABOVE)
        if tried < len(shares):
            self.next_iops = max(top * shares[tried], self.min_iops)
            return
        above, last = self.searched[len(shares)], self.searched[-1]
        unthrottled = max(probe.iops for probe in self.searched if probe.offered_iops is None)
        if not self.within(above) or above.iops < _GAIN * unthrottled:
            self.stage, self.next_iops = "unthrottled", None
        elif last is above:
            # The first trial may only have been a slow one.
            self.next_iops = None
        else:
            best = max(probe.rate for probe in self.searched if self.within(probe))
            if self.within(last) and len(self.searched) < MAX_SEARCH_TRIALS:
                self.next_iops = best * _CLIMB
            else:
                self.stage, self.next_iops = "crossing", best * math.sqrt(_CLIMB)

    def _search_downwards(self) -> None:
        top, tried = self.searched[0].iops, len(self.searched) - 1
        passed = [probe for probe in self.searched if self.within(probe)]
        if not passed:
            if tried < len(_DESCENT) and self.searched[-1].rate > self.min_iops:
                self.next_iops = max(top * _DESCENT[tried], self.min_iops)
            else:
                self.stage, self.next_iops = "none", None
            return
        low = max(passed, key=lambda probe: probe.rate)
        high = min((p for p in self.searched if p.rate > low.rate), key=lambda probe: probe.rate, default=low)
        flat_iops = max(low.rate * _FLAT_PART, self.min_iops)
        has_trials_left = len(self.searched) < MAX_SEARCH_TRIALS - 1
        paced_trial_failed = any(probe.offered_iops and probe.rate > low.rate for probe in self.searched)
        if has_trials_left and high.rate > _BRACKET * low.rate:
            self.next_iops = math.sqrt(low.rate * high.rate)
        elif has_trials_left and not paced_trial_failed:
            # Overloaded storage can do less than its best, so the crossing may lie above the trial with no rate.
            self.next_iops = max(top * _ABOVE, low.rate * _CLIMB)
        elif min(probe.rate for probe in self.searched) > flat_iops:
            self.next_iops = flat_iops
        else:
            below, above = (point.excess for point in self._points([low, high]))
            share = below / (below - above) if above > below else 0
            self.stage, self.next_iops = "crossing", low.rate * (high.rate / low.rate) ** share

    def _aim(self) -> tuple[float, float]:
        """Returns the logarithm of the rate to aim around, and how far to each side. Both change after a pair."""
        pairs = [
            (first, second)
            for first, second in zip(self.counted, self.counted[1:], strict=False)
            if first.round % 2 and second.round == first.round + 1
        ]
        if not pairs:
            return math.log(self.next_iops or self.min_iops), _FIRST_OFFSET
        low, high = sorted(math.log(probe.rate) for probe in pairs[-1])
        centre, offset = (low + high) / 2, max((high - low) / 2, _MIN_OFFSET)
        points = self._points([probe for probe in self.counted if probe.round <= pairs[-1][1].round])
        line = CrossingLine.through(points)
        if line is None:
            direction = math.copysign(1, points[-1].excess + points[-2].excess)
            return centre - direction * offset, min(offset * _OFFSET_CHANGE, _MAX_OFFSET)
        centre = _clamp(line.crossing, centre - 2 * offset, centre + 2 * offset)
        if len(points) > 2:
            offset = _clamp(_OFFSET_DEVIATIONS * line.spread, offset / _OFFSET_CHANGE, offset * _OFFSET_CHANGE)
        return centre, _clamp(offset, _MIN_OFFSET, _MAX_OFFSET)

    def _points(self, probes: list[Probe]) -> list[CrossingPoint]:
        quickest_us = min(probe.latency_us for probe in self.searched)
        headroom = _clamp((self.limit_us or quickest_us) / quickest_us - 1, _MIN_HEADROOM, _MAX_HEADROOM)
        points = []
        for probe in probes:
            if self.limit_us is None or self.within(self.searched[0]):
                # All that counts is whether the rate is reached.
                iops, excess = max(probe.iops, probe.needed_iops), -1.0 if self.within(probe) else 1.0
            elif probe.reached:
                # For a simple queue, the reciprocal of its latency is a straight line.
                iops, excess = probe.iops, _clamp((1 - self.limit_us / probe.latency_us) / headroom, -1, 1)
            else:
                iops, excess = probe.rate, 1
            points.append(CrossingPoint(probe.round, math.log(iops), excess, _aims_high(probe.round)))
        return points

    def _is_lost(self) -> bool:
        if self.stage == "unthrottled":
            return len(self.counted) > 1 and not any(map(self.within, self.counted[-2:]))
        excesses = [point.excess for point in self._points(self.counted[-_LOST_AFTER:])]
        return abs(sum(excesses)) == _LOST_AFTER

    def _surely_within(self, probes: list[Probe], alpha: float) -> bool:
        if self.limit_us is None:
            return True
        latencies = Sample()
        for probe in probes:
            latencies.add(Reading(probe.latency_us, 0))
        interval = intervals.estimate(latencies, alpha).ratios
        return interval is not None and interval[1] <= self.limit_us


def _aims_high(round_number: int) -> bool:
    """Whether a round offers the higher rate. The order is low, high, high, low, so that drift falls on both alike."""
    return round_number % 4 in (2, 3)


def _clamp(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
