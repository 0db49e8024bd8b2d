"""Whether a line has left its usual level: the rules, on bare numbers. docs/history.md gives their error rates.

All work on logarithms, so that a change is a ratio. `values` are newest first.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median

from flipbench.core.formats.metrics import Metric, higher_is_better

WINDOW = 20
# With fewer, the points say next to nothing about the noise.
MIN_WINDOW = 5
# A suspicion looks at runs of up to this many points, and takes its noise from this many before them.
LONGEST_RUN, _NOISE_WINDOW = 5, 35
POINTS_NEEDED = LONGEST_RUN + _NOISE_WINDOW
_REGRESSED_SIGMAS, _RUN_SIGMAS = 3, 2.5
# Each makes its estimate of normal noise equal the standard deviation.
_MAD_SCALE, _STEP_SCALE = 1.4826, 1.266
_STEPS_KEPT = 0.8
# Real series stray by about the margin for a few nights and come back, so weaker evidence needs a larger change.
_SUSPECTED_MARGINS = 1.5


def usual_if_regressed(values: Sequence[float], metric: Metric, margin: float) -> float | None:
    """Returns the usual level, if the two latest values are both worse than it by three scaled MADs and the margin.

    The median and the MAD are of the studies before both, so the first bad night cannot widen the limit for the second.
    """
    logs = [math.log(value) for value in values[2 : 2 + WINDOW]]
    if len(logs) < MIN_WINDOW:
        return None
    usual = math.exp(median(logs))
    if all(_is_worse(value, usual, metric, _mad_limit(logs), margin) for value in values[:2]):
        return usual
    return None


def usual_if_suspected(values: Sequence[float], metric: Metric, margin: float) -> float | None:
    """Returns the usual level, if the latest two to five values are all worse than it. A longer run needs less."""
    logs = [math.log(value) for value in values[:POINTS_NEEDED]]
    for run in range(min(LONGEST_RUN, len(logs) - MIN_WINDOW), 1, -1):
        earlier = logs[run : run + _NOISE_WINDOW]
        usual = math.exp(median(earlier[:WINDOW]))
        limit = run_limit(step_noise(earlier), run, min(len(earlier), WINDOW))
        if all(_is_worse(value, usual, metric, limit, _SUSPECTED_MARGINS * margin) for value in values[:run]):
            return usual
    return None


def already_reported(
    values: Sequence[float], regressed: Sequence[bool], announced: Sequence[bool], metric: Metric, margin: float
) -> bool:
    """Returns whether an earlier study reported the drop that the two latest values show.

    For each value, `regressed` says whether this line had regressed, and `announced` whether its study reported a new
    drop on any line. A drop is new once the line has recovered for two studies running, or has fallen clearly further.
    """
    worse = -1 if higher_is_better(metric) else 1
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


def _mad_limit(logs: Sequence[float]) -> float:
    centre = median(logs)
    return _REGRESSED_SIGMAS * _MAD_SCALE * median(abs(each - centre) for each in logs)


def _is_worse(value: float, usual: float, metric: Metric, log_limit: float, margin: float) -> bool:
    worse = -1 if higher_is_better(metric) else 1
    return worse * math.log(value / usual) > log_limit and worse * (value / usual - 1) > margin
