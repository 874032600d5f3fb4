"""Every error becomes an RFC 9457 problem document, here."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from priorly.service import limits
from priorly.service.errors import Fault, Invalid, PriorlyError, RateLimited, disk_full
from priorly.service.schemas.base import Problem, ProblemPart

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}

log = logging.getLogger(__name__)


def _problem(
    status: int, type_: str, detail: str, faults: Sequence[Fault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    problem = Problem(
        type=f"urn:priorly:{type_}",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        errors=[ProblemPart.model_validate(fault) for fault in faults],
    )
    return Response(problem.model_dump_json(exclude_defaults=True), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def _from_validation(errors: Sequence[Any]) -> Invalid:
    faults, places = [], []
    for error in errors[: limits.FAULTS_SHOWN]:
        source, *path = (part[:60] if isinstance(part, str) else part for part in error["loc"] if part != "[key]")
        detail = (
            "there is no such field"
            if error["type"] == "extra_forbidden"
            else error["msg"].removeprefix("Value error, ")
        )
        index = next((part for part in path if isinstance(part, int)), None)
        within = path if index is None else path[path.index(index) + 1 :] or path[:1]
        faults.append(Fault(detail, index, ".".join(map(str, within)) or None))
        places.append(
            "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".") or source
        )
    more = f" (and {len(errors) - 1:,} more)" if len(errors) > 1 else ""
    return Invalid(f"{places[0]}: {faults[0].detail}{more}", faults)


def answer_error(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = _from_validation(error.errors())
    if full := disk_full(error):
        full.__cause__, error = error, full
    if isinstance(error, PriorlyError):
        if error.status == 503 and error.__cause__:
            log.warning("%s %s", error, error.__cause__)
        headers = {"Retry-After": str(error.retry_after)} if isinstance(error, RateLimited) else None
        return _problem(error.status, error.type, str(error), error.faults, headers)
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        detail = (
            "There is no such route: see /docs. In a path, a '/' within an id is written %2F."
            if status == 404
            else error.detail
        )
        return _problem(status, status.phrase.lower().replace(" ", "-"), detail, headers=error.headers)
    log.error("unexpected error", exc_info=error)
    return _problem(
        500, "internal-error", "Something went wrong in Priorly. Its log has the cause, under X-Request-Id."
    )


async def handle(request: Request, error: Exception) -> Response:
    response = answer_error(error)
    if response.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        # Starlette names only the methods of the first route that has this path.
        path = request.scope["path"].removeprefix(request.scope["root_path"])
        routes = (route for route in request.app.state.routes if route.path_regex.match(path))
        if methods := sorted({method for route in routes for method in route.methods}):
            response.headers["Allow"] = ", ".join(methods)
    return response


HANDLERS: dict[Any, Any] = dict.fromkeys((PriorlyError, RequestValidationError, HTTPException), handle)
