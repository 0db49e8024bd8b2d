"""Whether a line has left its usual level: the rules, on bare numbers. docs/history.md gives their error rates.

All work on logarithms, so that a change is a ratio. `values` are newest first.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import fmean, median

WINDOW = 20
# With fewer, the points say next to nothing about the noise.
MIN_WINDOW = 5
# A suspicion looks at runs of up to this many points, and takes its noise from this many before them.
LONGEST_RUN, _NOISE_WINDOW = 5, 35
POINTS_NEEDED = LONGEST_RUN + _NOISE_WINDOW
# How many studies back a slow decline, or a drop that has become the usual level, can be seen.
LONG_TERM = 100
_REGRESSED_SIGMAS, _RUN_SIGMAS = 3, 2.5
# Each makes its estimate of normal noise equal the standard deviation.
_MAD_SCALE, _STEP_SCALE = 1.4826, 1.266
_STEPS_KEPT = 0.8
# Real series stray by about the margin for a few nights and come back, so weaker evidence needs a larger change.
_SUSPECTED_MARGINS = 1.5
# Under simulated normal noise, false alerts fall at least as this power of the limit. A test checks it.
_TAIL_POWER = 6
# A study with more lines than this gets a wider limit, and so no more false alerts than this many lines have.
_PLAIN_LINES = 10


def usual_if_regressed(values: Sequence[float], higher_is_better: bool, margin: float, lines: int = 1) -> float | None:
    """Returns the usual level, if the two latest values are both worse than it by three scaled MADs and the margin.

    The median and the MAD are of the studies before both, so the first bad night cannot widen the limit for the second.
    `lines` is how many lines the study has.
    """
    return _usual_if_worse(values[:2], values[2 : 2 + WINDOW], higher_is_better, margin, lines)


def usual_if_bad_night(values: Sequence[float], higher_is_better: bool, margin: float, lines: int = 1) -> float | None:
    """Returns the usual level, if the latest value is so much worse than it that another would be a regression."""
    return _usual_if_worse(values[:1], values[1 : 1 + WINDOW], higher_is_better, margin, lines)


def _usual_if_worse(
    latest: Sequence[float], window: Sequence[float], higher_is_better: bool, margin: float, lines: int
) -> float | None:
    logs = [math.log(value) for value in window]
    if len(logs) < MIN_WINDOW:
        return None
    usual, limit = math.exp(median(logs)), _mad_limit(logs, lines)
    return usual if all(_is_worse(value, usual, higher_is_better, limit, margin) for value in latest) else None


def usual_if_suspected(values: Sequence[float], higher_is_better: bool, margin: float) -> float | None:
    """Returns the usual level, if the latest two to five values are all worse than it. A longer run needs less."""
    logs = [math.log(value) for value in values[:POINTS_NEEDED]]
    for run in range(min(LONGEST_RUN, len(logs) - MIN_WINDOW), 1, -1):
        earlier = logs[run : run + _NOISE_WINDOW]
        usual = math.exp(median(earlier[:WINDOW]))
        limit = run_limit(step_noise(earlier), run, min(len(earlier), WINDOW))
        if all(_is_worse(value, usual, higher_is_better, limit, _SUSPECTED_MARGINS * margin) for value in values[:run]):
            return usual
    return None


def earlier_if_declined(values: Sequence[float], higher_is_better: bool, margin: float) -> float | None:
    """Returns the level of the earliest values, if the latest five are all worse than it.

    It sees what the recent level has absorbed: a slow decline, and a drop that has lasted.
    """
    logs = [math.log(value) for value in values]
    first = logs[earliest(len(logs))]
    if len(first) < MIN_WINDOW:
        return None
    earlier, limit = math.exp(median(first)), max(_mad_limit(first), run_limit(step_noise(logs), 1, len(first)))
    if all(
        _is_worse(value, earlier, higher_is_better, limit, _SUSPECTED_MARGINS * margin)
        for value in values[:LONGEST_RUN]
    ):
        return earlier
    return None


def earliest(count: int) -> slice:
    """Returns the places of a line's earliest points: up to ten, and at most a third, so that they predate a drop."""
    return slice(count - min(2 * MIN_WINDOW, count // 3), count)


def length_of_drop(values: Sequence[float], usual: float, least: int) -> int:
    """Returns how many of the latest values are of a drop that the latest `least` show.

    The drop starts where a step from the usual level to the new one fits best.
    """
    moves = [math.log(value / usual) for value in values]
    step = min(moves[:least], key=abs)
    fits = list(accumulate(move / step - 0.5 for move in moves))
    return max(range(least, len(values) + 1), key=lambda count: fits[count - 1])


def explains(own_ratio: float, ratio: float, higher_is_better: bool, margin: float) -> bool:
    """Returns whether an arm's own loss exceeds the margin, and is most of its loss against its baseline."""
    return _is_worse(own_ratio, 1, higher_is_better, abs(math.log(ratio)) / 2, margin)


def goes_on(value: float, before: Sequence[float], margin: float) -> bool:
    """Returns whether a value is within half the margin of the one before it, or of the usual level before it."""
    return any(abs(value / level - 1) <= margin / 2 for level in (before[0], median(before[:WINDOW])))


def already_reported(
    values: Sequence[float], regressed: Sequence[bool], announced: Sequence[bool], higher_is_better: bool, margin: float
) -> bool:
    """Returns whether an earlier study reported the drop that the two latest values show.

    For each value, `regressed` says whether this line had regressed, and `announced` whether its study reported a new
    drop on any line. A drop is new once the line has recovered for two studies running, or has fallen clearly further.
    """
    worse = -1 if higher_is_better else 1
    logs = [worse * math.log(value) for value in values]
    window, level = logs[2 : 2 + WINDOW], min(logs[:2])
    # Two noisy points are compared, so the noise counts twice.
    clearly_further = max(math.sqrt(2) * _mad_limit(window), math.log1p(margin))
    tolerance = min(clearly_further, (level - median(window)) / 2)
    down = [each >= level - tolerance for each in logs]
    for age in range(1, len(logs) - 1):
        # That report gave this line's latest figure, which was already as bad.
        if regressed[age] and announced[age] and down[age]:
            return True
        # One fault lowers many lines, and noise has them regress on different nights.
        if (regressed[age] or announced[age]) and down[age] and down[age + 1]:
            return True
        if not down[age] and not down[age + 1]:
            break
    return False


def step_noise(logs: Sequence[float]) -> float:
    """Returns the noise's standard deviation, from the steps between neighbours, less the largest fifth.

    Unlike a MAD, it does not grow when the level has shifted among the points.
    """
    steps = sorted(abs(after - before) for before, after in pairwise(logs))
    return _STEP_SCALE * fmean(steps[: math.ceil(len(steps) * _STEPS_KEPT)])


def run_limit(noise: float, run: int, earlier: int) -> float:
    """Returns how far every point of a run must lie from the median of `earlier` points, to count as a new level."""
    return _RUN_SIGMAS * noise * math.sqrt(1 / run + 1 / earlier)


def _mad_limit(logs: Sequence[float], lines: int = 1) -> float:
    centre = median(logs)
    widening = math.pow(max(lines / _PLAIN_LINES, 1), 1 / _TAIL_POWER)
    return widening * _REGRESSED_SIGMAS * _MAD_SCALE * median(abs(each - centre) for each in logs)


def _is_worse(value: float, usual: float, higher_is_better: bool, log_limit: float, margin: float) -> bool:
    worse = -1 if higher_is_better else 1
    return worse * math.log(value / usual) > log_limit and worse * (value / usual - 1) > margin
