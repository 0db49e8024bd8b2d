import json
import threading
from pathlib import Path

import click
from click.core import ParameterSource

from flipbench.cli import options
from flipbench.core.errors import BadInput
from flipbench.core.text import printable


@click.command("ui")
@options.api
@click.option("--port", type=click.IntRange(0, 65535), default=8766, show_default=True, help="0 takes any free one.")
@options.root
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@options.as_json
def command(api: str | None, port: int, root: Path, no_browser: bool, as_json: bool) -> None:
    """Open a web page for this machine's studies or, with --api, for the deployed service.

    Without --api, ending it cancels the studies that were started from the page.
    """
    from flipbench.api.listening import Listener
    from flipbench.cli.serving import catch_signals, serve_this_machine
    from flipbench.client import Client
    from flipbench.ui.access import LaunchTokens
    from flipbench.ui.app import create_app
    from flipbench.ui.connection import PageConnection

    def announce(url: str, browser_url: str | None = None) -> None:
        shown = f"the studies of {api}" if api else f"this machine's studies. New ones may use folders under {root}"
        said = f"{printable(f'Showing {shown}. Ctrl-C ends it.')}\n{url}"
        click.echo(json.dumps({"url": url}) if as_json else said)
        if not (no_browser or as_json):
            _open_browser(browser_url or url)

    if not api:
        serve_this_machine(root, port, announce)
        return
    if click.get_current_context().get_parameter_source("root") is not ParameterSource.DEFAULT:
        raise BadInput("--root", "This is for studies on this machine. Remove it, or pass --api '' to see those.")
    connection, tokens = PageConnection(Client(api, known_words_only=True), api=api), LaunchTokens()
    listener, wait_for_signal = Listener(port), catch_signals()
    with listener.serving(create_app(connection, listener.url, tokens)):
        announce(f"{listener.url}/?token={tokens.lasting}", f"{listener.url}/?token={tokens.single_use}")
        wait_for_signal()


def _open_browser(url: str) -> None:
    """Opens it from a thread, since some browsers do not return until they are closed."""
    import webbrowser

    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
