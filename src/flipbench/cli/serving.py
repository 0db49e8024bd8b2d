"""What `serve` and `ui` share: the web page joined to a server, and running that until a signal comes."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from flipbench.api.loopback import LoopbackServer
from flipbench.api.server import Server
from flipbench.cli.running import local_engine
from flipbench.client import Client
from flipbench.ui.app import create_app
from flipbench.ui.connection import PageConnection

_SIGNAL_POLL_SECONDS = 0.1


def serve_this_machine(root: Path, port: int, announce: Callable[[str], None]) -> None:
    """Serves the API and the page until a signal comes, and then cancels the studies that it started."""
    with Server(local_engine(), root, port) as server:
        server.page = create_app(PageConnection(Client(server.url), root=root), server.url)
        with running(server) as wait_for_signal:
            try:
                announce(server.url)
                wait_for_signal()
            finally:
                server.backend.close()


@contextlib.contextmanager
def running(server: LoopbackServer) -> Iterator[Callable[[], None]]:
    """Serves in a thread, and yields a function that waits for Ctrl-C or a like signal.

    A signal only leaves a note, so that a second Ctrl-C cannot cut clean-up short.
    """
    signalled: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), lambda number, _: signalled.append(number))

    def wait_for_signal() -> None:
        while not signalled:
            time.sleep(_SIGNAL_POLL_SECONDS)

    threading.Thread(target=server.serve_forever, args=(_SIGNAL_POLL_SECONDS,), daemon=True).start()
    try:
        yield wait_for_signal
    finally:
        server.shutdown()
