"""The lines of a study that have regressed from their usual level, or may have. `levels` has the rules."""

from collections.abc import Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from flipbench.core.formats.metrics import facts_of, format_metric
from flipbench.core.formats.results import Regression, Result
from flipbench.core.planning.plan import Plan
from flipbench.results.history import levels
from flipbench.results.history.conditions import Conditions, differ, trial_edits
from flipbench.results.history.entries import Entry, Level, LineKey, entry_of
from flipbench.results.history.series import SeriesStore
from flipbench.results.report.wording import counted, given_arm, quoted, signed, some

_REGRESSED = "See what changed with `flipbench history`."
_REPEATED = "An earlier study reported this drop, here or on another line. See what changed with `flipbench history`."
_FIRST = "One study can be noise. If the next is as bad, it counts as a regression."
_SUSPECTED = "This may be noise. Watch it with `flipbench history`."
_LONG_TERM = "See what changed with `flipbench history --limit 100`. To accept it, give the study a new `series`."


class Drops(NamedTuple):
    regressed: list[Regression]
    suspected: list[Regression]
    # The lines that have too few earlier points to be judged.
    unjudged: list[LineKey]
    # Those among them that lost their earlier points because this study differs from the one before it.
    restarted: list[LineKey]


class _Point(NamedTuple):
    study: str
    at: str
    level: Level
    # The arm's own figure, which on a comparison's line is not the level's.
    own: float | None
    announced: bool
    conditions: Conditions | None


def add_drops(result: Result, plan: Plan, series: SeriesStore) -> None:
    """Judges a study against the earlier ones of its series, and writes the outcome into its result."""
    drops = find_drops(series, entry_of(result, plan), result.margin)
    result.regressions += drops.regressed
    result.suspected += drops.suspected
    result.lines_without_history = len(drops.unjudged)
    if drops.restarted:
        workloads = some([*dict.fromkeys(quoted(key.workload) for key in drops.restarted)], 3)
        result.notices.append(
            f"The study was edited in a way that can move the figures of {workloads}, so they are not compared with "
            f"earlier studies. It takes {levels.MIN_WINDOW} studies like this one to learn their usual level."
        )


def find_drops(series: SeriesStore, entry: Entry, margin: float) -> Drops:
    """Judges each line of a study. Only earlier studies count, so it is the same whether or not the entry is stored."""
    drops = Drops([], [], [], [])
    for key, every_point in _lines(series, entry).items():
        points = _comparable(every_point, margin)
        if len(points) > levels.MIN_WINDOW:
            _judge(points, margin, len(entry.levels), drops)
            continue
        drops.unjudged.append(key)
        if len(points) == 1 and len(every_point) > levels.MIN_WINDOW:
            drops.restarted.append(key)
    # A report leads with the first, so an arm's own line goes before a comparison, and the largest change first.
    for found in (drops.regressed, drops.suspected):
        found.sort(key=lambda drop: (drop.long_term, drop.baseline is not None, -_factor(drop.change)))
    return drops


def _factor(change: float) -> float:
    return max(1 + change, 1 / (1 + change))


def _judge(points: list[_Point], margin: float, lines: int, drops: Drops) -> None:
    """Adds a line to `drops` under the first rule that it meets."""
    values, higher = [point.level.value for point in points], points[0].level.higher_is_better
    recent = slice(2, 2 + levels.WINDOW)
    usual = levels.usual_if_regressed(values, higher, margin, lines)
    if usual and _is_arms_own(points[:2], points[recent], margin):
        regressed, announced = [point.level.regressed for point in points], [point.announced for point in points]
        repeated = levels.already_reported(values, regressed, announced, higher, margin)
        drop = _drop(points, usual, 2, _REPEATED if repeated else _REGRESSED)
        drops.regressed.append(drop.model_copy(update={"repeated": repeated}))
        return
    usual = levels.usual_if_suspected(values, higher, margin)
    if usual and _is_arms_own(points[:2], points[recent], margin):
        drops.suspected.append(_drop(points, usual, 2, _SUSPECTED))
        return
    usual = levels.usual_if_bad_night(values, higher, margin, lines)
    if usual and _is_arms_own(points[:1], points[1 : 1 + levels.WINDOW], margin):
        drops.suspected.append(_drop(points, usual, 1, _FIRST))
        return
    usual = levels.earlier_if_declined(values, higher, margin)
    if usual and _is_arms_own(points[: levels.LONGEST_RUN], points[levels.earliest(len(points))], margin):
        drops.suspected.append(_drop(points, usual, levels.LONGEST_RUN, _LONG_TERM, long_term=True))


