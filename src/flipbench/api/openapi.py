"""The OpenAPI document, from the table of routes and their models."""

import json
import re
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from flipbench.api import idempotency, problems
from flipbench.api.bodies import ScheduleBody
from flipbench.api.models import ProblemDetails
from flipbench.api.routes import ROUTES, Route, get_result, submit_study
from flipbench.core.state.records import ID_PATTERN
from flipbench.core.version import VERSION
from flipbench.workflow.engines.cloud.expressions import NAME_PATTERN

PATH = "/openapi.json"
_SCHEMAS = "#/components/schemas/"
_SUBJECTS = {
    "studies": {"type": "string", "pattern": f"^{ID_PATTERN}$"},
    "schedules": {"type": "string", "pattern": f"^{NAME_PATTERN}$"},
    "history": {"type": "string", "minLength": 1, "maxLength": 200},
}
_SIGNED = {
    "type": "apiKey",
    "name": "Authorization",
    "in": "header",
    "description": "AWS Signature Version 4, for the service `execute-api`. `flipbench serve` needs none.",
    "x-amazon-apigateway-authtype": "awsSigv4",
}
Node = dict[str, Any]


@cache
def openapi_json(base_path: str) -> str:
    """Returns the OpenAPI document. `base_path` is the stage, or whatever else comes before the routes."""
    paths: dict[str, Node] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return json.dumps(
        {
            "openapi": "3.1.0",
            "info": {"title": "flipbench", "version": VERSION},
            "servers": [{"url": base_path or "/"}],
            "security": [{"sigv4": []}, {}],
            "paths": paths,
            "components": {"schemas": _answers() | _bodies(), "securitySchemes": {"sigv4": _SIGNED}},
        }
    )


def _operation(route: Route) -> Node:
    success: Node = {"description": route.status.phrase}
    if route.answer:
        success["content"] = _content(route.answer.__name__, "application/json")
    failure = {
        "description": "What is wrong, and what to do",
        "content": _content("ProblemDetails", problems.MEDIA_TYPE),
    }
    responses = {str(route.status.value): success, "4XX": failure, "5XX": failure}
    if route.call is get_result:
        responses["303"] = {"description": "Too large to send here", "content": _content("Link", "application/json")}
    operation: Node = {
        "operationId": route.call.__name__,
        "summary": route.call.__doc__,
        "parameters": _parameters(route),
        "responses": responses,
    }
    if route.body:
        content = _content(route.body, "application/json", "application/yaml")
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _parameters(route: Route) -> list[Node]:
    found: list[Node] = [
        {"name": name, "in": "path", "required": True, "schema": _SUBJECTS[route.path.split("/")[1]]}
        for name in re.findall("{(.*)}", route.path)
    ]
    for name, field in route.query.model_json_schema()["properties"].items():
        # A query string has no null.
        schema = field["anyOf"][0] if "anyOf" in field else field
        found.append({"name": name, "in": "query", "description": field["description"], "schema": schema})
    if route.call is submit_study:
        schema = {"type": "string", "pattern": f"^{idempotency.KEY_PATTERN}$"}
        description = "A repeat with the same key and study returns the first study, and starts none."
        found.append({"name": idempotency.HEADER, "in": "header", "description": description, "schema": schema})
    return found


def _content(schema: str, *media_types: str) -> Node:
    return {media_type: {"schema": {"$ref": _SCHEMAS + schema}} for media_type in media_types}


def _answers() -> Node:
    models: list[type[BaseModel]] = [*(route.answer for route in ROUTES if route.answer), ProblemDetails]
    _, schema = models_json_schema([(model, "serialization") for model in models], ref_template=_SCHEMAS + "{model}")
    return dict(schema["$defs"])


def _bodies() -> Node:
    """Returns the schemas of request bodies. The study's get a prefix, since responses use the same names."""
    from flipbench.core.planning.schema import study_schema

    study = json.loads(json.dumps(study_schema()).replace('"#/$defs/', f'"{_SCHEMAS}Study.'))
    parts = {f"Study.{name}": part for name, part in study.pop("$defs", {}).items()}
    schedule = ScheduleBody.model_json_schema()
    schedule.pop("$defs", None)
    schedule["properties"]["study"] = {"$ref": _SCHEMAS + "Study"}
    return parts | {"Study": {k: v for k, v in study.items() if k not in ("$schema", "$id")}, "ScheduleBody": schedule}
