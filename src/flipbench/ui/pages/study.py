"""One study: its progress or its report, and what can be done with it."""

import contextlib

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from flipbench.client.transport import Unavailable
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError, NotFound, Problem
from flipbench.core.text import clipped
from flipbench.ui.connection import client
from flipbench.ui.narrowing import narrowing_of

blueprint = Blueprint("study", __name__, url_prefix="/ui/studies/<study_id>")


@blueprint.get("")
def show(study_id: str) -> str:
    study = client().status(study_id)
    if not study.finished:
        return render_template("running.html", study=study, narrowing=narrowing_of(client(), study))
    result, no_result = None, None
    try:
        result = client().result(study_id)
    except Unavailable:
        raise
    except FlipbenchError as error:
        # It must still be possible to delete the study, or to run it again.
        no_result = str(error)
    has_successor = study.resumed_by is not None and _exists(study.resumed_by)
    return render_template(
        "finished.html", study=study, result=result, no_result=no_result, has_successor=has_successor
    )


@blueprint.post("/cancel")
def cancel(study_id: str) -> ResponseReturnValue:
    client().cancel(study_id)
    return redirect(url_for(".show", study_id=study_id), 303)


@blueprint.get("/resume")
def plan_resume(study_id: str) -> ResponseReturnValue:
    """Shows how long more rounds would take, before any are started."""
    study = client().status(study_id)
    if study.resumed_by:
        return redirect(url_for(".show", study_id=study_id), 303)
    typed = {name: request.args.get(name, "").strip() for name in ("rounds", "time")}
    seconds, problems = None, list[Problem]()
    try:
        seconds = client().plan_resume(study_id, rounds=_rounds(typed["rounds"]), time=typed["time"] or None).seconds
    except BadInput as error:
        problems = error.problems
    return render_template("resume.html", study=study, typed=typed, seconds=seconds, problems=problems)


@blueprint.post("/resume")
def resume(study_id: str) -> ResponseReturnValue:
    # A form that was left open, or sent twice, leads to the study that has resumed this one meanwhile.
    successor = client().status(study_id).resumed_by
    if successor is None:
        rounds, time = _rounds(request.form.get("rounds", "")), request.form.get("time") or None
        successor = client().resume(study_id, rounds=rounds, time=time).id
    return redirect(url_for(".show", study_id=successor), 303)


def _rounds(typed: str) -> int | None:
    try:
        return units.parse_count(typed, least=1) if typed.strip() else None
    except ValueError as error:
        raise BadInput("rounds", str(error)) from None


def _exists(study_id: str) -> bool:
    try:
        client().status(study_id)
    except NotFound:
        return False
    return True


@blueprint.post("/delete")
def delete(study_id: str) -> ResponseReturnValue:
    bundle_left = None
    # A form that is sent twice finds the study gone, which is what was asked for.
    with contextlib.suppress(NotFound):
        bundle_left = client().delete(study_id).bundle_left
    message = f"Study {study_id} was deleted."
    if bundle_left:
        # The message travels in a cookie, which holds 4 KB.
        message += f" Its bundle was left where you put it: {clipped(bundle_left, 400)}"
    flash(message)
    return redirect(url_for("studies.index"), 303)
