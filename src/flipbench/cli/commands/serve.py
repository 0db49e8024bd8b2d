import json
from pathlib import Path

import click

from flipbench.cli import options


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one.")
@options.root
@options.as_json
def command(port: int, root: Path, as_json: bool) -> None:
    """Serve the API and the web page on loopback, over the local engine. Ending it cancels its studies."""
    from flipbench.cli.serving import serve_this_machine
    from flipbench.core.text import printable

    def announce(url: str) -> None:
        said = printable(f"Serving {url} for folders under {root}. Ctrl-C ends it.")
        click.echo(json.dumps({"url": url, "root": str(root)}) if as_json else said)

    serve_this_machine(root, port, announce)
