"""The series, and the trend charts of one."""

from importlib import resources

from flask import Blueprint, Response, render_template, request, url_for

from flipbench.results.history.trend import trend_card
from flipbench.results.history.words import STATE_WORDS, by_urgency, titled_lines
from flipbench.ui.connection import client

blueprint = Blueprint("series", __name__, url_prefix="/ui")
_MAX_CHARTS = 60


@blueprint.get("/static/charts.css")
def chart_styles() -> Response:
    styles = resources.files("flipbench.results.history") / "templates" / "charts.css"
    return Response(styles.read_bytes(), mimetype="text/css")


@blueprint.get("/series")
def index() -> str:
    series = sorted(client().series(), key=lambda each: [*STATE_WORDS].index(each.state))
    return render_template("series.html", series=series)


# The name is a parameter because it may be anything, such as `..`, which a browser would take out of a path.
@blueprint.get("/trends")
def trends() -> str:
    name, search = request.args.get("series", ""), request.args.get("search", "").strip()
    limit = request.args.get("limit", 30, type=int)
    history = client().history(name, limit=limit)
    lines = [(title, line) for title, line in titled_lines(history) if search.casefold() in title.casefold()]
    lines.sort(key=lambda titled: by_urgency(titled[1]))
    return render_template(
        "trends.html",
        history=history,
        cards=[trend_card(title, line, _study_address) for title, line in lines[:_MAX_CHARTS]],
        left_out=max(len(lines) - _MAX_CHARTS, 0),
        search=search,
        limit=limit,
    )


def _study_address(study_id: str) -> str:
    return url_for("study.show", study_id=study_id)
