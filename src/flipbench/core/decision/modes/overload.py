"""Whether storage does less when it is overloaded, so that a trial with no rate misses its peak.

The search offers a little more than the trials with no rate did. If the storage keeps that up, paced rounds must find
its peak. If it never does, the least by which it fell short is the most that overload can cost.
"""

import math
from dataclasses import dataclass
from statistics import median

from flipbench.core.decision.modes.probe import Probe

# As logarithms: the first rate's lead beyond chance; the next step, which doubles until a trial falls short; and the
# most by which two trials count as alike.
_FIRST_LEAD, _FIRST_STEP, _ALIKE = 0.005, 0.02, 0.04
# So many trials must fall short, since one may only have been slow.
_FEWEST_SHORT = 3


@dataclass
class Overload:
    unthrottled: list[Probe]
    # The paced trials below the rate of those, and then the ones above it.
    below: list[Probe]
    above: list[Probe]

    @property
    def costs_little(self) -> bool:
        """Whether every higher rate was too much, and one of them only just."""
        if self._kept_up or len(self.above) < _FEWEST_SHORT:
            return False
        return any(probe.shortfall <= _ALIKE for probe in self._overloaded)

    @property
    def pacing_may_gain(self) -> bool:
        """Whether a paced trial did more than overloaded ones do."""
        # Paced jobs that cannot keep up with those that have no rate must not set the peak.
        to_beat = max(self._overloaded_iops, min(probe.iops for probe in self.unthrottled))
        return any(probe.reached and probe.iops > to_beat for probe in self._kept_up)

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
            return self._overloaded_iops * math.exp(self._tolerance(self.below[-1]) + _FIRST_LEAD)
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
        return [probe for probe in self._short(self.above) if probe.iops <= fastest * math.exp(_ALIKE)]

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
