"""The list of studies."""

from itertools import islice
from typing import NamedTuple
from urllib.parse import urlencode

from flask import Blueprint, render_template, request, url_for

from flipbench.api.queries import StudiesQuery
from flipbench.client import StudySummary
from flipbench.core.errors import BadInput, Problem
from flipbench.core.state.records import time_of
from flipbench.results.bundle.result import timestamp
from flipbench.ui.connection import client

blueprint = Blueprint("studies", __name__)


class StudyListing(NamedTuple):
    studies: list[StudySummary]
    has_older: bool


@blueprint.get("/")
def index() -> tuple[str, int]:
    given = {name: value.strip() for name, value in request.args.items() if value.strip() and name != "token"}
    listing, problems = StudyListing([], has_older=False), list[Problem]()
    try:
        listing = find_studies(given)
    except BadInput as error:
        problems = error.problems
    filters = {name: value for name, value in given.items() if name in StudiesQuery.model_fields and name != "after"}
    page = render_template(
        "studies.html",
        studies=listing.studies,
        filters=filters,
        problems=problems,
        newest=_address(filters) if "after" in given else None,
        older=_address(filters | {"after": listing.studies[-1].id}) if listing.has_older else None,
    )
    return page, 400 if problems else 200


def find_studies(parameters: dict[str, str]) -> StudyListing:
    """Returns a page of studies, given the parameters of `GET /studies`. Raises BadInput."""
    query = StudiesQuery.parse(parameters)
    filters = query.model_dump(exclude={"limit", "after"})
    if query.after:
        # The client has no cursor. An id begins with its second, so the search starts there and skips what was shown.
        try:
            filters["until"] = timestamp(time_of(query.after))
        except ValueError:
            raise BadInput("after", "This is not the id of a study. Start from the newest.") from None
    matches = (study for study in client().studies(**filters) if not query.after or study.id < query.after)
    studies = list(islice(matches, query.limit + 1))
    return StudyListing(studies[: query.limit], has_older=len(studies) > query.limit)


def _address(parameters: dict[str, str]) -> str:
    return f"{url_for('.index')}?{urlencode(parameters)}"
