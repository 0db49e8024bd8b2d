"""One arm's search for its capacity: which rate to offer next, and what the trials so far say.

Search trials, which do not count, start with no rate and come down from there, so that a curve with a hump gives its
highest crossing. Counted rounds then alternate just below and just above the crossing. They are always paced, since a
trial with no rate sends nothing during a stall, and so hides it. Only `capacity: peak` counts trials with no rate.
"""

import math
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Literal

from flipbench.core.decision.modes.overload import Overload
from flipbench.core.decision.modes.probe import Probe
from flipbench.core.formats.capacity import Ceiling
from flipbench.core.formats.trials import Reading
from flipbench.core.planning.capacity import MAX_SEARCH_TRIALS, MAX_SEARCHES, SEARCH_BUDGET
from flipbench.core.planning.job_count import JobCount, JobError
from flipbench.core.stats import intervals
from flipbench.core.stats.crossing import CrossingLine, CrossingPoint, RoundEstimates
from flipbench.core.stats.intervals import Sample

# Rates to try, as shares of what the trial with no rate reached.
_DESCENT = (0.85, 0.7, 0.5, 0.35, 0.2, 0.1, 0.03)
_LIGHT = 0.25
_FOR_A_KNEE = (0.25, 0.5, 0.7, 0.8, 0.9)
# Overloaded storage can do less than its best, so a rate above that is tried too.
_ABOVE = 1.05
# A rate this close to the highest that the jobs allow counts as that.
_NEARLY_HIGHEST = 1.025
_CLIMB = 1.1
# Once a paced trial is this far above the one with no rate, that one had too few jobs, and the rate is doubled.
_FAR_ABOVE, _FAST_CLIMB = 1.1, 2
# A search for the peak multiplies its jobs by 4, or by at least 2, until that changes the rate by less than this.
_MORE_JOBS, _FEWEST_MORE_JOBS, _JOBS_GAIN = 4, 2, 1.05
# The search ends when a rate within the bound and one over it are this close.
_BRACKET = 1.13
_FLAT_PART = 0.4
# How far the counted trials aim from the crossing, as logarithms, and in standard deviations of one trial's estimate.
_FIRST_OFFSET, _MIN_OFFSET, _MAX_OFFSET = 0.04, 0.01, 0.3
_OFFSET_DEVIATIONS = 1.35
# More rounds do not narrow the allowance for a bend. So once this many have shown the slope, trials on a steep or
# kinked curve aim closer, by up to this share. `benchmarks.capacity` shows the gain on its queue of 32 servers.
_CLOSER_AFTER, _CLOSER_SHARE = 16, 0.9
# At a sheer step, such as a throttle, trials show no spread, and closer ones would only fall on its wrong side.
_STEP_OFFSET = 0.03
# A curve counts as a step if its trials are, on average, this far from the bound.
_STEP_EXCESS = 0.9
_OFFSET_CHANGE = 1.5
# Latencies further from the bound than the flat part is count as no further, so that a cliff does not outweigh it.
_MIN_HEADROOM, _MAX_HEADROOM = 0.15, 0.9
# So many trials running, all far to one side of the bound, show that the crossing has moved.
_LOST_AFTER = 4
# Storage whose mean latency is this many times its best is within 5% of its peak, even if it is a stripe.
_SATURATED = 20
# The clients' CPU is the ceiling if it was short in more than this share of the counted trials.
_SHORT_OF_CPU_SHARE = 0.25
# A capacity is 0 only if a rate under this share of the peak broke the bound.
_NEARLY_IDLE = 0.1
# A trial that reaches less than this share of its rate, and of the first one's, shows that the storage has slowed.
_SLOWED = 0.5
# The room for noise above the highest rate that any trial reached.
_PEAK_ROOM = 1.25
# A queue's waits are about exponential, so even its p99.99 is under 15 times its median. A long trial has stalls if its
# ratio is over that, and this many times that of the rounds.
_QUEUE_TAIL_RATIO, _STALL_FACTOR = 15, 3


