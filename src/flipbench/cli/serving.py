"""What `serve` and `ui` share: the web page joined to a server, and running that until a signal comes."""

import signal
import time
from collections.abc import Callable
from pathlib import Path

from flipbench.api.listening import Listener
from flipbench.api.local_backend import LocalBackend
from flipbench.api.server import api_application
from flipbench.cli.running import local_engine
from flipbench.client import Client
from flipbench.ui.app import create_app
from flipbench.ui.connection import PageConnection

_SIGNAL_POLL_SECONDS = 0.1


def serve_this_machine(root: Path, port: int, announce: Callable[[str], None]) -> None:
    """Serves the API and the page until a signal comes, and then cancels the studies that it started."""
    listener = Listener(port)
    backend = LocalBackend(local_engine(), root, listener.url)
    page = create_app(PageConnection(Client(listener.url), root=root), listener.url)
    wait_for_signal = catch_signals()
    with listener.serving(api_application(backend, page)):
        try:
            announce(listener.url)
            wait_for_signal()
        finally:
            backend.close()


def catch_signals() -> Callable[[], None]:
    """Returns a function that waits for Ctrl-C or a like signal.

    A signal only leaves a note, so that a second Ctrl-C cannot cut clean-up short.
    """
    signalled: list[int] = []
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), lambda number, _: signalled.append(number))

    def wait_for_signal() -> None:
        while not signalled:
            time.sleep(_SIGNAL_POLL_SECONDS)

    return wait_for_signal
