import itertools
import json
from typing import Any

import click

from flipbench.cli import options
from flipbench.cli.filters import client_filters, filter_options


@click.command("list")
@filter_options
@click.option("--limit", type=click.IntRange(1, 100_000), default=20, show_default=True, help="The most to show.")
@options.api
@options.as_json
def command(limit: int, api: str | None, as_json: bool, **filters: Any) -> None:
    """List studies, newest first."""
    from flipbench.cli.local_client import client_for
    from flipbench.cli.studies import list_lines, print_lines

    studies = list(itertools.islice(client_for(api).studies(**client_filters(filters)), limit))
    if as_json:
        click.echo(json.dumps({"studies": [study.model_dump(mode="json") for study in studies]}, indent=1))
    else:
        print_lines(list_lines(studies, gate_asked=bool(filters["gate"])))
