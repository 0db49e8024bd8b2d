"""Carry-over: an arm that slows the trial after it, whichever arm that is."""

import math
from dataclasses import dataclass, field

from flipbench.core.analysis.intervals import Sample
from flipbench.core.analysis.student import t_quantile
from flipbench.core.formats.trials import Reading

# The chance of a false alarm, at each look.
_ALPHA = 0.001


@dataclass
class CarryOver:
    """A comparison's ratios, by which of its two trials came straight after one suspected arm."""

    suspect: int
    # 1 where only the arm's trial followed the suspect, -1 where only the baseline's did, and otherwise 0.
    by_exposure: dict[int, Sample] = field(default_factory=dict)

    def add(self, ratio: Reading, before_arm: int | None, before_baseline: int | None) -> None:
        exposure = int(before_arm == self.suspect) - int(before_baseline == self.suspect)
        self.by_exposure.setdefault(exposure, Sample()).add(ratio)

    def effect(self) -> float | None:
        """Returns the logarithm of what following the suspect does to a trial, or None if chance explains it.

        An exposure counts once it was seen twice, and with its own spread, so one odd trial cannot raise the alarm.
        """
        groups = {exposure: sample for exposure, sample in self.by_exposure.items() if sample.count > 1}
        if len(groups) < 2:
            return None
        count = sum(sample.count for sample in groups.values())
        degrees = count - len(groups)
        pooled = sum(sample.squares for sample in groups.values()) / degrees
        middle = sum(exposure * sample.count for exposure, sample in groups.items()) / count
        spread = sum(sample.count * (exposure - middle) ** 2 for exposure, sample in groups.items())
        slope = variance = 0.0
        for exposure, sample in groups.items():
            weight = sample.count * (exposure - middle) / spread
            slope += weight * sample.mean
            variance += weight**2 * max(sample.variance_of_mean, pooled / sample.count)
        return slope if abs(slope) > t_quantile(_ALPHA, degrees) * math.sqrt(variance) else None
