"""A pilot: one full-length trial, logged from its first moment, and what it says of shorter ones."""

import math
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from flipbench.core.formats.metrics import Metric, higher_is_better, ios_needed, operation_of
from flipbench.core.formats.trials import PILOT_LOG_SECONDS, Reading, TrialSummary
from flipbench.core.planning.plan import Timing

# With fewer I/Os in a trial, a reading moves in coarse steps.
_FEWEST_IOS = 200
# A percentile from barely enough I/Os is mostly noise.
_TIMES_THE_IOS_NEEDED = 10
# How far a short trial's window may lie from the settled end, in usual steps from one such window to the next.
_DEVIATIONS = 3


class Pilot(NamedTuple):
    trial: TrialSummary
    metric: Metric
    # The full-length ramp, after which the trial counts as settled.
    ramp_seconds: float

    @property
    def usable(self) -> bool:
        logged_seconds = len(self.trial.bytes_per_second) * PILOT_LOG_SECONDS
        whole = logged_seconds >= 0.9 * (self.trial.ended_at - self.trial.started_at)
        return not self.trial.failure and self.metric in self.trial.readings and whole and any(self._settled)

    @property
    def reading(self) -> Reading:
        """Estimates what a full-length trial would have read.

        Latency is not logged, so its figure includes the ramp.
        """
        reading = self.trial.readings[self.metric]
        if not higher_is_better(self.metric):
            return reading
        return Reading(reading.value * fmean(self._settled) / fmean(self.trial.bytes_per_second), reading.resolution)

    def has_enough_ios(self, timing: Timing) -> bool:
        """Returns whether a trial of that length would give the metric enough I/Os."""
        operation = operation_of(self.metric)
        flows = [flow for name, flow in self.trial.operations.items() if name == operation]
        iops = sum(flow.iops for flow in flows or self.trial.flows.values())
        return iops * timing.runtime_seconds >= max(_FEWEST_IOS, _TIMES_THE_IOS_NEEDED * ios_needed(self.metric))

    def stalls(self, timing: Timing) -> bool:
        """Returns whether a trial of that length could have fallen wholly within a stall."""
        return not all(self._windows(timing))

    def start_offset(self, timing: Timing) -> float:
        """Returns the logarithm of the throughput that a trial of that timing would have seen, over the settled."""
        first, count = _steps(timing.ramp_seconds), _steps(timing.runtime_seconds)
        early = fmean(self.trial.bytes_per_second[first : first + count])
        return math.log(early / fmean(self._settled)) if early else -math.inf

    def noise_allowance(self, timing: Timing) -> float:
        """Returns the `start_offset` that noise could explain. It is from neighbours, so a steady fade adds none."""
        windows = [math.log(window) for window in self._windows(timing) if window]
        steps = [after - before for before, after in pairwise(windows)]
        return _DEVIATIONS * math.sqrt(fmean(step**2 for step in steps)) if steps else 0

    @property
    def _settled(self) -> list[float]:
        # The last step may be part of one.
        return self.trial.bytes_per_second[_steps(self.ramp_seconds) : -1]

    def _windows(self, timing: Timing) -> list[float]:
        settled, count = self._settled, _steps(timing.runtime_seconds)
        return [fmean(settled[start : start + count]) for start in range(0, len(settled) - count + 1, count)]


def _steps(seconds: float) -> int:
    return round(seconds / PILOT_LOG_SECONDS)
