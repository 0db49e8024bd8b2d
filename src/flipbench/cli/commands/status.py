import contextlib

import click

from flipbench.cli import options


@click.command("status")
@options.study_id
@click.option("--wait", is_flag=True, help="Follow it to its end, and then print and exit as `run` does.")
@options.gate
@options.strict
@options.api
@options.as_json
def command(study_id: str, wait: bool, gate: bool, strict: bool, api: str | None, as_json: bool) -> int:
    """Show a study's progress and its verdicts so far, or its result."""
    from flipbench.cli.following import follow
    from flipbench.cli.local_client import client_for
    from flipbench.cli.studies import status_document
    from flipbench.core.errors import FlipbenchError
    from flipbench.results.report.terminal import print_document

    if (gate or strict) and not wait:
        raise click.UsageError("Only a study that has finished has a gate. Add --wait.")
    if wait:
        return follow(api, study_id, None, as_json, gate, strict)
    client, result = client_for(api), None
    status = client.status(study_id)
    if as_json:
        click.echo(status.model_dump_json(indent=1))
        return 0
    # A study can end without a result, and its bundle can be gone.
    with contextlib.suppress(FlipbenchError):
        result = client.result(study_id) if status.finished else None
    print_document(status_document(status, result, api))
    return 0
