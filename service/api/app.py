"""The app factory."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from priorly.service import dashboard, logs
from priorly.service.api import problems
from priorly.service.api.gate import Gate
from priorly.service.api.routes import (
    files,
    interactions,
    items,
    keys,
    lists,
    predictions,
    ratings,
    service,
    trainings,
    users,
)
from priorly.service.api.runtime import Runtime
from priorly.service.schemas.base import Problem
from priorly.service.settings import load_settings
from priorly.service.store.database import Database

_DESCRIPTION = """
Store ratings, and get predicted ratings with their variance, recommendations, and explanations.
A rating counts on the very next read.

Send a key as `Authorization: Bearer KEY` (the **Authorize** button does it here).
Each route names the role that it needs.
Errors are RFC 9457 problem documents.
"""

_ROUTERS = (lists, predictions, ratings, interactions, users, items, files, trainings, keys, service)


def _describe(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document, with the keys and errors as the service really has them."""
    document = FastAPI.openapi(app)
    components = document["components"]
    if "securitySchemes" in components:
        return document
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        operation["responses"].pop("422", None)
        operation["responses"]["503"] = {"description": "Try again after `Retry-After` seconds.", "content": content}
        # The HTTP server itself refuses what it cannot parse, before the app sees it.
        operation["responses"]["400"] = {
            "description": "A body that is not JSON or, in plain text, bad HTTP or a URL of over 65,535 bytes.",
            "content": content | {"text/plain": {"schema": {"type": "string"}}},
        }
        if role := operation.get("x-role"):
            operation["responses"]["4XX"] = {"description": "Refused; nothing was stored.", "content": content}
            operation["description"] += f"\n\nRole: **{role}**."
    return document


def create_app() -> FastAPI:
    """For a process of its own, on a database that has been migrated."""
    settings = load_settings()
    logs.configure(settings.log_level)
    # Requests are many and small: BLAS threads would only fight over the cores, and a large request on another thread
    # should hand the interpreter back often.
    threadpool_limits(1)
    sys.setswitchinterval(0.001)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.runtime = Runtime(settings, Database(settings))
        # Each full collection would otherwise walk all that was imported, and a large batch would set off several.
        gc.freeze()
        gc.set_threshold(50_000)
        async with app.state.runtime.running():
            yield

    app = FastAPIOffline(
        title="Priorly",
        version=service.VERSION,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=problems.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},
    )
    for module in _ROUTERS:
        app.include_router(module.router)
    app.include_router(service.probes)
    dashboard.mount(app)
    app.openapi = lambda: _describe(app)  # type: ignore[method-assign]

    app.add_middleware(Gate, max_in_flight=settings.max_in_flight)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    return app
