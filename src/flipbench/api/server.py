"""`flipbench serve`: HTTP on loopback, turned into the events that API Gateway would send."""

import base64
import contextlib
from email.message import Message
from pathlib import Path
from urllib.parse import parse_qs, unquote

from flipbench.api.local_backend import FILES_PATH, LocalBackend
from flipbench.api.loopback import HttpReply, LoopbackServer
from flipbench.api.resolver import Resolver
from flipbench.api.views import Views
from flipbench.core import units
from flipbench.core.errors import NotFound
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.owner import bundle_of
from flipbench.workflow.engines.local.engine import Engine

_HTML = "text/html; charset=utf-8"


class Server(LoopbackServer):
    def __init__(self, engine: Engine, root: Path, port: int) -> None:
        super().__init__(port)
        self.backend = LocalBackend(engine, root, self.url)
        self.resolver = Resolver(self.backend)

    def answer(self, method: str, target: str, headers: Message, body: bytes) -> HttpReply | None:
        path, _, query_string = target.partition("?")
        if _is_for_the_page(method, path, headers):
            return None
        if method == "GET" and path.startswith(f"{FILES_PATH}/"):
            study_id, _, name = unquote(path.removeprefix(f"{FILES_PATH}/")).partition("/")
            return _file(bundle_of(self.backend.world, Views(self.backend.world).record(study_id)), name)
        reply = self.resolver.resolve(
            {
                "httpMethod": method,
                "path": path,
                "headers": dict(headers),
                "multiValueQueryStringParameters": parse_qs(query_string, keep_blank_values=True),
                "body": base64.b64encode(body).decode(),
                "isBase64Encoded": True,
                "requestContext": {},
            }
        )
        reply_headers = {name: values[0] for name, values in reply["multiValueHeaders"].items()}
        return HttpReply(reply["statusCode"], reply_headers, reply["body"].encode())


def _is_for_the_page(method: str, path: str, headers: Message) -> bool:
    """Returns whether the web page answers. It shows a browser the reports too, and says in HTML if one is gone."""
    if path.startswith("/ui/"):
        return True
    is_report = path.startswith(f"{FILES_PATH}/") and path.endswith(f"/{layout.REPORT}")
    return method == "GET" and (path == "/" or (is_report and "text/html" in headers.get("Accept", "")))


def _file(bundle: Bundle, name: str) -> HttpReply:
    with contextlib.suppress(OSError, ValueError):
        folder = Path(bundle.location).resolve()
        # Once links and `..` are followed, it must still be a file that the study wrote.
        real_name = (folder / name).resolve().relative_to(folder).as_posix()
        if layout.is_study_file(real_name) and (content := bundle.files.read(real_name)) is not None:
            kind = _HTML if name == layout.REPORT else "text/plain; charset=utf-8"
            return HttpReply(200, {"Content-Type": "application/json" if name.endswith(".json") else kind}, content)
    raise NotFound(f"The bundle has no file {units.shown(name)}. The study's /bundle lists those that it has.")
