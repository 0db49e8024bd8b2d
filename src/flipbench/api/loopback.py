"""An HTTP server on loopback that refuses other users and sites. It carries the web page and, for `serve`, the API.

A web page can make a browser call loopback, directly or by pointing its own name there. The first shows in Origin
and the second in Host, so both are checked before anything else.
"""

import io
import socketserver
import sys
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import IO, Any, NamedTuple, cast
from wsgiref.handlers import SimpleHandler
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import WSGIApplication

from flipbench.api import peers, problems
from flipbench.api.problems import Refused
from flipbench.core import units
from flipbench.core.errors import BadInput
from flipbench.core.study.document import MAX_BYTES

_LOOPBACK = "127.0.0.1"
# As API Gateway. A study's own limit is lower, and is explained where it is read.
_MAX_BODY_BYTES = 10 * 1024 * 1024


class HttpReply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class LoopbackServer(ThreadingHTTPServer):
    """Passes to `page` each request that `answer` leaves. The page is set afterwards, since it needs `url`."""

    request_queue_size = 128

    def __init__(self, port: int) -> None:
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise BadInput("--port", f"Could not listen on {port}: {error.strerror}. Choose another, or 0.") from None
        port = self.server_address[1]
        self.url = f"http://{_LOOPBACK}:{port}"
        names = (_LOOPBACK, "localhost")
        self.hosts = {f"{name}:{port}" for name in names} | set(names if port == 80 else ())
        self.page: WSGIApplication | None = None
        # What WSGIRequestHandler starts each request's environment from.
        self.base_environ = {"SERVER_NAME": _LOOPBACK, "SERVER_PORT": str(port), "SCRIPT_NAME": ""}

    def answer(self, method: str, target: str, headers: Message, body: bytes) -> HttpReply | None:
        """Returns the reply to a request, or None to leave it to the page."""
        return None

    def server_bind(self) -> None:
        """Binds without HTTPServer's reverse look-up of its own name, which can take seconds."""
        socketserver.TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Handler(WSGIRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    timeout = 60
    disable_nagle_algorithm = True
    # Looked up once for each connection.
    _is_owners = False
    # Only the environment is wanted of the WSGI handler, whose own loop takes one request a connection.
    handle = BaseHTTPRequestHandler.handle

    def __getattr__(self, name: str) -> Any:
        """Sends every HTTP method to the resolver, so that none gets the base class's 501."""
        if name.startswith("do_"):
            return self._handle
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        """Clients poll, so a line for each request would bury the errors."""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.close_connection = True
        self._send(_failure(Refused(HTTPStatus(code), f"{message or HTTPStatus(code).phrase}. Correct the request.")))

    def _handle(self) -> None:
        try:
            body = self._body()
            self._check_user()
            self._check_site()
            reply = self.server.answer(self.command, self.path, self.headers, body)
        except (ConnectionError, TimeoutError):
            raise
        except Exception as error:
            reply = _failure(error)
        if reply:
            self._send(reply)
        elif self.server.page:
            self.close_connection = True
            output = cast(IO[bytes], self.wfile)
            SimpleHandler(io.BytesIO(body), output, sys.stderr, self.get_environ()).run(self.server.page)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding"):
            self.close_connection = True
            raise Refused(HTTPStatus.LENGTH_REQUIRED, "The body has no length. Send it whole.", "Content-Length")
        try:
            return self.rfile.read(units.parse_count(self.headers.get("Content-Length", "0"), 0, _MAX_BODY_BYTES))
        except ValueError:
            self.close_connection = True
            fix = f"Send a study of at most {MAX_BYTES // 1024} KiB."
            raise BadInput("Content-Length", f"The request is too large, or this is not its length. {fix}") from None

    def _check_user(self) -> None:
        self._is_owners = self._is_owners or peers.is_own(self.client_address, self.connection.getsockname())
        if not self._is_owners:
            self.close_connection = True
            raise Refused(HTTPStatus.FORBIDDEN, "This server answers only the user who started it. Start your own.")

    def _check_site(self) -> None:
        hosts = self.server.hosts
        if self.headers.get("Host", "").lower() not in hosts:
            raise Refused(HTTPStatus.FORBIDDEN, f"This server answers only as {self.server.url}. Use that.", "Host")
        if (origin := self.headers.get("Origin")) is not None and origin not in {f"http://{host}" for host in hosts}:
            raise Refused(HTTPStatus.FORBIDDEN, "Other sites may not call this server. Call it directly.", "Origin")

    def _send(self, reply: HttpReply) -> None:
        headers = reply.headers | {
            "Content-Length": str(len(reply.body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            "Cross-Origin-Resource-Policy": "same-origin",
        }
        self.send_response(reply.status)
        for name, value in (headers | ({"Connection": "close"} if self.close_connection else {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)


def _failure(error: Exception) -> HttpReply:
    problem = problems.problem_of(error)
    return HttpReply(problem.status, {"Content-Type": problems.MEDIA_TYPE}, problem.model_dump_json().encode())
