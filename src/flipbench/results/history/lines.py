"""A series as lines over time. Every field here is public, and stays in later releases."""

import json
from itertools import groupby
from typing import NamedTuple

from pydantic import Field

from flipbench.core import units
from flipbench.core.errors import NotFound
from flipbench.core.formats.metrics import Metric, OutputFigure
from flipbench.core.formats.results import Interval, Regression
from flipbench.core.models import StoredModel
from flipbench.core.state.table import DamagedRow, Table
from flipbench.core.study.commands import COMMAND_METRICS
from flipbench.results.history.conditions import Conditions, differ, is_digest, trial_edits
from flipbench.results.history.entries import UNSET, Entry, Level, LineKey
from flipbench.results.history.series import SeriesStore
from flipbench.results.history.shifts import find_shifts
from flipbench.results.history.standing import SeriesSummary, summarize

# Keeps a page near 1 MB.
_PAGE_POINTS = 5000


class Point(StoredModel):
    study: str
    at: str
    value: float = Field(description="The metric, as in a result; on a comparison's line, the change.")
    interval: Interval | None
    regressed: bool
    marks: list[str] = Field(description="What differs from the point before: the target, a version, the level.")
    suspected: bool = Field(False, description="It may have regressed, on evidence too weak to fail the gate.")
    shift: float | None = Field(None, description="On the first point of a new level: its change from the one before.")


class Line(StoredModel):
    workload: str
    arm: str
    baseline: str | None = Field(description="Set on a comparison's line.")
    metric: Metric
    work: str = Field(description="Tells apart the lines of a workload that was changed.")
    points: list[Point] = Field(description="Oldest first.")
    changed: list[str] = Field(
        [], description="On the line of a workload that has since changed: how, such as `bs 4k → 8k`, where known."
    )
    drop: Regression | None = Field(None, description="If its latest point regressed or is suspected: since when.")
    figure: OutputFigure | None = Field(None, description="For the metric `figure`: its unit, and which way is better.")


class History(StoredModel):
    series: str
    lines: list[Line] = Field(description="Those of the latest study first.")
    next: str | None = Field(description="Pass it as `after` for more lines. Null on the last page.")
    problems: list[str] = Field([], description="Studies that are left out because their entries are damaged.")
    summary: SeriesSummary | None = Field(None, description="How the whole series stands.")


class _Seen(NamedTuple):
    study: str
    at: str
    level: Level
    facts: dict[str, dict[str, str]]
    conditions: Conditions | None


def read_history(
    table: Table, series: str, limit: int, workload: str | None = None, arm: str | None = None, after: str | None = None
) -> History:
    """Returns a page of history lines for the latest `limit` studies. Only that page is held in memory."""
    first = int(after or 0)
    page = range(first, first + _PAGE_POINTS // limit)
    numbers: dict[LineKey, int] = {}
    seen: dict[LineKey, list[_Seen]] = {}
    # For each workload, arm, baseline and metric: the options of the oldest line so far.
    newer_options: dict[LineKey, list[str]] = {}
    changed: dict[LineKey, list[str]] = {}
    drops: dict[LineKey, Regression | None] = {}
    known = False
    store = SeriesStore(table, series)
    for entry in map(store.with_conditions, store.latest(limit)):
        known = True
        own_drops = {(drop.workload, drop.arm, drop.baseline, drop.metric): drop for drop in entry.drops}
        for level in entry.levels:
            key = level.key
            wanted = workload in (None, key.workload) and arm in (None, key.arm)
            if wanted and key not in numbers:
                family, options = key._replace(work=""), _options_of(entry, key)
                changed[key] = _differences(options, newer_options.get(family, []))
                newer_options[family] = options
                drops[key] = own_drops.get(key[:4])
            if wanted and numbers.setdefault(key, len(numbers)) in page:
                seen.setdefault(key, []).append(_Seen(entry.study, entry.at, level, entry.facts, entry.conditions))
    if store.problems and not known:
        raise DamagedRow(store.problems[0])
    if not known:
        fix = "A study joins the series of its `series`, or else its name, when it completes with a valid figure. "
        fix += "See `flipbench list`."
        raise NotFound(f"The series {units.shown(series)} has no history. {fix}")
    lines = [
        Line(
            **key._replace(work=store.salted(key.work) if key.metric in COMMAND_METRICS else key.work)._asdict(),
            points=_points(each[::-1]),
            changed=changed[key],
            drop=drops[key],
            figure=each[0].level.figure,
        )
        for key, each in seen.items()
    ]
    after = str(page.stop) if len(numbers) > page.stop else None
    return History(series=series, lines=lines, next=after, problems=store.problems, summary=summarize(table, series))


def _options_of(entry: Entry, key: LineKey) -> list[str]:
    """Returns the stored options of a line's arm, and of its baseline. An entry of the first release has none."""
    by_arm = entry.options.get(key.workload, {})
    return [by_arm[arm] for arm in (key.arm, key.baseline) if arm in by_arm]


def _differences(older: list[str], newer: list[str]) -> list[str]:
    """Returns each option that differs, with its two values unless they may be secret."""
    found: dict[str, None] = {}
    for old_text, new_text in zip(older, newer, strict=False):
        old, new = json.loads(old_text), json.loads(new_text)
        for name in old | new:
            if old.get(name) == new.get(name):
                continue
            if is_digest(name):
                found[f"{name} {'added' if name not in old else 'edited' if name in new else 'removed'}"] = None
            else:
                found[f"{name} {old.get(name, UNSET)} → {new.get(name, UNSET)}"] = None
    return list(found)


def _points(seen: list[_Seen]) -> list[Point]:
    points = []
    for before, now in zip([seen[0], *seen], seen, strict=False):
        key, value, interval = now.level.key, now.level.value, now.level.interval
        less = 0 if key.baseline is None else 1
        points.append(
            Point(
                study=now.study,
                at=now.at,
                value=value - less,
                interval=(interval[0] - less, interval[1] - less) if interval else None,
                regressed=now.level.regressed,
                suspected=now.level.suspected,
                marks=_marks(key, before, now),
            )
        )
    for place, shift in _shifts(seen).items():
        points[place].shift = shift
        points[place].marks.append(f"level shifted {shift:+.0%}")
    return points


def _shifts(seen: list[_Seen]) -> dict[int, float]:
    """Returns the shifts by place. A figure that is worked out in a new way is a correction, and not a shift."""
    shifts, first = {}, 0
    for _, alike in groupby(seen, key=lambda each: each.level.method):
        values = [each.level.value for each in alike]
        shifts.update({first + place: shift for place, shift in find_shifts(values).items()})
        first += len(values)
    return shifts


def _marks(key: LineKey, before: _Seen, now: _Seen) -> list[str]:
    """Returns labels for what changed between two studies. A fact that either study lacks counts as unchanged."""
    marks = (
        f"{name}: {was} → {value}"
        for arm in (key.arm, key.baseline)
        if arm is not None
        for name, value in now.facts[arm].items()
        if (was := before.facts[arm].get(name, value)) != value
    )
    corrected = []
    if now.level.method != before.level.method:
        corrected.append(f"corrected: {now.level.method}" if now.level.method else f"no longer: {before.level.method}")
    edits = trial_edits(key.workload, before.conditions, now.conditions)
    if not edits and differ(before.conditions, now.conditions):
        edits = ["other workloads, arms or hooks were edited"]
    return [*corrected, *edits, *dict.fromkeys(marks)]
