"""`flipbench serve`: HTTP on loopback, turned into the events that API Gateway would send."""

import base64
import contextlib
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from werkzeug.wrappers import Request, Response

from flipbench.api.backend import Backend
from flipbench.api.listening import problem_response, response
from flipbench.api.local_backend import FILES_PATH
from flipbench.api.resolver import Resolver
from flipbench.api.views import Views
from flipbench.core import units
from flipbench.core.errors import NotFound
from flipbench.results.bundle import layout
from flipbench.results.bundle.layout import Bundle
from flipbench.results.bundle.owner import bundle_of

_HTML = "text/html; charset=utf-8"


def api_application(backend: Backend, page: WSGIApplication) -> WSGIApplication:
    """Returns an application that answers the API's routes, and passes the web page's requests to `page`."""
    resolver = Resolver(backend)

    @Request.application
    def answer(request: Request) -> WSGIApplication:
        if _is_for_the_page(request):
            return page
        event = gateway_event(request)
        try:
            if request.method == "GET" and request.path.startswith(f"{FILES_PATH}/"):
                study_id, _, name = request.path.removeprefix(f"{FILES_PATH}/").partition("/")
                return _file(bundle_of(backend.world, Views(backend.world).record(study_id)), name)
            return gateway_response(resolver.resolve(event))
        except Exception as error:
            return problem_response(error)

    return answer


def gateway_event(request: Request) -> dict[str, Any]:
    """Returns the event that API Gateway would send for a request."""
    return {
        "httpMethod": request.method,
        # As it was sent, since a name in it may hold an escaped slash.
        "path": request.environ["RAW_URI"].partition("?")[0],
        "headers": dict(request.headers),
        "multiValueQueryStringParameters": request.args.to_dict(flat=False),
        "body": base64.b64encode(request.get_data()).decode(),
        "isBase64Encoded": True,
        "requestContext": {},
    }


def gateway_response(reply: dict[str, Any]) -> Response:
    """Returns the response that API Gateway would make of the function's reply."""
    headers = {name: values[0] for name, values in reply["multiValueHeaders"].items()}
    return response(reply["body"], reply["statusCode"], headers)


def _is_for_the_page(request: Request) -> bool:
    """Returns whether the web page answers. It shows a browser the reports too, and says in HTML if one is gone."""
    path = request.path
    if path.startswith("/ui/"):
        return True
    is_report = path.startswith(f"{FILES_PATH}/") and path.endswith(f"/{layout.REPORT}")
    return request.method == "GET" and (path == "/" or (is_report and "text/html" in request.headers.get("Accept", "")))


def _file(bundle: Bundle, name: str) -> Response:
    with contextlib.suppress(OSError, ValueError):
        folder = Path(bundle.location).resolve()
        # Once links and `..` are followed, it must still be a file that the study wrote.
        real_name = (folder / name).resolve().relative_to(folder).as_posix()
        if layout.is_study_file(real_name) and (content := bundle.files.read(real_name)) is not None:
            kind = _HTML if name == layout.REPORT else "text/plain; charset=utf-8"
            return response(content, 200, {"Content-Type": "application/json" if name.endswith(".json") else kind})
    raise NotFound(f"The bundle has no file {units.shown(name)}. The study's /bundle lists those that it has.")
