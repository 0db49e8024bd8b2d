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
    """Show a study's progress and its verdicts so far."""
    from flipbench.cli.following import follow
    from flipbench.cli.local_client import client_for
    from flipbench.cli.studies import print_lines, status_lines

    if (gate or strict) and not wait:
        raise click.UsageError("Only a study that has finished has a gate. Add --wait.")
    if wait:
        return follow(api, study_id, None, as_json, gate, strict)
    status = client_for(api).status(study_id)
    if as_json:
        click.echo(status.model_dump_json(indent=1))
    else:
        print_lines(status_lines(status))
    return 0
