import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flipbench.cli import options
from flipbench.core.errors import BadInput

if TYPE_CHECKING:
    from flipbench.client import Client, Schedule


@click.group("schedule")
def command() -> None:
    """Have the service run a study at set times."""


@command.command("set")
@click.argument("name")
@options.study
@click.argument("expression")
@click.option("--time-zone", default="UTC", show_default=True, metavar="ZONE", help="Such as Asia/Tokyo.")
@options.api
@options.as_json
def set_schedule(name: str, study: Path, expression: str, time_zone: str, api: str | None, as_json: bool) -> None:
    """Create or replace a schedule. EXPRESSION is like 'cron(0 2 * * ? *)' or 'rate(12 hours)'."""
    _show(_client(api).set_schedule(name, study, expression, time_zone=time_zone), as_json)


@command.command("show")
@click.argument("name")
@options.api
@options.as_json
def show_schedule(name: str, api: str | None, as_json: bool) -> None:
    """Show a schedule, with its latest runs and skips."""
    _show(_client(api).schedule(name), as_json)


@command.command("list")
@options.api
@options.as_json
def list_schedules(api: str | None, as_json: bool) -> None:
    """List schedules."""
    from flipbench.cli.studies import print_lines, schedule_list_lines

    schedules = list(_client(api).schedules())
    if as_json:
        click.echo(json.dumps({"schedules": [schedule.model_dump() for schedule in schedules]}, indent=1))
    else:
        print_lines(schedule_list_lines(schedules))


@command.command("delete")
@click.argument("name")
@options.api
@options.as_json
def delete_schedule(name: str, api: str | None, as_json: bool) -> None:
    """Delete a schedule. Its studies and their history stay."""
    _client(api).delete_schedule(name)
    click.echo(json.dumps({"deleted": name}) if as_json else f"Deleted {name}.")


def _client(api: str | None) -> "Client":
    from flipbench.client import Client

    if not api:
        fix = "Give its address or, on this machine, have cron call `flipbench run --gate STUDY`."
        raise BadInput("--api", f"Schedules need the deployed service. {fix}")
    return Client(api, known_words_only=True)


def _show(schedule: "Schedule", as_json: bool) -> None:
    from flipbench.cli.studies import print_lines, schedule_lines

    if as_json:
        click.echo(schedule.model_dump_json(indent=1))
    else:
        print_lines(schedule_lines(schedule))
