import json
import signal
import threading
import time
from pathlib import Path

import click

from flipbench.cli import options

_SIGNAL_POLL_SECONDS = 0.1


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free one.")
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    metavar="DIR",
    help="Studies may use only folders under this one. By default, the present one.",
)
@options.as_json
def command(port: int, root: Path, as_json: bool) -> None:
    """Serve the API on loopback, over the local engine. Ending it cancels its studies."""
    from flipbench.api.server import Server
    from flipbench.cli.running import local_engine
    from flipbench.core.text import printable

    with Server(local_engine(), root, port) as server:
        # A signal only leaves a note, so that a second Ctrl-C cannot cut clean-up short.
        signalled: list[int] = []
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                signal.signal(getattr(signal, name), lambda number, _: signalled.append(number))
        threading.Thread(target=server.serve_forever, args=(_SIGNAL_POLL_SECONDS,), daemon=True).start()
        try:
            said = printable(f"Serving {server.url} for folders under {root}. Ctrl-C ends it.")
            click.echo(json.dumps({"url": server.url, "root": str(root)}) if as_json else said)
            while not signalled:
                time.sleep(_SIGNAL_POLL_SECONDS)
        finally:
            server.backend.close()
            server.shutdown()
