"""Serves a WSGI application on loopback with Werkzeug, to this user's own programs and pages alone.

A web page can make a browser call loopback, directly or by pointing its own name there. The first shows in Origin
and the second in Host, so both are checked before the application sees a request.
"""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from wsgiref.types import WSGIApplication

from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from flipbench.api import peers, problems
from flipbench.api.problems import Refused
from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.study.document import MAX_BYTES

_LOOPBACK = "127.0.0.1"
# As API Gateway. A study's own limit is lower, and is explained where it is read.
_MAX_BODY_BYTES = 10 * 1024 * 1024
_SHUTDOWN_POLL_SECONDS = 0.1
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Listener:
    """A port on loopback. It is opened first, since an application needs to know its own address."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise BadInput("--port", f"Could not listen on {port}: {reason}. Choose another, or 0.") from None
        self._port = self._socket.getsockname()[1]
        self.url = f"http://{_LOOPBACK}:{self._port}"

    @contextlib.contextmanager
    def serving(self, application: WSGIApplication) -> Iterator[None]:
        """Serves in a thread until the block ends, and then closes the port."""

        @Request.application
        def guarded(request: Request) -> WSGIApplication:
            try:
                self._check_user(request)
                self._check_site(request)
                _check_length(request)
            except (BadInput, Refused) as error:
                return problem_response(error)
            return application

        with self._socket:
            server = make_server(
                _LOOPBACK, self._port, guarded, threaded=True, request_handler=_QuietHandler, fd=self._socket.fileno()
            )
        threading.Thread(target=server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()

    def _check_user(self, request: Request) -> None:
        peer = (request.environ["REMOTE_ADDR"], request.environ["REMOTE_PORT"])
        if not peers.is_own(peer, (_LOOPBACK, self._port)):
            raise Refused(HTTPStatus.FORBIDDEN, "This server answers only the user who started it. Start your own.")

    def _check_site(self, request: Request) -> None:
        names = (_LOOPBACK, "localhost")
        hosts = {f"{name}:{self._port}" for name in names} | set(names if self._port == 80 else ())
        if request.headers.get("Host", "").lower() not in hosts:
            raise Refused(HTTPStatus.FORBIDDEN, f"This server answers only as {self.url}. Use that.", "Host")
        if request.origin is not None and request.origin not in {f"http://{host}" for host in hosts}:
            raise Refused(HTTPStatus.FORBIDDEN, "Other sites may not call this server. Call it directly.", "Origin")


class _QuietHandler(WSGIRequestHandler):
    # Ends a connection that has stalled.
    timeout = 60
    disable_nagle_algorithm = True

    def log(self, type: str, message: str, *args: Any) -> None:
        """Clients poll, so a line for each request would bury the errors, which the server itself logs."""


def _check_length(request: Request) -> None:
    if request.headers.get("Transfer-Encoding"):
        raise Refused(HTTPStatus.LENGTH_REQUIRED, "The body has no length. Send it whole.", "Content-Length")
    try:
        units.parse_count(request.headers.get("Content-Length", "0"), 0, _MAX_BODY_BYTES)
    except ValueError:
        fix = f"Send a study of at most {MAX_BYTES // 1024} KiB."
        raise BadInput("Content-Length", f"The request is too large, or this is not its length. {fix}") from None


def response(body: bytes | str, status: int, headers: dict[str, str]) -> Response:
    """Returns a reply that a browser neither keeps, guesses the type of, nor lets another site read."""
    return Response(body, status, headers | _HEADERS)


def problem_response(error: Exception) -> Response:
    problem = problems.problem_of(error)
    return response(problem.model_dump_json(), problem.status, {"Content-Type": problems.MEDIA_TYPE})
