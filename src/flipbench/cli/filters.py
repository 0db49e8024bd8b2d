"""The options that choose studies, for `list` and `export`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from flipbench.core.errors import BadInput

Command = TypeVar("Command", bound=Callable[..., Any])
_OPTIONS = (
    click.option("--name", help="Only studies of this name."),
    click.option("--search", metavar="TEXT", help="Only studies whose name contains this, in any case."),
    click.option("--series", help="Only studies of this series."),
    click.option("--status", type=click.Choice(["queued", "running", "completed", "failed", "cancelled"])),
    click.option("--gate", type=click.Choice(["pass", "fail"])),
    click.option("--label", metavar="KEY=VALUE", multiple=True, help="Only studies with this label. May be repeated."),
    click.option("--since", metavar="DATE", help="Only those submitted on or after this date or time, in UTC."),
    click.option("--until", metavar="DATE", help="Only those submitted on or before this date or time, in UTC."),
)


def filter_options(command: Command) -> Command:
    """Adds the options. The command takes them as keywords, and passes them to `client_filters`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def client_filters(given: dict[str, Any]) -> dict[str, Any]:
    """Returns the keywords for a client's `studies`."""
    labels: dict[str, str] = {}
    for text in given["label"]:
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise BadInput("--label", f"'{text}' is not a label. Write it like team=storage.")
        if labels.setdefault(key, value) != value:
            raise BadInput("--label", f"No study has two values for '{key}'. Keep one.")
    return given | {"label": labels}
