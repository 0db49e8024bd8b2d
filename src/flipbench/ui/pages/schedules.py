"""The schedules, each with its last runs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from flask import Blueprint, render_template, request

from flipbench.client import Client, Schedule, StudySummary
from flipbench.client.transport import AT_ONCE
from flipbench.core.errors import BadInput
from flipbench.ui.connection import client

blueprint = Blueprint("schedules", __name__, url_prefix="/ui")
# Twice the runs that a schedule keeps, since its series may hold other studies too.
_STUDIES_SEARCHED = 40


@blueprint.get("/schedules")
def index() -> str:
    try:
        schedules = list(client().schedules())
    except BadInput as error:
        # This machine has no schedules, and says what to use instead.
        return render_template("schedules.html", schedules=[], unavailable=str(error))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        studies = list(pool.map(partial(_recent_studies, client()), schedules))
    return render_template("schedules.html", schedules=list(zip(schedules, studies, strict=True)), unavailable=None)


@blueprint.get("/schedule")
def show() -> str:
    schedule = client().schedule(request.args.get("name", ""))
    return render_template("schedule.html", schedule=schedule, studies=_recent_studies(client(), schedule))


def _recent_studies(client: Client, schedule: Schedule) -> dict[str, StudySummary]:
    """Returns the latest studies of a schedule's series, by id. One that it started may be missing, or deleted."""
    if not schedule.last_study:
        return {}
    return {study.id: study for study in islice(client.studies(series=schedule.series), _STUDIES_SEARCHED)}
