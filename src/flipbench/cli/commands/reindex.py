import json

import click

from flipbench.cli import exits, options


@click.command("reindex")
@click.argument("bundles", nargs=-1, metavar="[BUNDLE]...")
@options.api
@options.as_json
def command(bundles: tuple[str, ...], api: str | None, as_json: bool) -> int:
    """Rebuild the list of studies and their history from bundles.

    BUNDLE is a bundle, a folder of bundles or a study's id; with --api, an id or s3://BUCKET. By default, all the
    bundles that flipbench keeps itself. Doing it again changes nothing.
    """
    from flipbench.cli.local_client import LocalClient
    from flipbench.cli.studies import print_lines
    from flipbench.client import Client
    from flipbench.core.text import printable

    if api:
        client = Client(api)
        outcomes = [outcome for bundle in bundles or [None] for outcome in client.reindex(bundle)]
    else:
        outcomes = LocalClient().reindex(bundles)
    left_out = [outcome for outcome in outcomes if outcome.problem]
    for outcome in left_out:
        click.echo(printable(f"Left out {outcome.bundle}: {outcome.problem}"), err=True)
    if as_json:
        click.echo(json.dumps({"bundles": [outcome.model_dump() for outcome in outcomes]}, indent=1))
    else:
        count = len({outcome.study for outcome in outcomes if outcome.study})
        print_lines([f"Indexed {count:,} {'study' if count == 1 else 'studies'}."])
    return exits.FAILED if left_out else 0
