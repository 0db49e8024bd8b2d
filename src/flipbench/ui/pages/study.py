"""One study: its progress or its report, and what can be done with it."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from flipbench.client.transport import Unavailable
from flipbench.core import units
from flipbench.core.errors import BadInput, FlipbenchError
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
    return render_template("finished.html", study=study, result=result, no_result=no_result)


@blueprint.post("/cancel")
def cancel(study_id: str) -> ResponseReturnValue:
    client().cancel(study_id)
    return redirect(url_for(".show", study_id=study_id), 303)


@blueprint.post("/resume")
def resume(study_id: str) -> ResponseReturnValue:
    typed = request.form.get("rounds", "").strip()
    try:
        rounds = units.parse_count(typed, least=1) if typed else None
    except ValueError as error:
        raise BadInput("rounds", str(error)) from None
    resumed = client().resume(study_id, rounds=rounds)
    return redirect(url_for(".show", study_id=resumed.id), 303)


@blueprint.post("/delete")
def delete(study_id: str) -> ResponseReturnValue:
    deletion = client().delete(study_id)
    message = f"Study {study_id} was deleted."
    if deletion.bundle_left:
        # The message travels in a cookie, which holds 4 KB.
        message += f" Its bundle was left where you put it: {clipped(deletion.bundle_left, 400)}"
    flash(message)
    return redirect(url_for("studies.index"), 303)
