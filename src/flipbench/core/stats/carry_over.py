"""Carry-over: an arm that slows the trial after it, whichever arm that is."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from flipbench.core.formats.trials import Reading
from flipbench.core.stats.intervals import Sample
from flipbench.core.stats.student import t_quantile

# The chance of a false alarm at a look. Past a few rounds it falls as they rise, so that many looks add little to it.
_ALPHA = 0.001
_FULL_ALPHA_ROUNDS = 16
# That of a mere suspicion. Without it, a carry-over that noise hides gives three times as many false claims.
_SUSPICION_ALPHA = 0.05


class _Fit(NamedTuple):
    """A straight line of the ratios' logarithms against their exposures."""

    slope: float
    standard_error: float
    degrees: int
    mean_exposure: float

    def is_significant(self, alpha: float) -> bool:
        return abs(self.slope) > t_quantile(alpha, self.degrees) * self.standard_error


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
        return fit.slope if fit and fit.is_significant(_ALPHA * min(1, _FULL_ALPHA_ROUNDS / fit.degrees)) else None

    def suspected_bias(self) -> float:
        """Returns how far a carry-over that is likely, though perhaps not sure, has moved the mean of the ratios."""
        fit = self._fit()
        return fit.slope * fit.mean_exposure if fit and fit.is_significant(_SUSPICION_ALPHA) else 0

    def _fit(self) -> _Fit | None:
        """Returns None with fewer than two exposures.

        An exposure counts once it was seen twice, and with its own spread, so one odd trial cannot raise the alarm.
        """
        groups = {exposure: sample for exposure, sample in self.by_exposure.items() if sample.count > 1}
        if len(groups) < 2:
            return None
        rounds = sum(sample.count for sample in groups.values())
        degrees = rounds - len(groups)
        pooled_variance = sum(sample.squares for sample in groups.values()) / degrees
        mean_exposure = sum(exposure * sample.count for exposure, sample in groups.items()) / rounds
        exposure_squares = sum(sample.count * (exposure - mean_exposure) ** 2 for exposure, sample in groups.items())
        slope = variance = 0.0
        for exposure, sample in groups.items():
            weight = sample.count * (exposure - mean_exposure) / exposure_squares
            slope += weight * sample.mean
            variance += weight**2 * max(sample.variance_of_mean, pooled_variance / sample.count)
        return _Fit(slope, math.sqrt(variance), degrees, mean_exposure)
