"""The chart of changes for a narrow screen: under each name, its change, verdict and interval, placed by CSS."""

import math
from typing import NamedTuple

from flipbench.core.formats.results import Result
from flipbench.results.report import wording
from flipbench.results.report.charts.changes import case_names, change_axis, named_comparisons

_MAX_TICKS = 5


class Strip(NamedTuple):
    name: str
    change: str
    interval: str
    verdict: str
    word: str
    # The interval's low end, the change and the high end, in percent of the strip's width. None without a change.
    places: tuple[float, float, float] | None


class Strips(NamedTuple):
    rows: list[Strip]
    axis_title: str
    # Places, in percent of the width: the margin's two edges, no change, and each tick with its label.
    band: tuple[float, float]
    zero: float
    ticks: list[tuple[float, str]]


def change_strips(result: Result) -> Strips | None:
    """Returns the rows that the wide chart names, on the same axis. None if there is no such chart."""
    if all(c.change is None for c in result.comparisons):
        return None
    shown = named_comparisons(result)
    encoding, values = change_axis(result, shown)
    spaced = math.log if encoding["scale"]["type"] == "log" else float
    start, end = encoding["scale"]["domain"]

    def place(ratio: float) -> float:
        within = min(max(ratio, start), end)
        return round(100 * (spaced(within) - spaced(start)) / (spaced(end) - spaced(start)), 1)

    rows = []
    for c, value in zip(shown, values, strict=True):
        change, places = "", None
        if c.change is not None:
            change = wording.signed(c.change)
            places = (place(value["low"]), place(value["ratio"]), place(value["high"]))
        name, interval = " · ".join(case_names(result, c)), wording.signed_interval(c.interval)
        rows.append(Strip(name, change, interval, c.verdict, wording.verdict_word(c, result.margin), places))
    ratios = encoding["axis"]["values"]
    step = math.ceil(len(ratios) / _MAX_TICKS)
    ticks = [(place(ratio), _tick_label(ratio)) for ratio in ratios[ratios.index(1) % step :: step]]
    band = (place(1 - result.margin), place(1 + result.margin))
    return Strips(rows, encoding["axis"]["title"], band, place(1), ticks)


def _tick_label(ratio: float) -> str:
    return "0" if ratio == 1 else f"{round(100 * (ratio - 1), 1):+,g}%"
