"""`flipbench serve`: HTTP on loopback, turned into the events that API Gateway would send.

A web page can make a browser call loopback, directly or by pointing its own name there. The first shows in Origin
and the second in Host, so both are checked before anything else.
"""

import base64
import contextlib
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote

from flipbench.api import problems
from flipbench.api.local_backend import FILES_PATH, LocalBackend
from flipbench.api.page import render_page
from flipbench.api.problems import Refused
from flipbench.api.queries import StudiesQuery
from flipbench.api.resolver import Resolver
from flipbench.api.views import Views
from flipbench.core import units
from flipbench.core.errors import BadInput, NotFound
from flipbench.core.study.document import MAX_BYTES
from flipbench.results.bundle import layout
from flipbench.workflow.engines.local.engine import Engine

_LOOPBACK = "127.0.0.1"
# As API Gateway. A study's own limit is lower, and is explained where it is read.
_MAX_BODY_BYTES = 10 * 1024 * 1024
_HTML = "text/html; charset=utf-8"


class _Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, engine: Engine, root: Path, port: int) -> None:
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise BadInput("--port", f"Could not listen on {port}: {error.strerror}. Choose another, or 0.") from None
        port = self.server_address[1]
        self.url = f"http://{_LOOPBACK}:{port}"
        names = (_LOOPBACK, "localhost")
        self.hosts = {f"{name}:{port}" for name in names} | set(names if port == 80 else ())
        self.backend = LocalBackend(engine, root, self.url)
        self.resolver = Resolver(self.backend)

    def server_bind(self) -> None:
        """Without HTTPServer's reverse look-up of its own name, which can take seconds."""
        socketserver.TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = 60
    disable_nagle_algorithm = True

    def __getattr__(self, name: str) -> Any:
        """Every method gets an answer from the resolver, not the base class's 501."""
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
            self._check_site()
            reply = self._answer(body)
        except (ConnectionError, TimeoutError):
            raise
        except Exception as error:
            reply = _failure(error)
        self._send(reply)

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

    def _check_site(self) -> None:
        hosts = self.server.hosts
        if self.headers.get("Host", "").lower() not in hosts:
            raise Refused(HTTPStatus.FORBIDDEN, f"This server answers only as {self.server.url}. Use that.", "Host")
        if (origin := self.headers.get("Origin")) is not None and origin not in {f"http://{host}" for host in hosts}:
            raise Refused(HTTPStatus.FORBIDDEN, "Other sites may not call this server. Call it directly.", "Origin")

    def _answer(self, body: bytes) -> _Reply:
        path, _, query_string = self.path.partition("?")
        query, views = parse_qs(query_string, keep_blank_values=True), Views(self.server.backend.world)
        if self.command == "GET" and path == "/":
            page = views.page(StudiesQuery.parse({name: values[-1] for name, values in query.items()}))
            return _Reply(200, {"Content-Type": _HTML}, render_page(page, query).encode())
        if self.command == "GET" and path.startswith(f"{FILES_PATH}/"):
            study_id, _, name = unquote(path.removeprefix(f"{FILES_PATH}/")).partition("/")
            return _file(Path(views.record(study_id).bundle), name)
        reply = self.server.resolver.resolve(
            {
                "httpMethod": self.command,
                "path": path,
                "headers": dict(self.headers),
                "multiValueQueryStringParameters": query,
                "body": base64.b64encode(body).decode(),
                "isBase64Encoded": True,
                "requestContext": {},
            }
        )
        headers = {name: values[0] for name, values in reply["multiValueHeaders"].items()}
        return _Reply(reply["statusCode"], headers, reply["body"].encode())

    def _send(self, reply: _Reply) -> None:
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


def _file(bundle: Path, name: str) -> _Reply:
    with contextlib.suppress(OSError, ValueError):
        path = (bundle / name).resolve()
        if path.is_relative_to(bundle.resolve()):
            kind = _HTML if name == layout.REPORT else "text/plain; charset=utf-8"
            return _Reply(
                200, {"Content-Type": "application/json" if path.suffix == ".json" else kind}, path.read_bytes()
            )
    raise NotFound(f"The bundle has no file {units.shown(name)}. The study's /bundle lists those that it has.")


def _failure(error: Exception) -> _Reply:
    problem = problems.problem_of(error)
    return _Reply(problem.status, {"Content-Type": problems.MEDIA_TYPE}, problem.model_dump_json().encode())