@dataclass
class CapacitySearch:
    # None for `capacity: peak`.
    limit_us: float | None
    # The lowest rate that fio can offer.
    min_iops: float
    job_count: JobCount
    # `capped` rounds offer the highest rate for which there are enough jobs, and `unthrottled` ones offer no rate.
    stage: Literal["searching", "crossing", "capped", "unthrottled", "none"] = "searching"
    searched: list[Probe] = field(default_factory=list)
    counted: list[Probe] = field(default_factory=list)
    # While searching, the rate to try, where None is no rate. Then, the rate that the first rounds aim around.
    next_iops: float | None = None
    # How many earlier searches found a crossing that did not stay where it was.
    discarded: int = 0
    # The trials of every search so far.
    search_trials: int = 0
    # The jobs of a trial with no rate, once they are more than the first.
    unthrottled_jobs: int | None = None

    @property
    def is_searching(self) -> bool:
        return self.stage == "searching"

    @property
    def ceiling(self) -> Ceiling | None:
        """What keeps the capacity from being higher. None while that is being searched for."""
        if self.is_searching:
            return None
        deciding = self.counted or [min(self.searched, key=lambda probe: probe.rate)]
        if fmean(probe.short_of_cpu for probe in deciding) > _SHORT_OF_CPU_SHARE:
            return "client-cpu"
        if self.stage == "capped" and self.job_count.highest_iops(self._idle_seconds) == self.job_count.fresh_iops:
            return "fresh-files"
        if self.stage == "capped" or (self.stage == "unthrottled" and self._needs_more_jobs()):
            return "depth"
        if self.limit_us is None:
            return "peak"
        failed = [probe for probe in self._paced(self.counted or self.searched) if not self.within(probe)]
        fell_short = 2 * sum(not probe.reached for probe in failed) > len(failed)
        return "peak" if self.stage == "crossing" and self.within(self.searched[0]) and fell_short else "bound"

    @property
    def unthrottled(self) -> list[Probe]:
        """The trials with no rate that have the most fitting number of jobs."""
        probes = [probe for probe in (*self.searched, *self.counted) if probe.offered_iops is None]
        return [probe for probe in probes if probe.jobs == self.unthrottled_jobs] or probes

    @property
    def lowest_iops_tried(self) -> float:
        return min(probe.iops for probe in self.searched)

    @property
    def capacity_upper_bound(self) -> float:
        """Where every trial broke the bound, the lowest rate at which the storage was the cause."""
        sound = (p.iops for p in self.searched if not self.job_count.may_fail_by_itself(p.jobs, p.iops))
        return min(sound, default=max(probe.iops for probe in self.searched))

    @property
    def failed_at_light_load(self) -> bool:
        """Where every trial broke the bound, whether one had so light a load that no lower rate is of any use."""
        return self.capacity_upper_bound <= _NEARLY_IDLE * self.searched[0].iops

    @property
    def peak_upper_bound(self) -> float:
        """A rate that the storage cannot reach with any number of jobs, or infinity if the trials show none.

        Where I/Os take Q times their idle latency, even a stripe is at (Q - 1) / Q of its peak.
        """
        queued = self.searched[0].mean_latency_us / 1e6 / self._idle_seconds
        if queued <= 1 or self.searched[0].short_of_cpu:
            return math.inf
        return _PEAK_ROOM * max(probe.iops for probe in (*self.searched, *self.counted)) * queued / (queued - 1)

    @property
    def jobs_matter(self) -> bool:
        """Whether the counted trials had too few jobs, or too few I/Os for their jobs, to give an interval."""
        if self.limit_us is None or not self.counted:
            return False
        return self.stage == "unthrottled" or not self.job_count.can_judge(*self._usual_load)

    def add_search(self, probe: Probe) -> None:
        self.searched.append(probe)
        self.search_trials += 1
        if self.limit_us is None:
            self._search_peak()
        else:
            self._search_crossing()

    def add_counted(self, probe: Probe) -> None:
        self.counted.append(probe)
        if self._can_search_again and self._is_lost():
            self._search_again()

    def end_at(self, probe: Probe) -> None:
        """Ends the search at a counted trial, as the stored trials of a shorter search need."""
        self.stage, self.next_iops = "crossing" if probe.offered_iops else "unthrottled", probe.offered_iops

    def within(self, probe: Probe) -> bool:
        return probe.reached and (self.limit_us is None or probe.latency_us <= self.limit_us)

    def rate_for(self, round_number: int) -> float | None:
        """Returns the rate to offer next: in a counted round, or in round 0 the crossing itself. None is no rate."""
        if self.stage != "crossing":
            return self.next_iops
        centre, offset = self._aim()
        if round_number:
            centre += offset if _aims_high(round_number) else -offset
        return max(math.exp(centre), self.min_iops)

    def jobs_for(self, iops: float | None) -> int:
        """Returns the jobs that offer a rate, or for None that have no rate."""
        if iops is None:
            return self.unthrottled_jobs or self.job_count.first_unthrottled
        return self.job_count.for_rate(iops, self._idle_seconds)

    def reading_of(self, probe: Probe) -> Reading:
        """Returns the capacity that one trial suggests by itself, along the line of the counted ones."""
        line = CrossingLine.through(self._points(self.counted)) if self.stage == "crossing" else None
        if line is None:
            return Reading(probe.iops, 0)
        (point,) = self._points([probe])
        crossing = _clamp(line.crossing_of(point), point.load - _MAX_OFFSET, point.load + _MAX_OFFSET)
        return Reading(math.exp(crossing + self._job_error().shift), 0)

    def lasting_reading(self, probe: Probe) -> Reading:
        """Returns the capacity that a long trial suggests. If it fell short, that is the rate that it reached."""
        if not probe.reached:
            return Reading(probe.iops, 0)
        by_side = ([p.tail_ratio for p in self.counted if _aims_high(p.round) == high] for high in (False, True))
        usual_ratio = max(median(ratios) for ratios in by_side if ratios)
        has_stalls = probe.tail_ratio > max(_QUEUE_TAIL_RATIO, _STALL_FACTOR * usual_ratio)
        if has_stalls and self.limit_us and not self.within(probe):
            # A slightly lower rate, which is all that the line of the rounds would suggest, does not cure stalls.
            return Reading(min(probe.iops * self.limit_us / probe.latency_us, self.reading_of(probe).value), 0)
        return self.reading_of(probe)

    def estimates(self, alpha: float) -> RoundEstimates | None:
        """Returns each counted round's estimate, or None if there are none."""
        probes = self.counted
        if not probes:
            return None
        rates = {probe.round: math.log(probe.iops) for probe in probes}
        if self.stage == "unthrottled":
            # Each fourfold rise in jobs gains at most about a third of what the one before did.
            more_jobs = math.log(_clamp(self._last_gain() or 1, 1, _JOBS_GAIN)) / 2
            return RoundEstimates(rates, allowance=max(more_jobs, self._overload.most_loss))
        if self.stage == "capped":
            found = RoundEstimates(rates, widening=1 if self._surely_within(probes, alpha) else None)
        else:
            line = CrossingLine.through(self._points(probes))
            found = line.estimates(alpha) if line else RoundEstimates(rates, widening=None)
        if not found.widening:
            # A line whose slope is in doubt may cross the bound anywhere, so the rates that were tried say more.
            return replace(found, by_round=rates)
        error = self._job_error()
        by_round = {number: value + error.shift for number, value in found.by_round.items()}
        return replace(found, by_round=by_round, allowance=found.allowance + error.allowance)

    @property
    def _idle_seconds(self) -> float:
        return min(probe.mean_latency_us for probe in self.searched) / 1e6

    @property
    def _overload(self) -> Overload:
        paced = self._paced(self.searched)
        return Overload(self.unthrottled, paced[: len(_FOR_A_KNEE)], paced[len(_FOR_A_KNEE) :])

    @property
    def _usual_load(self) -> tuple[int, float, float]:
        """The jobs and the rate of the middle counted trial, and the idle latency."""
        middle = sorted(self.counted, key=lambda probe: probe.iops)[len(self.counted) // 2]
        return middle.jobs, middle.iops, self._idle_seconds

    @property
    def _can_search_again(self) -> bool:
        return self.discarded + 1 < MAX_SEARCHES and self.search_trials + MAX_SEARCH_TRIALS <= SEARCH_BUDGET

    def _search_again(self) -> None:
        self.discarded += 1
        self.stage, self.searched, self.counted = "searching", [], []
        self.next_iops = self.unthrottled_jobs = None

    def _job_error(self) -> JobError:
        """Returns how far the number of jobs can have moved the counted trials' crossing."""
        if self.limit_us is None or self.jobs_matter:
            return JobError(0, 0)
        return self.job_count.error(*self._usual_load)

    def _paced(self, probes: list[Probe]) -> list[Probe]:
        return [probe for probe in probes if probe.offered_iops]

    def _last_gain(self) -> float | None:
        """Returns the factor by which the last rise in jobs raised the rate. None if there was no rise."""
        first_rates: dict[int, float] = {}
        for probe in self.searched:
            if probe.offered_iops is None:
                first_rates.setdefault(probe.jobs, probe.iops)
        rates = list(first_rates.values())
        return rates[-1] / rates[-2] if len(rates) > 1 else None

    def _needs_more_jobs(self) -> bool:
        """Returns whether more jobs could raise the rate of a trial with no rate."""
        is_saturated = (
            median(probe.mean_latency_us for probe in self.unthrottled) >= _SATURATED * self._idle_seconds * 1e6
        )
        return (self._last_gain() or math.inf) > _JOBS_GAIN and not is_saturated

    def _search_peak(self) -> None:
        """Adds jobs while that raises the rate. Then, rates draw the curve, and show whether pacing does better."""
        paced, last = self._paced(self.searched), self.searched[-1]
        if not paced:
            gain, more = self._last_gain() or math.inf, min(last.jobs * _MORE_JOBS, self.job_count.most_unthrottled)
            if gain > _JOBS_GAIN and more >= _FEWEST_MORE_JOBS * last.jobs:
                self.unthrottled_jobs = more
                return
            self.unthrottled_jobs = self.searched[-2].jobs if gain < 1 / _JOBS_GAIN else last.jobs
        if len(paced) < len(_FOR_A_KNEE):
            self.next_iops = max(self.unthrottled[0].iops * _FOR_A_KNEE[len(paced)], self.min_iops)
            return
        overload = self._overload
        if overload.costs_little or self._needs_more_jobs():
            self.stage, self.next_iops = "unthrottled", None
        elif len(self.searched) < MAX_SEARCH_TRIALS:
            self.next_iops = max(overload.next_iops, self.min_iops)
        elif overload.pacing_may_gain:
            self.stage, self.next_iops = "crossing", overload.next_iops
        else:
            self.stage, self.next_iops = "unthrottled", None

    def _search_crossing(self) -> None:
        """Tries a light load, which shows how many jobs a rate needs, and then comes down until a rate is within."""
        top, paced = self.searched[0].iops, self._paced(self.searched)
        if not paced:
            self.next_iops = max(min(top, self.job_count.fresh_iops or top) * _LIGHT, self.min_iops)
            return
        highest = max(self.job_count.highest_iops(self._idle_seconds), self.min_iops)
        light, *descent = paced
        start = min(top, highest / _DESCENT[0])
        lower = max(start * _DESCENT[len(descent)], self.min_iops) if len(descent) < len(_DESCENT) else 0
        passed = [probe for probe in descent if self.within(probe)]
        if self.within(light) and lower <= light.rate <= highest:
            passed.append(light)
        if passed:
            self._close_in(max(passed, key=lambda probe: probe.rate), highest)
        elif lower and not (descent and descent[-1].rate <= self.min_iops):
            self.next_iops = lower
        elif self.within(light):
            self._close_in(light, highest)
        elif self._can_search_again and any(p.iops < _SLOWED * min(top, p.rate) for p in paced):
            self._search_again()
        else:
            self.stage, self.next_iops = "none", None

    def _close_in(self, low: Probe, highest: float) -> None:
        """Chooses the next rate, given the highest one that was within the bound, and the highest that jobs allow."""
        top = self.searched[0].iops
        failed = [probe for probe in self.searched if probe.rate > low.rate and not self.within(probe)]
        high = min(failed, key=lambda probe: probe.rate, default=low)
        flat_iops = max(low.rate * _FLAT_PART, self.min_iops)
        has_trials_left = len(self.searched) < MAX_SEARCH_TRIALS - 1
        if not self._paced(failed) and low.rate * _NEARLY_HIGHEST >= highest:
            self.stage, self.next_iops = "capped", min(low.rate, highest)
        elif has_trials_left and high.rate > _BRACKET * low.rate:
            self.next_iops = min(math.sqrt(low.rate * high.rate), highest if high.offered_iops is None else math.inf)
        elif has_trials_left and not self._paced(failed):
            # The trial with no rate may have had too few jobs, and overloaded storage can do less than its best.
            climb = _FAST_CLIMB if low.rate > _FAR_ABOVE * top else _CLIMB
            self.next_iops = min(max(top * _ABOVE, low.rate * climb), highest)
        elif min(probe.rate for probe in self.searched) > flat_iops and len(self.searched) < MAX_SEARCH_TRIALS:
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
            wanted = _OFFSET_DEVIATIONS * line.spread
            if len(points) >= _CLOSER_AFTER and not _is_step(points):
                wanted *= 1 - _CLOSER_SHARE * max(line.rise / 2, line.kink)
            offset = _clamp(wanted, offset / _OFFSET_CHANGE, offset * _OFFSET_CHANGE)
        return centre, _clamp(offset, max(_MIN_OFFSET, _STEP_OFFSET * (line.rise / 2) ** 2), _MAX_OFFSET)

    def _points(self, probes: list[Probe]) -> list[CrossingPoint]:
        quickest_us = min(probe.latency_us for probe in self._paced(self.searched) or self.searched)
        headroom = _clamp((self.limit_us or quickest_us) / quickest_us - 1, _MIN_HEADROOM, _MAX_HEADROOM)
        points = []
        for probe in probes:
            if self.limit_us is None:
                # All that counts is whether the rate is reached.
                iops, excess = (probe.iops, -1.0) if probe.reached else (probe.rate, 1.0)
            else:
                # For a simple queue, the reciprocal of its latency is a straight line.
                excess = _clamp((1 - self.limit_us / probe.latency_us) / headroom, -1, 1) if probe.reached else 1
                # Overloaded storage reaches the same rate however much it is offered.
                iops = probe.iops if excess < 1 else probe.rate
            points.append(CrossingPoint(probe.round, math.log(iops), excess, _aims_high(probe.round)))
        return points

    def _is_lost(self) -> bool:
        if self.stage != "crossing":
            return len(self.counted) > 1 and not any(map(self.within, self.counted[-2:]))
        excesses = [point.excess for point in self._points(self.counted[-_LOST_AFTER:])]
        return abs(sum(excesses)) == _LOST_AFTER

    def _surely_within(self, probes: list[Probe], alpha: float) -> bool:
        latencies = Sample()
        for probe in probes:
            latencies.add(Reading(probe.latency_us, 0))
        interval = intervals.estimate(latencies, alpha).ratios
        return interval is not None and interval[1] <= (self.limit_us or math.inf)


def _is_step(points: list[CrossingPoint]) -> bool:
    """Returns whether nearly every trial was far from the bound, and so showed only which side of it it fell on."""
    return fmean(abs(point.excess) for point in points) > _STEP_EXCESS


def _aims_high(round_number: int) -> bool:
    """Whether a round offers the higher rate. The order is low, high, high, low, so that drift falls on both alike."""
    return round_number % 4 in (2, 3)


def _clamp(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
