"""The schedules, each with its last runs."""

from flask import Blueprint, render_template, request

from flipbench.client import StudySummary
from flipbench.core.errors import BadInput
from flipbench.ui.connection import client
from flipbench.ui.pages.studies import find_studies

blueprint = Blueprint("schedules", __name__, url_prefix="/ui")


@blueprint.get("/schedules")
def index() -> str:
    try:
        schedules = list(client().schedules())
    except BadInput as error:
        # This machine has no schedules, and says what to use instead.
        return render_template("schedules.html", schedules=[], unavailable=str(error))
    return render_template("schedules.html", schedules=schedules, unavailable=None)


@blueprint.get("/schedule")
def show() -> str:
    schedule = client().schedule(request.args.get("name", ""))
    studies: dict[str, StudySummary] = {}
    if any(run.study for run in schedule.runs):
        studies = {study.id: study for study in find_studies({"series": schedule.series, "limit": "39"}).studies}
    return render_template("schedule.html", schedule=schedule, studies=studies)
