import json

import click

from flipbench.cli import completion, exits, options
from flipbench.core.errors import FlipbenchError, NotFound


@click.command("delete")
@click.argument("study_ids", nargs=-1, required=True, metavar="ID...", shell_complete=completion.study_ids)
@click.option("--force", is_flag=True, help="Also if it left files, or its bundle shows a setting as not restored.")
@options.api
@options.as_json
def command(study_ids: tuple[str, ...], force: bool, api: str | None, as_json: bool) -> int:
    """Delete finished studies, with their bundles and their points in history.

    A bundle that was placed with --out is left where it is.
    """
    from flipbench.cli.local_client import client_for
    from flipbench.cli.studies import print_lines
    from flipbench.core.text import printable

    client = client_for(api)
    deleted, refused, code = [], [], 0
    # Newest first, since a study that was resumed can go only after its successor.
    for study_id in sorted({*study_ids}, reverse=True):
        try:
            deletion = client.delete(study_id, force=force)
        except FlipbenchError as error:
            click.echo(printable(f"Error: {error}"), err=True)
            refused.append({"id": study_id, "error": str(error)})
            code = max(code, exits.BAD_INPUT if isinstance(error, NotFound) else exits.FAILED)
            continue
        deleted.append(deletion.model_dump())
        if not as_json:
            left = f" Its bundle is left at {deletion.bundle_left}." if deletion.bundle_left else ""
            print_lines([f"Deleted study {study_id}.{left}"])
    if as_json:
        click.echo(json.dumps({"deleted": deleted, "refused": refused}, indent=1))
    return code
