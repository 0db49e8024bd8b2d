"""Where latency crosses its bound, from trials just below and just above it, and how sure that is.

A straight line joins the mean of the lower trials to the mean of the higher ones. Moved along that line, each trial
gives its own estimate of the crossing. The interval is Fieller's, which allows for the doubt in the line's slope,
and has no ends while the slope could be zero. An allowance for the bend of the true curve is added to it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import NamedTuple

from flipbench.core.stats.intervals import Estimate
from flipbench.core.stats.student import t_quantile

# The allowance for a bend, as a share of the trials' distance from the crossing, where the curve is a sheer step.
_BEND = 0.8
# Equal readings from fio's coarse scale must not give an interval of no width.
_MIN_SPREAD = 0.002
# Trials are lopsided if the usual one is far from the bound on one side, and under this share of that on the other.
# The share falls steeply as the further side comes closer, since a smooth curve is then the likelier cause.
_FAR, _LOPSIDED = 0.75, 0.6


class CrossingPoint(NamedTuple):
    round: int
    # The logarithm of its rate.
    load: float
    # From -1, far within the bound, to 1, far over it or short of its rate.
    excess: float
    aimed_high: bool


@dataclass
class RoundEstimates:
    """One arm's estimate from each round, as logarithms, and what must be added to their own spread."""

    by_round: dict[int, float]
    # Degrees of freedom that were spent on a slope.
    fitted: int = 0
    # The factor on the half-width, or None where no interval can be given.
    widening: float | None = 1
    allowance: float = 0
    # The allowance for a crossing that lies off the middle of the trials, where the slope is in doubt.
    off_centre: float = 0
    # Where the slope is in doubt: at 1 or more, its own interval reaches zero.
    fieller_g: float | None = None

    def with_sure_slope(self) -> "RoundEstimates":
        """Returns these without the doubt in their slope, which more rounds remove far faster than they do noise."""
        return replace(self, widening=self.widening and 1, off_centre=0)

    def level(self, alpha: float) -> Estimate:
        return _estimate([*self.by_round.values()], [self], alpha)

    def over(self, baseline: "RoundEstimates", alpha: float) -> Estimate | None:
        """Returns the change from a baseline, round by round, or None if they share no round."""
        changes = [value - baseline.by_round[n] for n, value in self.by_round.items() if n in baseline.by_round]
        return _estimate(changes, [self, baseline], alpha) if changes else None


@dataclass
class CrossingLine:
    points: Sequence[CrossingPoint]
    # From the mean of the lower trials to that of the higher.
    run: float
    rise: float
    # The excess that counts as far from the bound.
    far: float

    @classmethod
    def through(cls, points: Sequence[CrossingPoint]) -> "CrossingLine | None":
        """Returns None unless the higher trials were, on average, further over the bound than the lower."""
        low, high = [p for p in points if not p.aimed_high], [p for p in points if p.aimed_high]
        if not (low and high):
            return None
        run = fmean(p.load for p in high) - fmean(p.load for p in low)
        far = _far_excess(points)
        rise = fmean(_scaled(p, far) for p in high) - fmean(_scaled(p, far) for p in low)
        return cls(points, run, rise, far) if run > 0 and rise > 0 else None

    def crossing_of(self, point: CrossingPoint) -> float:
        return point.load - _scaled(point, self.far) * self.run / self.rise

    @property
    def crossing(self) -> float:
        return fmean(map(self.crossing_of, self.points))

    @property
    def spread(self) -> float:
        """The standard deviation of one trial's estimate. It needs three trials."""
        return _spread([self.crossing_of(point) for point in self.points], len(self.points) - 2)

    @property
    def kink(self) -> float:
        """How much the slopes on the two sides differ, from 0 to 1.

        A kink moves the line's crossing by that share of the trials' distance from it. Noise in the storage's speed
        shows each slope, since latency varies more where the curve is steeper.
        """
        sides = [[_scaled(p, self.far) for p in self.points if p.aimed_high == high] for high in (False, True)]
        if min(map(len, sides)) < 2:
            return 0
        low, high = (_spread(side, len(side) - 1) for side in sides)
        return abs(high - low) / (high + low)

    def estimates(self, alpha: float) -> RoundEstimates:
        by_round = {point.round: self.crossing_of(point) for point in self.points}
        count, high = len(self.points), sum(point.aimed_high for point in self.points)
        if min(high, count - high) < 2:
            return RoundEstimates(by_round, widening=None)
        slope_leverage = (1 / high + 1 / (count - high)) / self.run**2
        fieller_g = (t_quantile(alpha, count - 2) * self.spread) ** 2 * slope_leverage
        if fieller_g >= 1:
            return RoundEstimates(by_round, widening=None, fieller_g=fieller_g)
        crossing = self.crossing
        off_centre = abs(crossing - fmean(point.load for point in self.points))
        widening = math.sqrt(1 - fieller_g + count * off_centre**2 * slope_leverage) / (1 - fieller_g)
        distance = math.sqrt(fmean((point.load - crossing) ** 2 for point in self.points))
        bend = distance * max(_BEND * (self.rise / 2) ** 1.5, self.kink)
        return RoundEstimates(by_round, 1, widening, bend, off_centre * fieller_g / (1 - fieller_g))


def _far_excess(points: Sequence[CrossingPoint]) -> float:
    """Returns the excess that counts as far from the bound: 1, or that of the nearer side of lopsided trials.

    Latency can jump from far below the bound to just above it, or the reverse. A line through such trials crosses
    the bound well past the jump, unless both sides weigh the same.
    """
    sides = [-p.excess for p in points if p.excess < 0], [p.excess for p in points if p.excess > 0]
    if not all(sides):
        return 1
    nearer, further = sorted(map(median, sides))
    return nearer if further >= _FAR and nearer < _LOPSIDED * further**3 else 1


def _scaled(point: CrossingPoint, far: float) -> float:
    return min(max(point.excess / far, -1), 1)


def _estimate(values: list[float], sides: list[RoundEstimates], alpha: float) -> Estimate:
    """Curves bend the same way, so of two sides' allowances the larger will do."""
    count, degrees = len(values), len(values) - 1 - max(side.fitted for side in sides)
    widenings = [side.widening for side in sides if side.widening is not None]
    if degrees < 1 or len(widenings) < len(sides):
        return Estimate(fmean(values), None)
    half_width = t_quantile(alpha, degrees) * _spread(values, degrees) / math.sqrt(count) * max(widenings)
    return Estimate(fmean(values), half_width + max(side.allowance + side.off_centre for side in sides))


def _spread(values: list[float], degrees: int) -> float:
    mean = fmean(values)
    return max(math.sqrt(sum((value - mean) ** 2 for value in values) / degrees), _MIN_SPREAD)
