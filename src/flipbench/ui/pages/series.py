"""The series, and the trend charts of one."""

from typing import NamedTuple

from flask import Blueprint, render_template, request, url_for

from flipbench.core import units
from flipbench.core.formats.metrics import facts_of, format_metric
from flipbench.results.history.lines import Line, Point
from flipbench.results.history.words import point_labels, titled_lines, value_text
from flipbench.ui.charts import ChartLayout, PlottedValue, lay_out, percent_tick
from flipbench.ui.connection import client
from flipbench.ui.formatting import day

blueprint = Blueprint("series", __name__, url_prefix="/ui")
_CHART_HEIGHT = 210
_MAX_CHARTS = 60


class TrendRow(NamedTuple):
    point: Point
    value: str
    interval: str
    labels: list[str]
    # The number that stands over it in the chart, if it has marks.
    note: int | None


class TrendCard(NamedTuple):
    title: str
    chart: ChartLayout
    rows: list[TrendRow]


@blueprint.get("/series")
def index() -> str:
    series = sorted(client().series(), key=lambda each: (not each.regressed, not each.suspected))
    return render_template("series.html", series=series)


# The name is a parameter because it may be anything, such as `..`, which a browser would take out of a path.
@blueprint.get("/trends")
def trends() -> str:
    name, search = request.args.get("series", ""), request.args.get("search", "").strip()
    limit = request.args.get("limit", 30, type=int)
    history = client().history(name, limit=limit)
    lines = [(title, line) for title, line in titled_lines(history) if search.casefold() in title.casefold()]
    lines.sort(key=lambda titled: _urgency(titled[1]))
    return render_template(
        "trends.html",
        history=history,
        cards=[_card(title, line) for title, line in lines[:_MAX_CHARTS]],
        left_out=max(len(lines) - _MAX_CHARTS, 0),
        search=search,
        limit=limit,
    )


def _urgency(line: Line) -> tuple[bool, bool]:
    return not line.points[-1].regressed, not line.points[-1].suspected


def _card(title: str, line: Line) -> TrendCard:
    rows, notes = [], 0
    for point in line.points:
        if point.marks:
            notes += 1
        interval = " to ".join(value_text(line, end) for end in point.interval or ())
        note = notes if point.marks else None
        rows.append(TrendRow(point, value_text(line, point.value), interval, point_labels(point), note))
    points = [_chart_point(row) for row in rows]
    if line.baseline is not None:
        return TrendCard(title, lay_out(points, percent_tick, _CHART_HEIGHT), rows)
    unit = units.MIB if facts_of(line.metric).unit == "bytes_per_second" else 1
    chart = lay_out(points, lambda value: _level_tick(line, value), _CHART_HEIGHT, unit=unit)
    return TrendCard(title, chart, rows)


def _level_tick(line: Line, value: float) -> str:
    if facts_of(line.metric).unit == "bytes_per_second":
        return f"{value / units.MIB:,g} MiB/s"
    return format_metric(line.metric, value).removesuffix(" IOPS")


def _chart_point(row: TrendRow) -> PlottedValue:
    point, state = row.point, ""
    if point.regressed:
        state = "regressed"
    elif point.suspected:
        state = "suspected"
    return PlottedValue(
        value=point.value,
        interval=point.interval,
        label=day(point.at),
        description="; ".join([f"{day(point.at)}: {row.value}", *row.labels]),
        link=url_for("study.show", study_id=point.study),
        state=state,
        note=row.note,
    )
