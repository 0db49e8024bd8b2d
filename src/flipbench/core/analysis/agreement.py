"""Checks whether short trials agree with full-length pilots, in each arm's level and in the change between arms.

It is not enough that the pilots show no gap, since noisy pilots show nothing. A verdict also waits until they have
ruled out the gap that would make it wrong, and is sought at full length if they never do.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from flipbench.core.analysis.intervals import Sample
from flipbench.core.formats.results import Verdict
from flipbench.core.planning.extent import MAX_PILOTS

# From this many pilots on, a doubt that stays is taken as real, and a change need only go the pilots' way.
_MANY_PILOTS = 8
# Gaps in standard errors: one that brings another pilot, and one that is real once two pilots show it.
_DOUBTFUL = 2.5
_REAL = 3.0
# However noisy the trials, pilots go on until a change that is out by this factor is ruled out, or they are many.
_GROSS = math.log(2)
# How many standard errors rule out that factor, and the gap that stands for it once the pilots are many.
_GROSS_ERRORS = 2.0
_NEARLY_GROSS = 0.7 * _GROSS
# A `same` waits until the pilots rule out a gap of so many margins, by so many standard errors.
_MAX_MARGINS_FOR_SAME = 2.25
_SAME_ERRORS = 1.5
# Pilots that are too noisy for that must all be run, and show a gap of no more than so many standard errors.
_LAST_GAP_ERRORS = 0.5
# A `better` or `worse` waits until a change of the same size the other way is so many standard errors off.
_REVERSAL_ERRORS = 2.0


class Agreement(IntEnum):
    """How well short trials agree with full-length ones, from best to worst."""

    AGREES = 0
    # The pilots are too few and noisy to have shown a gap that would make the verdict wrong.
    UNPROVEN = 1
    DOUBTFUL = 2
    DIFFERS = 3


class Gap(NamedTuple):
    """The logarithm of short trials over pilots, under an arm or between two."""

    agreement: Agreement
    size: float = 0
    arms: tuple[int, ...] = ()


class ShortVerdict(NamedTuple):
    """Two arms, and the verdict that the interval of their short trials would give."""

    arm: int
    baseline: int
    verdict: Verdict


def tolerance(margin: float) -> float:
    """Returns the gap between short and full-length trials that is too small to matter."""
    return math.log1p(margin / 2)


def worst_gap(
    shorts: dict[int, Sample], pilots: dict[int, Sample], comparisons: list[ShortVerdict], margin: float
) -> Gap:
    """Returns the gap that speaks most against the short trials."""
    gaps = [Gap(Agreement.AGREES)]
    arms = {arm for each in comparisons for arm in (each.arm, each.baseline)}
    for arm in sorted(arms):
        if _is_measured(shorts, arm):
            count = pilots[arm].count
            size, error = shorts[arm].mean - pilots[arm].mean, _standard_error(shorts[arm], pilots[arm])
            # Later pilots run one after another and share the slow noise in their level, so each adds half a pilot.
            error *= math.sqrt(2 * count / (count + 1))
            gaps.append(Gap(_judge(size, error, count, margin), size, (arm,)))
    for arm, baseline, verdict in comparisons:
        if _is_measured(shorts, arm) and _is_measured(shorts, baseline):
            count, change = pilots[arm].count, shorts[arm].mean - shorts[baseline].mean
            size, error = _gap_in_change(shorts, pilots, arm, baseline)
            if verdict in ("better", "worse") or abs(change) > math.log1p(margin):
                supported = _supports_change(change, size, error, count)
            else:
                supported = _supports_same(size, error, count, margin)
            agreement = max(_judge(size, error, count, margin), _judge_gross(size, error, count))
            if not supported:
                agreement = max(agreement, Agreement.UNPROVEN)
            gaps.append(Gap(agreement, size, (arm, baseline)))
    return max(gaps, key=lambda gap: (gap.agreement, -len(gap.arms), abs(gap.size)))


def possible_gap(shorts: dict[int, Sample], pilots: dict[int, Sample], arm: int, baseline: int) -> float:
    """Returns the largest gap in a change that the pilots leave possible, or 0 if there are no short trials."""
    if not (_is_measured(shorts, arm) and _is_measured(shorts, baseline)):
        return 0
    size, error = _gap_in_change(shorts, pilots, arm, baseline)
    return abs(size) + _REAL * error


def is_gross(gap: float) -> bool:
    return gap >= _GROSS


def _supports_same(gap: float, error: float, pilots: int, margin: float) -> bool:
    """Returns whether the pilots are enough for a `same`."""
    if pilots >= MAX_PILOTS and abs(gap) <= _LAST_GAP_ERRORS * error:
        return True
    return abs(gap) + _SAME_ERRORS * error <= math.log1p(_MAX_MARGINS_FOR_SAME * margin)


def _supports_change(change: float, gap: float, error: float, pilots: int) -> bool:
    """Returns whether the pilots are enough for a `better` or `worse` with the short trials' change."""
    # The pilots' own change, which is positive if it goes the same way.
    backing = (change - gap) * math.copysign(1, change)
    if pilots >= _MANY_PILOTS:
        return backing >= 0
    return backing + abs(change) >= _REVERSAL_ERRORS * error


def _is_measured(shorts: dict[int, Sample], arm: int) -> bool:
    return arm in shorts and shorts[arm].count > 1


def _gap_in_change(shorts: dict[int, Sample], pilots: dict[int, Sample], arm: int, other: int) -> tuple[float, float]:
    """Returns the gap and its standard error. Neighbours share much of their noise, so a ratio has about one's."""
    size = (shorts[arm].mean - pilots[arm].mean) - (shorts[other].mean - pilots[other].mean)
    variances = [_standard_error(shorts[each], pilots[each]) ** 2 for each in (arm, other)]
    return size, math.sqrt(sum(variances) / 2)


def _standard_error(short: Sample, pilots: Sample) -> float:
    """Returns the standard error of the gap between the short trials and the pilots.

    Real noise is slow, so a pilot is taken to vary as much as one short trial, or more if the pilots show it.
    """
    variance = short.variance_of_mean * (1 + short.count / pilots.count)
    if pilots.count > 1:
        variance = max(variance, pilots.variance_of_mean)
    return math.sqrt(variance)


def _judge(size: float, error: float, pilots: int, margin: float) -> Agreement:
    if abs(size) <= max(tolerance(margin), _DOUBTFUL * error):
        return Agreement.AGREES
    if pilots >= _MANY_PILOTS or (pilots > 1 and abs(size) > _REAL * error):
        return Agreement.DIFFERS
    return Agreement.DOUBTFUL


def _judge_gross(size: float, error: float, pilots: int) -> Agreement:
    if abs(size) + _GROSS_ERRORS * error < _GROSS:
        return Agreement.AGREES
    if pilots < _MANY_PILOTS:
        return Agreement.UNPROVEN
    return Agreement.DIFFERS if abs(size) > _NEARLY_GROSS else Agreement.AGREES
