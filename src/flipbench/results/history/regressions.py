"""The lines of a study that have regressed from their usual level, or may have. `levels` has the rules."""

from typing import NamedTuple

from flipbench.core.formats.metrics import format_metric
from flipbench.core.formats.results import Regression
from flipbench.results.history.entries import Entry, Level, LineKey
from flipbench.results.history.levels import POINTS_NEEDED, already_reported, usual_if_regressed, usual_if_suspected
from flipbench.results.history.series import SeriesStore

# How far back to look for a line that some studies of the series lack.
_MAX_STUDIES = 100
_REGRESSED = "The study before was worse than usual too. See what changed with `flipbench history`."
_REPEATED = "An earlier study reported this drop, here or on another line. See what changed with `flipbench history`."
_SUSPECTED = "This may be noise, so it does not fail the gate. Watch it with `flipbench history`."


class Drops(NamedTuple):
    regressed: list[Regression]
    suspected: list[Regression]


def find_drops(series: SeriesStore, entry: Entry, margin: float) -> Drops:
    """Judges each line of a study. Only earlier studies count, so it is the same whether or not the entry is stored."""
    drops = Drops([], [])
    for key, line in _lines(series, entry).items():
        if usual := usual_if_regressed(line.values, key.metric, margin):
            repeated = already_reported(line.values, line.regressed, line.announced, key.metric, margin)
            regression = _regression(line.latest, usual, _REPEATED if repeated else _REGRESSED)
            regression.repeated = repeated
            drops.regressed.append(regression)
        elif usual := usual_if_suspected(line.values, key.metric, margin):
            drops.suspected.append(_regression(line.latest, usual, _SUSPECTED))
    return drops


class _RecentLine(NamedTuple):
    latest: Level
    # All newest first.
    values: list[float]
    regressed: list[bool]
    announced: list[bool]


def _lines(series: SeriesStore, entry: Entry) -> dict[LineKey, _RecentLine]:
    """Returns each of the entry's lines, with as many earlier points of the same method as the rules use."""
    lines = {level.key: _RecentLine(level, [level.value], [False], [False]) for level in entry.levels}
    short = set(lines)
    if not short:
        return lines
    for earlier in series.latest(_MAX_STUDIES, before=entry.study):
        for level in earlier.levels:
            if level.key in short and level.method == lines[level.key].latest.method:
                lines[level.key].values.append(level.value)
                lines[level.key].regressed.append(level.regressed)
                lines[level.key].announced.append(earlier.announced)
        short = {key for key in short if len(lines[key].values) < POINTS_NEEDED}
        if not short:
            break
    return lines


def _regression(level: Level, usual: float, advice: str) -> Regression:
    key, change = level.key, level.value / usual - 1
    if key.baseline is None:
        now, before = (format_metric(key.metric, value) for value in (level.value, usual))
        said = f"{key.workload} under '{key.arm}' is at {now}, {change:+.0%} from its usual {before}"
    else:
        against = f"'{key.arm}' against '{key.baseline}'"
        said = f"On {key.workload}, {against} is {level.value - 1:+.0%} in {key.metric}, and usually {usual - 1:+.0%}"
    return Regression(
        workload=key.workload,
        arm=key.arm,
        baseline=key.baseline,
        metric=key.metric,
        change=change,
        message=f"{said}. {advice}",
    )
