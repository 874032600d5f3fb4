"""The OpenAPI document: FastAPI's, with the inputs, keys and errors as the service really has them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from priorly.service.api import problems
from priorly.service.api.dependencies import role_of, takes_token
from priorly.service.api.parameters import Parser
from priorly.service.schemas.base import Problem
from priorly.service.schemas.enums import Role

_PROBLEM = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
_REFUSALS = {
    401: "No known key.",
    403: "The key may not do this.",
    404: "There is no such thing, or an id in the path is empty.",
    408: "The body stalled.",
    409: "It conflicts with what is stored.",
    410: "The cursor has expired.",
    413: "The body is too large.",
    422: "Bad input, or too much work; nothing was stored.",
    429: "Past the key's rate. Try again after `Retry-After` seconds.",
}
_FURTHER_REFUSALS = {
    "get_recommendations": [410],
    "post_recommendations": [410],
    "post_ratings": [404],
    "post_interactions": [404],
    "put_scale": [409],
    "import_ratings": [409],
    "cancel_training": [409],
    "roll_back": [404, 409],
}
"""By route, those that do not follow from its inputs."""


def _refusals(operation: dict[str, Any], route: APIRoute) -> list[int]:
    statuses = [401, 403, 429, *_FURTHER_REFUSALS.get(route.name, ())]
    if route.param_convertors:
        statuses.append(404)
    if "requestBody" in operation:
        statuses += [408, 413]
    if "requestBody" in operation or operation.get("parameters"):
        statuses.append(422)
    return sorted(statuses)


def _describe_defaults(schemas: dict[str, Any]) -> None:
    """Generators of TypeScript make a property required if it has a `default`, so that is given in words."""
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            if (default := field.pop("default", None)) not in (None, []):
                field["description"] = f"{field.get('description', '')} Default: `{json.dumps(default)}`.".lstrip()


def _parsers(dependant: Dependant) -> Iterator[Parser]:
    for dependency in dependant.dependencies:
        if isinstance(dependency.call, Parser):
            yield dependency.call
        yield from _parsers(dependency)


def _with_declared_inputs(routes: Sequence[APIRoute]) -> APIRouter:
    """A router that is never served, in which each route also declares to FastAPI what its parsers read."""
    router = APIRouter()
    for route in routes:
        declarations = [Depends(parser.declaration) for parser in _parsers(route.dependant)]
        router.include_router(APIRouter(routes=[route]), dependencies=declarations)
    return router


def _complete(operation: dict[str, Any], route: APIRoute, role: Role | None) -> None:
    operation["operationId"] = route.name
    # Generated clients take their arguments in this order, so it follows the path, whichever dependency declares each.
    place = {name: index for index, name in enumerate(route.param_convertors)}
    operation.get("parameters", []).sort(key=lambda parameter: place.get(parameter["name"], len(place)))
    responses = operation["responses"]
    responses.pop("422", None)
    responses["503"] = {"description": "Try again after `Retry-After` seconds.", "content": _PROBLEM}
    # The HTTP server itself refuses what it cannot parse, before the app sees it.
    responses["400"] = {
        "description": "A body that is not JSON or, in plain text, bad HTTP or a URL of over 65,535 bytes.",
        "content": _PROBLEM | {"text/plain": {"schema": {"type": "string"}}},
    }
    if role:
        for status in _refusals(operation, route):
            responses[str(status)] = {"description": _REFUSALS[status], "content": _PROBLEM}
        operation["description"] += f"\n\nRole: **{role}**{', or a browser token' * takes_token(route)}."
        operation |= {"x-role": role.value, "x-token": takes_token(route), "security": [{"key": []}]}


def describe(app: FastAPI, routes: Sequence[APIRoute]) -> dict[str, Any]:
    declared = _with_declared_inputs(routes).routes
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=declared)
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    _describe_defaults(components["schemas"])
    for route in routes:
        for method in route.methods or ():
            _complete(document["paths"][route.path_format][method.lower()], route, role_of(route))
    return document
