"""The options that several commands share."""

from pathlib import Path

import click

from flipbench.cli import completion


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    from flipbench.core import units

    try:
        seconds = None if text is None else units.parse_seconds(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if seconds == 0:
        raise click.BadParameter("No study fits in no time. Write a duration like 20m.")
    return seconds


time = click.option(
    "--time", "seconds", callback=_seconds, metavar="DURATION", help="Give the best answer within this time, like 10m."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")
out = click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Put the bundle in this folder.")
study = click.argument("study", type=click.Path(path_type=Path, allow_dash=True))
study_or_folders = click.argument(
    "study", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True), metavar="STUDY|FOLDER..."
)
study_id = click.argument("study_id", metavar="ID", shell_complete=completion.study_ids)
gate = click.option("--gate", is_flag=True, help="Exit with 3 if the gate fails.")
strict = click.option("--strict", is_flag=True, help="As --gate, and also exit with 3 if anything is undecided.")
root = click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    metavar="DIR",
    help="Studies may use only folders under this one. By default, the present one.",
)
api = click.option(
    "--api", envvar="FLIPBENCH_API", metavar="URL", help="Use the service at this address. By default, $FLIPBENCH_API."
)
yes = click.option("--yes", is_flag=True, help="Agree beforehand to what it would ask.")
stack = click.option(
    "--stack",
    envvar="FLIPBENCH_STACK",
    default="flipbench",
    metavar="NAME",
    help="The service's stack. By default, $FLIPBENCH_STACK, or else flipbench.",
)
