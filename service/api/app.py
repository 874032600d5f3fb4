"""The app factory."""

import gc
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import APIRouter, FastAPI
from fastapi.middleware import Middleware
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from priorly.service import dashboard, logs
from priorly.service.api import middleware, openapi, problems
from priorly.service.api.connections import GuardedProtocol, raise_open_file_limit
from priorly.service.api.dependencies import role_of
from priorly.service.api.routes import (
    files,
    interactions,
    items,
    keys,
    lists,
    predictions,
    ratings,
    scenarios,
    service,
    tokens,
    trainings,
    users,
)
from priorly.service.api.runtime import Runtime
from priorly.service.settings import Settings, load_settings
from priorly.service.store.database import Database

_DESCRIPTION = """
Store ratings, and get predicted ratings with their variance, recommendations, and explanations.
A rating counts on the very next read.

Send a key as `Authorization: Bearer KEY` (the **Authorize** button does it here).
Each route names the role that it needs.
Errors are RFC 9457 problem documents.
"""

_RESOURCES = (
    lists,
    predictions,
    ratings,
    interactions,
    users,
    items,
    files,
    trainings,
    keys,
    tokens,
    scenarios,
    service,
)


def _routes_of(*routers: APIRouter) -> list[APIRoute]:
    return [route for router in routers for route in router.routes if isinstance(route, APIRoute)]


def _middleware(settings: Settings) -> list[Middleware]:
    """In the order in which a request passes through them."""
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
        expose_headers=["Retry-After", "X-Request-Id"],
    )
    return [
        *([cors] if settings.cors_origins else []),
        Middleware(middleware.RawPathMiddleware),
        *([Middleware(middleware.PrefixMiddleware, prefix=settings.path_prefix)] if settings.path_prefix else []),
        Middleware(middleware.HeadersMiddleware),
        Middleware(middleware.OutcomeMiddleware),
        Middleware(middleware.InFlightLimitMiddleware, limit=settings.max_in_flight),
    ]


def create_app() -> FastAPI:
    """For a process of its own, on a database that has been migrated."""
    settings = load_settings()
    logs.configure(settings.log_level)
    GuardedProtocol.client_timeout = settings.client_timeout
    raise_open_file_limit()
    # Requests are many and small, so BLAS threads would only compete for the cores.
    threadpool_limits(1)
    # A large request on another thread must release the GIL often, or small ones would wait for it.
    sys.setswitchinterval(0.001)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.runtime = Runtime(settings, Database(settings))
        # Without this, each full garbage collection walks all imported modules, and a large batch causes several.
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
        middleware=_middleware(settings),
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's own telemetry would send users' ids in paths to wherever the environment points it.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    routers = [resource.router for resource in _RESOURCES]
    for route in _routes_of(*routers):
        if role_of(route) is None:
            raise TypeError(f"The route {route.name} names no role: give it `dependencies=[needs(...)]`.")
    routers.append(service.probes)
    app.state.routes = _routes_of(*routers)
    # They go first, and not through `include_router`, whose matching would be a twentieth of a small request's work.
    app.router.routes[:0] = app.state.routes
    dashboard.mount(app)
    app.openapi = cache(lambda: openapi.describe(app, app.state.routes))  # type: ignore[method-assign]
    return app
