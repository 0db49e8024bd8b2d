"""Carry-over: an arm that slows the trial after it, whichever arm that is."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from flipbench.core.analysis.intervals import Sample
from flipbench.core.analysis.student import t_quantile
from flipbench.core.formats.trials import Reading

# The chance of a false alarm, at each look.
_ALPHA = 0.001
# That of a mere suspicion, which only makes a change harder to claim.
_SUSPICION_ALPHA = 0.05


class _Fit(NamedTuple):
    """A straight line of the ratios' logarithms against their exposures."""

    slope: float
    standard_error: float
    degrees: int

    def differs_from(self, slope: float, alpha: float) -> bool:
        return abs(self.slope - slope) > t_quantile(alpha, self.degrees) * self.standard_error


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
        """Returns the logarithm of what following the suspect does to a trial, or None if chance explains it."""
        fit = self._fit()
        return fit.slope if fit and fit.differs_from(0, _ALPHA) else None

    def suspected_bias(self) -> float:
        """Returns how far a carry-over that is likely, though perhaps not sure, has moved the mean of the ratios."""
        fit = self._fit()
        if not fit or not fit.differs_from(0, _SUSPICION_ALPHA):
            return 0
        return fit.slope * _mean_exposure(self.by_exposure)

    def rules_out(self, effect: float) -> bool:
        """Returns whether these ratios show that following the suspect has much less than this effect."""
        fit = self._fit()
        if not fit or fit.slope / effect > 1 / 2:
            return False
        return fit.differs_from(effect / 2, _SUSPICION_ALPHA)

    def _fit(self) -> _Fit | None:
        """Returns None with fewer than two exposures.

        An exposure counts once it was seen twice, and with its own spread, so one odd trial cannot raise the alarm.
        """
        groups = {exposure: sample for exposure, sample in self.by_exposure.items() if sample.count > 1}
        if len(groups) < 2:
            return None
        degrees = sum(sample.count - 1 for sample in groups.values())
        pooled_variance = sum(sample.squares for sample in groups.values()) / degrees
        mean_exposure = _mean_exposure(groups)
        exposure_squares = sum(sample.count * (exposure - mean_exposure) ** 2 for exposure, sample in groups.items())
        slope = variance = 0.0
        for exposure, sample in groups.items():
            weight = sample.count * (exposure - mean_exposure) / exposure_squares
            slope += weight * sample.mean
            variance += weight**2 * max(sample.variance_of_mean, pooled_variance / sample.count)
        return _Fit(slope, math.sqrt(variance), degrees)


def _mean_exposure(groups: dict[int, Sample]) -> float:
    total = sum(exposure * sample.count for exposure, sample in groups.items())
    return total / sum(sample.count for sample in groups.values())
