"""What the shell offers for a command's arguments. A fault here gives no offers, and never a message."""

from itertools import islice

import click
from click.shell_completion import CompletionItem

_MAX_STUDIES = 50


def example_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from flipbench.loading.examples import examples

    return [CompletionItem(each.name, help=each.question) for each in examples() if each.name.startswith(typed)]


def study_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Returns the ids of the newest studies. Unlike a command, it does not first clean up after killed ones."""
    from flipbench.client import Client
    from flipbench.core.state.listings import StudyFilter
    from flipbench.workflow.engines.local.engine import Engine

    try:
        if api := context.params.get("api"):
            names = {study.id: study.name for study in islice(Client(api).studies(), _MAX_STUDIES)}
        else:
            names = {record.id: record.name for record in Engine().index.find(StudyFilter(), _MAX_STUDIES)[0]}
    except Exception:
        return []
    return [CompletionItem(study_id, help=name) for study_id, name in names.items() if study_id.startswith(typed)]


def bundles(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Returns ids once a digit has been typed, and otherwise has the shell offer folders. It cannot mix the two."""
    ids = study_ids(context, parameter, typed) if typed[:1].isdigit() else []
    return ids or [CompletionItem(typed, type="dir")]
