"""One study against another, as `flipbench compare` does it."""

import re
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from flask import Blueprint, Response, render_template, request

from flipbench.client import Client, StudySummary
from flipbench.core.errors import BadInput, Problem
from flipbench.core.formats.metrics import METRICS, facts_of
from flipbench.core.formats.results import ArmFacts
from flipbench.core.text import clipped
from flipbench.results.bundle import layout
from flipbench.results.bundle.bundles import open_bundle
from flipbench.results.imported.comparing import compare_bundles
from flipbench.results.report.wording import NAME_COLUMNS
from flipbench.ui.connection import client
from flipbench.ui.pages.downloads import fetched, narrow_report, report_response
from flipbench.ui.pages.studies import find_studies

blueprint = Blueprint("comparing", __name__, url_prefix="/ui")
# As a report words them, such as `p99 latency`.
_METRIC_NAMES = [facts_of(metric).name for metric in METRICS]
_METRICS_BY_NAME = dict(zip(map(str.casefold, _METRIC_NAMES), METRICS, strict=True))


class _Report(NamedTuple):
    html: str
    # The two sides, each with its values of the options that were declared to differ.
    arms: list[ArmFacts]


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
    options, problems, arms = _options(), list[Problem](), list[ArmFacts]()
    try:
        arms = _report(client(), before, after, False, **options).arms
    except BadInput as error:
        problems = [problem._replace(place=problem.place.removeprefix("--")) for problem in error.problems]
    page = render_template(
        "compare.html", **sides, options=options, problems=problems, arms=arms, metrics=_METRIC_NAMES
    )
    return page, 400 if problems else 200


@blueprint.get("/compare/<before>/<after>/report")
def report(before: str, after: str) -> Response:
    return report_response(_report(client(), before, after, "narrow" in request.args, **_options()).html)


def _options() -> dict[str, str]:
    return {name: request.args.get(name, "").strip() for name in ("metric", "margin", "vary")}


@lru_cache(maxsize=4)
def _report(client: Client, before: str, after: str, narrow: bool, metric: str, margin: str, vary: str) -> _Report:
    """Returns the comparison's report. It is kept, since the page asks for it and then its frame does."""
    studies = [client.status(study_id) for study_id in (before, after)]
    for study in studies:
        if not study.finished:
            raise BadInput("", f"Study {study.id} has not finished. Compare it when it has.")
    with fetched(client, before) as first, fetched(client, after) as second, tempfile.TemporaryDirectory() as out:
        bundles = [open_bundle(first), open_bundle(second)]
        # Messages then name the study, and not its temporary folder.
        bundles[0].location, bundles[1].location = before, after
        sides = {name: [bundle] for name, bundle in zip(_side_names(*studies), bundles, strict=True)}
        chosen = _METRICS_BY_NAME.get(" ".join(metric.casefold().split()), metric)
        result = compare_bundles(sides, re.findall(r"[^\s,]+", vary), Path(out), chosen or None, margin or "5%")
        html = narrow_report(Path(out)) if narrow else Path(out, layout.REPORT).read_text(encoding="utf-8")
        return _Report(html, result.arms)


def _side_names(before: StudySummary, after: StudySummary) -> list[str]:
    """Returns the studies' names, with as much of their times as tells them apart in a sentence."""
    if clipped(before.name, NAME_COLUMNS) != clipped(after.name, NAME_COLUMNS):
        return [before.name, after.name]
    for part in (slice(0, 10), slice(11, 19)):
        if before.created_at[part] != after.created_at[part]:
            return [f"{clipped(study.name, NAME_COLUMNS - 13)} ({study.created_at[part]})" for study in (before, after)]
    return [f"{clipped(before.name, NAME_COLUMNS - 13)} ({side})" for side in ("before", "after")]