def _is_arms_own(bad: Sequence[_Point], usual: Sequence[_Point], margin: float) -> bool:
    """Returns whether a line's loss is its arm's own. A comparison also loses ground when its baseline gets faster."""
    key, higher = bad[0].level.key, bad[0].level.higher_is_better
    if key.baseline is None:
        return True
    own = [point.own for point in usual if point.own]
    if not own:
        return False
    usual_own, usual_ratio = median(own), median(point.level.value for point in usual)
    return all(
        point.own and levels.explains(point.own / usual_own, point.level.value / usual_ratio, higher, margin)
        for point in bad
    )


def _lines(series: SeriesStore, entry: Entry) -> dict[LineKey, list[_Point]]:
    """Returns the points of each of the entry's lines that have the same method, newest first."""
    lines = {point.level.key: [point] for point in _points_of(entry)}
    for earlier in series.latest(levels.LONG_TERM - 1, before=entry.study) if lines else ():
        for point in _points_of(series.with_conditions(earlier)):
            line = lines.get(point.level.key)
            if line and point.level.method == line[0].level.method:
                line.append(point)
    return lines


def _points_of(entry: Entry) -> list[_Point]:
    own = {(key.workload, key.arm, key.metric): value for key, value, *_ in entry.levels if key.baseline is None}
    return [
        _Point(
            entry.study,
            entry.at,
            level,
            own.get((level.key.workload, level.key.arm, level.key.metric)),
            entry.announced,
            entry.conditions,
        )
        for level in entry.levels
    ]


def _comparable(points: list[_Point], margin: float) -> list[_Point]:
    """Returns a line without the points from which an edit of the study sets the latest apart.

    Other rests are another measurement. Other workloads, arms or hooks seldom matter, so the points from before such
    an edit still count if the line did not move at it.
    """
    latest, kept = points[0], list[_Point]()
    for conditions, group in groupby(points, key=lambda point: point.conditions):
        alike = list(group)
        if trial_edits(latest.level.key.workload, conditions, latest.conditions):
            continue
        values = [point.level.value for point in alike]
        if not differ(conditions, latest.conditions) or levels.goes_on(kept[-1].level.value, values, margin):
            kept += alike
    return kept


def _drop(points: list[_Point], usual: float, least_studies: int, advice: str, long_term: bool = False) -> Regression:
    """Describes a drop that the latest `least_studies` points show."""
    key, value = points[0].level.key, points[0].level.value
    studies = 1
    if least_studies > 1:
        studies = levels.length_of_drop([point.level.value for point in points], usual, least_studies)
    first, less = points[studies - 1], 0 if key.baseline is None else 1
    said = _change_text(points[0].level, usual, "earlier" if long_term else "usual")
    if studies > 1:
        said += f", and has been worse for {counted(studies, 'run')}, since {first.at[:10]} (study {first.study})"
    return Regression(
        workload=key.workload,
        arm=key.arm,
        baseline=key.baseline,
        metric=key.metric,
        change=value / usual - 1,
        message=f"{said}. {advice}",
        value=value - less,
        usual=usual - less,
        studies=studies,
        since=first.study,
        since_at=first.at,
        long_term=long_term,
        figure=points[0].level.figure,
    )


def _change_text(level: Level, usual: float, when: str) -> str:
    key, metric, value = level.key, level.key.metric, level.value
    name = facts_of(metric).name
    if key.baseline is None:
        now, before = format_metric(metric, value, level.figure), format_metric(metric, usual, level.figure)
        change = f"{name} {signed(value / usual - 1)}"
        under = given_arm(" under '{}'", key.arm)
        return f"{key.workload}{under} is at {now}, against its {when} {before} ({change})"
    against = f"'{key.arm}' against '{key.baseline}'"
    return f"On {key.workload}, {against} is {signed(value - 1)} in {name}, against its {when} {signed(usual - 1)}"
