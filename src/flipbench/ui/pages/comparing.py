"""One study against another, as `flipbench compare` does it."""

import re
import tempfile
from functools import lru_cache
from pathlib import Path

from flask import Blueprint, Response, render_template, request

from flipbench.client import Client
from flipbench.core.errors import BadInput, Problem
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.imported.comparing import compare_bundles
from flipbench.ui.connection import client
from flipbench.ui.pages.downloads import fetched, report_response
from flipbench.ui.pages.studies import find_studies

blueprint = Blueprint("comparing", __name__, url_prefix="/ui")


@blueprint.get("/studies/<study_id>/compare")
def choose(study_id: str) -> str:
    """Offers the study's own series, until something is searched for or that has no other study."""
    study, search = client().status(study_id), request.args.get("search", "").strip()
    choices = [{"search": search}] if search else [{"series": study.series}, {}]
    for filters in choices:
        found = find_studies(filters | {"status": "completed"}).studies
        if others := [other for other in found if other.id != study.id]:
            break
    return render_template("choose.html", study=study, others=others, search=search)


@blueprint.get("/compare/<before>/<after>")
def show(before: str, after: str) -> tuple[str, int]:
    sides = {"before": client().status(before), "after": client().status(after)}
    options, problems = _options(), list[Problem]()
    try:
        _report(client(), before, after, **options)
    except BadInput as error:
        problems = [problem._replace(place=problem.place.removeprefix("--")) for problem in error.problems]
    return render_template("compare.html", **sides, options=options, problems=problems), 400 if problems else 200


@blueprint.get("/compare/<before>/<after>/report")
def report(before: str, after: str) -> Response:
    return report_response(_report(client(), before, after, **_options()))


def _options() -> dict[str, str]:
    return {name: request.args.get(name, "").strip() for name in ("metric", "margin", "vary")}


@lru_cache(maxsize=4)
def _report(client: Client, before: str, after: str, metric: str, margin: str, vary: str) -> str:
    """Returns the comparison's report. It is kept, since the page asks for it and then its frame does."""
    for study_id in (before, after):
        if not client.status(study_id).finished:
            raise BadInput("", f"Study {study_id} has not finished. Compare it when it has.")
    with fetched(client, before) as first, fetched(client, after) as second, tempfile.TemporaryDirectory() as out:
        sides = {"before": [open_bundle(first)], "after": [open_bundle(second)]}
        # Messages then name the study, and not its temporary folder.
        sides["before"][0].location, sides["after"][0].location = before, after
        compare_bundles(sides, re.findall(r"[^\s,]+", vary), Path(out), metric or None, margin or "5%")
        return Path(out, layout.REPORT).read_text(encoding="utf-8")
