"""API Gateway's events to routes, and their answers back, through Powertools.

Powertools routes; our own models check the input. Its validation splits query values at commas, which names may
hold, ignores unknown parameters, and words its errors unlike the command line.
"""

import base64
import re
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote

from aws_lambda_powertools.event_handler import APIGatewayRestResolver, Response
from aws_lambda_powertools.event_handler.exceptions import NotFoundError

from flipbench.api import idempotency, problems
from flipbench.api.backend import Backend
from flipbench.api.openapi import PATH, openapi_json
from flipbench.api.problems import Refused
from flipbench.api.routes import ROUTES, Request, Route, SeeOther
from flipbench.core import units
from flipbench.core.errors import BadInput, NotFound

_JSON = "application/json"
# Powertools keeps the present event on a class, so requests take turns even across resolvers.
_TURN = threading.Lock()


class Resolver:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._app = app = APIGatewayRestResolver()
        for route in ROUTES:
            app.route(re.sub("{.*}", "<subject>", route.path), route.method)(self._handler(route))
        app.get(PATH)(self._describe)
        app.not_found(self._no_route)
        app.exception_handler(Exception)(_failure)

    def resolve(self, event: dict[str, Any], context: Any = None) -> dict[str, Any]:
        """Returns the reply to a REST API's proxy event."""
        with _TURN:
            return self._app.resolve(event, context)

    def _handler(self, route: Route) -> Callable[..., Response[str]]:
        def handle(subject: str = "") -> Response[str]:
            event = self._app.current_event
            body = event.body or ""
            request = Request(
                backend=self._backend,
                subject=unquote(subject),
                query=route.query.parse(self._query()),
                body=base64.b64decode(body) if event.get("isBase64Encoded") else body.encode(errors="surrogatepass"),
                idempotency_key=event.headers.get(idempotency.HEADER),
                caller=event["requestContext"].get("identity", {}).get("userArn"),
            )
            answer = route.call(request)
            if isinstance(answer, SeeOther):
                return Response(303, _JSON, answer.link.model_dump_json(), {"Location": answer.link.url})
            if answer is None:
                return Response(route.status.value, None, "")
            return Response(route.status.value, _JSON, answer.model_dump_json())

        return handle

    def _query(self) -> dict[str, str]:
        event = self._app.current_event
        repeated = event.multi_value_query_string_parameters
        for name, values in repeated.items():
            if len(values) > 1:
                raise BadInput(name, "This is given more than once. Keep one.")
        return {name: values[0] for name, values in repeated.items() if values} or event.query_string_parameters

    def _describe(self) -> Response[str]:
        called = self._app.current_event["requestContext"].get("path") or PATH
        return Response(200, _JSON, openapi_json(called.rpartition(PATH)[0]))

    def _no_route(self, _: NotFoundError) -> Response[str]:
        path = self._app.current_event.path.rstrip("/")
        allowed = [r.method for r in ROUTES if re.fullmatch(re.sub("{.*}", "[^/]+", r.path), path)]
        if path == PATH:
            allowed.append("GET")
        if not allowed or self._app.current_event.http_method in allowed:
            return _failure(NotFound(f"There is nothing at {units.shown(path or '/')}. See {PATH} for the routes."))
        response = _failure(Refused(HTTPStatus.METHOD_NOT_ALLOWED, f"Use {' or '.join(allowed)} on this path."))
        response.headers["Allow"] = ", ".join(allowed)
        return response


def _failure(error: Exception) -> Response[str]:
    problem = problems.problem_of(error)
    return Response(problem.status, problems.MEDIA_TYPE, problem.model_dump_json())
