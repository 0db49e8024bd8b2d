"""How often the regression rules alert on real series: as they are, and with their latest nights made 15% worse.

It scores every CSV in a folder, by default ../shared/series. A row is a run; a column is a line, named `METRIC:NAME`.
"""

import csv
import json
import math
import random
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from flipbench.core.formats.metrics import METRICS, Metric, higher_is_better
from flipbench.results.history.levels import (
    POINTS_NEEDED,
    WINDOW,
    already_reported,
    earlier_if_declined,
    usual_if_bad_night,
    usual_if_regressed,
    usual_if_suspected,
)
from flipbench.results.history.shifts import find_shifts

_ROOT = Path(__file__).parents[1]
_OTAVA = _ROOT / ".tools" / "otava" / "bin" / "python"
_MARGIN, _DROP = 0.05, 0.15
# A window is 40 points and then 5 new ones. One starts every 23 points, where the 20 on either side are level.
_OLD, _NEW, _STRIDE, _SIDE = 40, 5, 23, 20
Rule = Callable[[Sequence[float], bool, float], float | None]


class MeasuredLine(NamedTuple):
    metric: Metric
    # Oldest first.
    values: list[float]


def read_lines(path: Path) -> list[MeasuredLine]:
    """Returns the columns that are named for a metric, without their empty cells."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, restval=""))
    lines = []
    for heading in rows[0] if rows else []:
        for metric in METRICS:
            if heading.startswith(f"{metric}:"):
                values = [float(row[heading]) for row in rows if row[heading].strip()]
                lines.append(MeasuredLine(metric, [value for value in values if value > 0]))
    return lines


def level_windows(lines: Sequence[MeasuredLine]) -> Iterator[MeasuredLine]:
    """Yields stretches whose last five points begin 20 that are within 5% of the 20 before."""
    for metric, values in lines:
        for start in range(_OLD, len(values) - _SIDE, _STRIDE):
            change = median(values[start : start + _SIDE]) / median(values[start - _SIDE : start]) - 1
            if abs(change) <= _MARGIN:
                yield MeasuredLine(metric, values[start - _OLD : start + _NEW])


def made_worse(window: MeasuredLine) -> MeasuredLine:
    factor = 1 - _DROP if higher_is_better(window.metric) else 1 + _DROP
    return MeasuredLine(window.metric, window.values[:_OLD] + [value * factor for value in window.values[_OLD:]])


def share_alerted(windows: Sequence[MeasuredLine], *rules: Rule) -> float:
    """Returns the share of windows in which a rule alerts at any of the second to the fifth new points."""

    def alerts(metric: Metric, values: list[float]) -> bool:
        nights = (values[:end][::-1] for end in range(_OLD + 2, _OLD + _NEW + 1))
        return any(rule(newest_first, higher_is_better(metric), _MARGIN) for newest_first in nights for rule in rules)

    return fmean(alerts(*window) for window in windows)


def otava_alerts(windows: Sequence[MeasuredLine]) -> list[bool] | None:
    """Returns whether Otava alerts in each window, or None if it is not installed."""
    if not _OTAVA.with_name("otava").exists():
        return None
    cases = json.dumps([[values, _OLD, higher_is_better(metric)] for metric, values in windows])
    command = [str(_OTAVA), str(Path(__file__).with_name("otava_alerts.py"))]
    answers: list[bool] = json.loads(subprocess.check_output(command, input=cases, text=True))
    return answers


class Announcements(NamedTuple):
    regressed: int
    announced: int
    # Those that were announced within two studies of the announcement before.
    close_repeats: int


def announcements(lines: Sequence[MeasuredLine]) -> Announcements:
    """Replays whole lines, and counts the nights that regress, and those that send an event."""
    regressed_nights = announced = close_repeats = 0
    for metric, values in lines:
        regressed: list[bool] = []
        sent: list[bool] = []
        last_announced = -math.inf
        for night in range(len(values)):
            recent = values[max(0, night + 1 - POINTS_NEEDED) : night + 1][::-1]
            regressed.insert(0, usual_if_regressed(recent, higher_is_better(metric), _MARGIN) is not None)
            regressed_nights += regressed[0]
            sent.insert(0, False)
            if regressed[0] and not already_reported(recent, regressed, sent, higher_is_better(metric), _MARGIN):
                sent[0] = True
                announced += 1
                close_repeats += night - last_announced <= 2
                last_announced = night
    return Announcements(regressed_nights, announced, close_repeats)


class SimulatedRates(NamedTuple):
    false: float
    caught_second_night: float
    caught_by_third_night: float


def rates(noise: float, steady_nights: int, drops: int) -> SimulatedRates:
    """Returns the gate's rates under independent noise, for the tests. `noise` is a night's log standard deviation."""
    generator = random.Random(1)

    def nights(count: int, level: float) -> list[float]:
        return [level * math.exp(generator.gauss(0, noise)) for _ in range(count)]

    def alerts(newest_first: list[float]) -> bool:
        return usual_if_regressed(newest_first, True, _MARGIN) is not None

    steady = nights(steady_nights + WINDOW + 2, 1)
    false = sum(alerts(steady[night : night + WINDOW + 2]) for night in range(steady_nights))
    second = by_third = 0
    for _ in range(drops):
        values = nights(3, 1 - _DROP) + nights(WINDOW, 1)
        second += (caught := alerts(values[1:]))
        by_third += caught or alerts(values)
    return SimulatedRates(false / steady_nights, second / drops, by_third / drops)


def _print_scores(title: str, lines: Sequence[MeasuredLine], otava: Sequence[bool] | None) -> None:
    """Prints the rates on some lines. `otava` has two answers for each window: as it is, and made worse."""
    steady = list(level_windows(lines))
    worse = [made_worse(window) for window in steady]
    print(f"{title}: {len(lines)} lines, {len(steady)} windows")
    if not steady:
        return
    levels: dict[str, list[Rule]] = {
        "regressed (fails the gate)": [usual_if_regressed],
        "regressed or a suspected run": [usual_if_regressed, usual_if_suspected],
        "a bad night": [usual_if_bad_night],
        "declined": [earlier_if_declined],
    }
    for name, rules in levels.items():
        print(f"  {name:30}false {share_alerted(steady, *rules):5.1%}   caught {share_alerted(worse, *rules):5.1%}")
    if otava:
        print(f"  {'Apache Otava':30}false {fmean(otava[0::2]):5.1%}   caught {fmean(otava[1::2]):5.1%}")
    false, marked = (fmean(_OLD in find_shifts(window.values) for window in each) for each in (steady, worse))
    print(f"  {'shift marked at its point':30}false {false:5.1%}   caught {marked:5.1%}")
    counts = announcements(lines)
    print(
        f"  whole lines: {counts.regressed} nights regress, {counts.announced} send an event, "
        f"{counts.close_repeats} of those within two nights of the event before"
    )


def main(folder: Path) -> None:
    files = {path.name: read_lines(path) for path in sorted(folder.glob("*.csv"))}
    if not files:
        print(f"Skipped: there is no CSV in {folder}. Give a folder of series as the argument.")
        return
    all_answers: list[bool] = []
    for name, lines in files.items():
        answers = otava_alerts([each for window in level_windows(lines) for each in (window, made_worse(window))])
        all_answers += answers or []
        _print_scores(name, lines, answers)
    _print_scores("All", [line for lines in files.values() for line in lines], all_answers)
    if not all_answers:
        print("Otava is not installed. `make .tools/otava` installs it.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else _ROOT.parent / "shared" / "series")
