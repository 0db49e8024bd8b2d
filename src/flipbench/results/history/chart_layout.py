"""Lays out a chart of values with their intervals, for the `chart` macro to draw.

Places across are percentages, so a chart fits any width while its text keeps its size. Places down are pixels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

from flipbench.core.formats.results import Interval

_TOP, _BOTTOM = 22, 26
_MAX_STEPS = 6
# The room left beyond the highest and lowest values, as a share of their range.
_PADDING = 0.08


@dataclass(frozen=True)
class PlottedValue:
    value: float
    interval: Interval | None
    # What is written under it, if it is at an end of the axis; and all that is said of it when it is pointed at.
    label: str
    description: str
    link: str | None = None
    # A class of the style sheet: `regressed` or `suspected`.
    state: str = ""
    # The number of its note under the chart.
    note: int | None = None


@dataclass(frozen=True)
class PlacedPoint:
    point: PlottedValue
    x: float
    y: float
    # The top and bottom of its interval, cut at the chart's edges.
    bar: tuple[float, float] | None
    # Whether the interval goes on beyond the top, and beyond the bottom.
    cut: tuple[bool, bool]


@dataclass(frozen=True)
class ChartLayout:
    height: int
    top: int
    bottom: int
    points: list[PlacedPoint]
    ticks: list[tuple[float, str]]
    zero: float
    # The top and bottom of the band within which a change counts as the same.
    band: tuple[float, float] | None
    # The height of the usual level, on a line that has left it.
    usual: float | None


def lay_out(
    points: Sequence[PlottedValue],
    tick_text: Callable[[float], str],
    height: int,
    margin: float | None = None,
    unit: float = 1,
    usual: float | None = None,
) -> ChartLayout:
    """Places at least one point, evenly and in order. Ticks fall on round multiples of `unit`, and include zero."""
    low, high = _extent(points, margin or 0, usual or 0)
    step = _round_step((high - low) / unit / _MAX_STEPS) * unit
    first, last = math.ceil(low / step), math.floor(high / step)
    bottom = height - _BOTTOM

    def y_of(value: float) -> float:
        share = (value - low) / (high - low)
        return round(bottom - min(max(share, 0), 1) * (bottom - _TOP), 1)

    placed = []
    for number, point in enumerate(points):
        bar, cut = None, (False, False)
        if point.interval:
            least, most = point.interval
            bar, cut = (y_of(most), y_of(least)), (most > high, least < low)
        placed.append(PlacedPoint(point, round(100 * (number + 0.5) / len(points), 2), y_of(point.value), bar, cut))
    return ChartLayout(
        height=height,
        top=_TOP,
        bottom=bottom,
        points=placed,
        ticks=[(y_of(number * step), tick_text(number * step)) for number in range(first, last + 1)],
        zero=y_of(0),
        band=(y_of(margin), y_of(-margin)) if margin else None,
        usual=None if usual is None else y_of(usual),
    )


def percent_tick(change: float) -> str:
    return f"{change * 100:+,g}%" if change else "0%"


def _extent(points: Sequence[PlottedValue], margin: float, usual: float) -> tuple[float, float]:
    """Returns the values to show. An interval of few rounds can be huge, and is cut so as not to flatten the rest."""
    values = [0, margin, -margin, usual, *(point.value for point in points)]
    low, high = min(values), max(values)
    if intervals := [point.interval for point in points if point.interval]:
        usual_width = median_low(top - bottom for bottom, top in intervals)
        reach = min(2 * usual_width, max(high - low, 1))
        low = min(low, max(min(bottom for bottom, _ in intervals), low - reach))
        high = max(high, min(max(top for _, top in intervals), high + reach))
    if low == high:
        return -0.01, 0.01
    padding = (high - low) * _PADDING
    return (low - padding if low < 0 else 0), high + padding


def _round_step(least: float) -> float:
    """Returns the smallest of 1, 2 or 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)
