import itertools
import json
from typing import TYPE_CHECKING

import click

from flipbench.cli import options

if TYPE_CHECKING:
    from flipbench.core.formats.results import Status


@click.command("list")
@click.option("--name", help="Only studies of this name.")
@click.option("--status", type=click.Choice(["queued", "running", "completed", "failed", "cancelled"]))
@click.option("--label", metavar="KEY=VALUE", help="Only studies with this label.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=20, show_default=True, help="The most to show.")
@options.api
@options.as_json
def command(
    name: str | None, status: "Status | None", label: str | None, limit: int, api: str | None, as_json: bool
) -> None:
    """List studies, newest first."""
    from flipbench.cli.local_client import client_for
    from flipbench.cli.studies import list_lines, print_lines

    studies = list(itertools.islice(client_for(api).studies(name=name, status=status, label=label), limit))
    if as_json:
        click.echo(json.dumps({"studies": [study.model_dump(mode="json") for study in studies]}, indent=1))
    else:
        print_lines(list_lines(studies))
