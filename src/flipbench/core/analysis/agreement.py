"""Checks whether short trials agree with full-length pilots, in each arm's level and in the change between arms."""

import math
from enum import IntEnum
from typing import NamedTuple

from flipbench.core.analysis.intervals import Sample
from flipbench.core.planning.extent import MAX_PILOTS

# Gaps in standard errors: one that brings another pilot, and one that is real once two pilots show it.
_DOUBTFUL = 2.5
_REAL = 3.0
# However noisy the trials, pilots go on until a change that is out by this factor is ruled out, or there are no more.
_GROSS = math.log(2)
_RULED_OUT = 2.0


class Agreement(IntEnum):
    """How well short trials agree with full-length ones, from best to worst."""

    AGREES = 0
    # The pilots are too few and noisy to have shown even a gross gap.
    UNPROVEN = 1
    DOUBTFUL = 2
    DIFFERS = 3


class Gap(NamedTuple):
    """The logarithm of short trials over pilots, under an arm or between two."""

    agreement: Agreement
    size: float = 0
    arms: tuple[int, ...] = ()


def worst_gap(shorts: dict[int, Sample], pilots: dict[int, Sample], arms: list[int], tolerance: float) -> Gap:
    """Returns the gap that speaks most against the short trials. One within `tolerance` does not matter."""
    measured = [arm for arm in arms if _is_measured(shorts, arm)]
    gaps = [Gap(Agreement.AGREES)]
    for arm in measured:
        count = pilots[arm].count
        size, error = shorts[arm].mean - pilots[arm].mean, _standard_error(shorts[arm], pilots[arm])
        gaps.append(Gap(_judge(size, error, count, tolerance), size, (arm,)))
        if arm != measured[0]:
            size, error = _gap_in_change(shorts, pilots, arm, measured[0])
            agreement = max(_judge(size, error, count, tolerance), _judge_gross(size, error, count))
            if _are_opposed(shorts, pilots, arm, measured[0]):
                agreement = max(agreement, Agreement.UNPROVEN)
            gaps.append(Gap(agreement, size, (arm, measured[0])))
    return max(gaps, key=lambda gap: (gap.agreement, -len(gap.arms), abs(gap.size)))


def hidden_gap(shorts: dict[int, Sample], pilots: dict[int, Sample], arm: int, baseline: int) -> float:
    """Returns the largest gap in a change that the pilots leave possible, or 0 if they rule out a gross one."""
    if not (_is_measured(shorts, arm) and _is_measured(shorts, baseline)):
        return 0
    size, error = _gap_in_change(shorts, pilots, arm, baseline)
    reach = abs(size) + _RULED_OUT * error
    return reach if reach >= _GROSS else 0


def _are_opposed(shorts: dict[int, Sample], pilots: dict[int, Sample], arm: int, other: int) -> bool:
    """Returns whether short trials show a change, and pilots that leave a gross gap possible show its opposite."""
    change = shorts[arm].mean - shorts[other].mean
    error = math.sqrt((shorts[arm].variance_of_mean + shorts[other].variance_of_mean) / 2)
    opposite = change * (pilots[arm].mean - pilots[other].mean) < 0
    return opposite and abs(change) > _DOUBTFUL * error and hidden_gap(shorts, pilots, arm, other) > 0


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


def _judge(size: float, error: float, pilots: int, tolerance: float) -> Agreement:
    if abs(size) <= max(tolerance, _DOUBTFUL * error):
        return Agreement.AGREES
    if pilots >= MAX_PILOTS or (pilots > 1 and abs(size) > _REAL * error):
        return Agreement.DIFFERS
    return Agreement.DOUBTFUL


def _judge_gross(size: float, error: float, pilots: int) -> Agreement:
    if abs(size) + _RULED_OUT * error < _GROSS:
        return Agreement.AGREES
    if pilots < MAX_PILOTS:
        return Agreement.UNPROVEN
    return Agreement.DIFFERS if abs(size) > 0.7 * _GROSS else Agreement.AGREES
