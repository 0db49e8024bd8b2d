"""Whether storage does less when it is overloaded, so that a trial with no rate misses its peak.

A paced trial that falls short was offered more than the peak, and did what overloaded storage does. So its shortfall
is the most that overload can cost, however fast the storage happened to be in that trial. The search closes in on the
highest rate that is kept up, since that is where a shortfall is smallest.
"""

import math
from dataclasses import dataclass
from statistics import median

from flipbench.core.decision.modes.probe import Probe

# These are logarithms. A shortfall that is no further than this beyond chance ends the search.
_SMALL = 0.01
# A loss over this would leave too wide an interval, so paced rounds measure the peak instead.
_LARGE = 0.04
# The step to the next rate, which doubles until a trial falls short.
_FIRST_STEP = 0.02


@dataclass
class Overload:
    unthrottled: list[Probe]
    # The paced trials below the rate of those, and then the ones above it.
    below: list[Probe]
    above: list[Probe]

    @property
    def costs_little(self) -> bool:
        return any(probe.shortfall <= self._tolerance(probe) + _SMALL for probe in self._overloaded)

    @property
    def pacing_may_gain(self) -> bool:
        """Whether a paced trial did more than overloaded ones do, and none has ruled out a large loss."""
        may_lose_much = all(probe.shortfall > _LARGE for probe in self._overloaded)
        # Paced jobs that cannot keep up with those that have no rate must not set the peak.
        to_beat = max(self._overloaded_iops, min(probe.iops for probe in self.unthrottled))
        return may_lose_much and any(probe.reached and probe.iops > to_beat for probe in self._kept_up)

    @property
    def most_loss(self) -> float:
        """The most that overload can cost, as a logarithm, once trials with no rate have shown the storage's noise.

        A paced trial may have done more than those usually do because it was less overloaded, so it counts as doing no
        more. It also counts as doing no less than the slowest of them. If even its rate was lower than that, it fell
        short for another reason, such as a stall.
        """
        rates, short = [probe.iops for probe in self.unthrottled], self._short([*self.below, *self.above])
        slowest, usual = min(rates), median(rates)
        losses = (math.log(probe.rate / min(max(probe.iops, slowest), usual)) for probe in short)
        return min((loss for loss in losses if loss > 0), default=0)

    @property
    def next_iops(self) -> float:
        """A rate between the highest that was kept up and the lowest that was not, or else the next step up."""
        if not self._kept_up:
            return self._overloaded_iops * math.exp(self._tolerance(self.below[-1]) + _SMALL / 2)
        highest = max(probe.rate for probe in self._kept_up)
        if short := self._short(self.above):
            return math.sqrt(highest * min(probe.rate for probe in short))
        return highest * math.exp(_FIRST_STEP * 2 ** (len(self.above) - 1))

    @property
    def _overloaded_iops(self) -> float:
        return median(probe.iops for probe in (*self.unthrottled, *self._overloaded))

    @property
    def _overloaded(self) -> list[Probe]:
        """The higher trials that fell short, except those that did far more than any with no rate."""
        fastest = max(probe.iops for probe in self.unthrottled)
        return [probe for probe in self._short(self.above) if probe.iops <= fastest * math.exp(_LARGE)]

    @property
    def _kept_up(self) -> list[Probe]:
        return [probe for probe in self.above if not self._fell_short(probe)]

    def _short(self, probes: list[Probe]) -> list[Probe]:
        return [probe for probe in probes if self._fell_short(probe)]

    def _fell_short(self, probe: Probe) -> bool:
        return probe.shortfall > self._tolerance(probe)

    def _tolerance(self, probe: Probe) -> float:
        """Returns the shortfall that chance explains, with what these jobs lack even at the lower rates."""
        sound = [each for each in self.below if each.reached] or self.below
        usual = median(each.shortfall for each in sound)
        return probe.chance_shortfall + max(usual, 0)
