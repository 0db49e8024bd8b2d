"""One line of a history as a card with its chart, for the `trend` macro. The page and `history --chart` both use it."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from flipbench.core import units
from flipbench.core.formats.metrics import facts_of, format_metric
from flipbench.results.history.chart_layout import ChartLayout, PlottedValue, lay_out, percent_tick
from flipbench.results.history.lines import Line, Point
from flipbench.results.history.words import day, drop_text, value_text

_CHART_HEIGHT = 210
# Marks that are closer than this share of the width have one number, since a phone has no room for two.
_NUMBER_WIDTH = 0.06


class TrendRow(NamedTuple):
    point: Point
    time: str
    value: str
    interval: str
    # `regressed`, `suspected` or nothing.
    state: str
    marks: list[str]
    # The number that stands over it in the chart, if it has marks.
    note: int | None
    link: str | None


class TrendCard(NamedTuple):
    title: str
    chart: ChartLayout
    rows: list[TrendRow]
    # How far the line is from its usual level and since when, if it has dropped; and the link to that study.
    drop: str | None
    drop_link: str | None


def trend_card(title: str, line: Line, link_to: Callable[[str], str | None] = lambda _: None) -> TrendCard:
    """Lays out a line. `link_to` gives the address of a study."""
    rows, drop = _rows(line, link_to), line.drop
    one_day = line.points[0].at[:10] == line.points[-1].at[:10]
    points = [
        PlottedValue(
            value=row.point.value,
            interval=row.point.interval,
            label=f"{row.point.at[11:19]} UTC" if one_day else day(row.point.at),
            description="; ".join(filter(None, [f"{row.time}: {row.value}", row.state, *row.marks])),
            link=row.link,
            state=row.state,
            note=row.note,
        )
        for row in rows
    ]
    in_bytes = line.baseline is None and facts_of(line.metric).unit == "bytes_per_second"

    def tick_text(value: float) -> str:
        if line.baseline is not None:
            return percent_tick(value)
        if in_bytes:
            return f"{value / units.MIB:,g} MiB/s"
        return format_metric(line.metric, value, line.figure).removesuffix(" IOPS")

    usual = drop.usual if drop else None
    chart = lay_out(points, tick_text, _CHART_HEIGHT, unit=units.MIB if in_bytes else 1, usual=usual)
    if drop is None:
        return TrendCard(title, chart, rows, None, None)
    return TrendCard(title, chart, rows, drop_text(drop), link_to(drop.since) if drop.since else None)


def _rows(line: Line, link_to: Callable[[str], str | None]) -> list[TrendRow]:
    rows, number, numbered_place = [], 0, -len(line.points)
    for place, point in enumerate(line.points):
        marks = ["the drop began", *point.marks] if line.drop and line.drop.since == point.study else point.marks
        if marks and place - numbered_place >= _NUMBER_WIDTH * len(line.points):
            number, numbered_place = number + 1, place
        rows.append(
            TrendRow(
                point=point,
                time=f"{day(point.at)}, {datetime.fromisoformat(point.at):%H:%M} UTC",
                value=value_text(line, point.value),
                interval=" to ".join(value_text(line, end) for end in point.interval or ()),
                state=_state(point),
                marks=marks,
                note=number if marks else None,
                link=link_to(point.study),
            )
        )
    return rows


def _state(point: Point) -> str:
    if point.regressed:
        return "regressed"
    return "suspected" if point.suspected else ""
