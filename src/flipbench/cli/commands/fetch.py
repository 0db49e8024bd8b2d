import json
from pathlib import Path

import click

from flipbench.cli import options


@click.command("fetch")
@options.study_id
@options.out
@options.api
@options.as_json
def command(study_id: str, out: Path | None, api: str | None, as_json: bool) -> None:
    """Copy a study's bundle and report into a folder, by default ./ID."""
    from flipbench.cli.local_client import client_for
    from flipbench.cli.studies import print_lines
    from flipbench.results.bundle import layout

    folder = client_for(api).fetch(study_id, out)
    report = str(folder / layout.REPORT) if (folder / layout.REPORT).exists() else None
    if as_json:
        click.echo(json.dumps({"bundle": str(folder), "report": report}))
    else:
        unfinished = f"It has no report yet. For one of what it has so far: flipbench report {folder}"
        print_lines([f"Bundle: {folder}", f"Report: {report}" if report else unfinished])
