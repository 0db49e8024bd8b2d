"""A regression: two studies running, each worse than the median of the 20 before by three scaled MADs and the margin.

The median and MAD are of logarithms, and of the studies before both, so the first bad night cannot widen the limit
for the second. One bad night alone is never an alert.
"""

import math
from collections.abc import Sequence
from statistics import median

from flipbench.core.formats.metrics import Metric, format_metric, higher_is_better
from flipbench.core.formats.results import Regression
from flipbench.results.history.entries import Entry, Level, LineKey
from flipbench.results.history.series import SeriesStore

WINDOW = 20
# With fewer, the MAD says next to nothing about the noise.
MIN_WINDOW = 5
_MADS = 3
# Makes the MAD of normal noise equal its standard deviation.
_MAD_SCALE = 1.4826
# How far back to look for a line that some studies of the series lack.
_MAX_STUDIES = 100


def usual_if_regressed(values: Sequence[float], metric: Metric, margin: float) -> float | None:
    """The usual level, if the first two values have regressed from it. `values` are newest first."""
    logs = [math.log(value) for value in values[2 : 2 + WINDOW]]
    if len(logs) < MIN_WINDOW:
        return None
    centre = median(logs)
    noise = _MADS * _MAD_SCALE * median(abs(each - centre) for each in logs)
    usual, worse = math.exp(centre), -1 if higher_is_better(metric) else 1
    beyond = (worse * math.log(value / usual) > noise and worse * (value / usual - 1) > margin for value in values[:2])
    return usual if all(beyond) else None


def find_regressions(series: SeriesStore, entry: Entry, margin: float) -> list[Regression]:
    """Only earlier studies count, so the answer is the same whether or not the entry has been stored."""
    values = {level.key: [level.value] for level in entry.levels}
    methods = {level.key: level.method for level in entry.levels}
    short: set[LineKey] = set(values)
    for earlier in series.latest(_MAX_STUDIES if short else 0, before=entry.study):
        for level in earlier.levels:
            if level.key in short and level.method == methods[level.key]:
                values[level.key].append(level.value)
        short = {key for key in short if len(values[key]) < WINDOW + 2}
        if not short:
            break
    found = ((level, usual_if_regressed(values[level.key], level.key.metric, margin)) for level in entry.levels)
    return [_regression(level, usual) for level, usual in found if usual]


def _regression(level: Level, usual: float) -> Regression:
    key, change = level.key, level.value / usual - 1
    if key.baseline is None:
        now, before = (format_metric(key.metric, value) for value in (level.value, usual))
        said = f"{key.workload} under '{key.arm}' is at {now}, {change:+.0%} from its usual {before}"
    else:
        against = f"'{key.arm}' against '{key.baseline}'"
        said = f"On {key.workload}, {against} is {level.value - 1:+.0%} in {key.metric}, and usually {usual - 1:+.0%}"
    message = f"{said}. The study before was worse than usual too. See what changed with `flipbench history`."
    return Regression(
        workload=key.workload, arm=key.arm, baseline=key.baseline, metric=key.metric, change=change, message=message
    )
