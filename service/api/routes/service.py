"""The service itself: its scale, status, metrics and health."""

from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from priorly.model import data
from priorly.service.api.dependencies import CallerDep, RuntimeDep, TransactionsDep, ViewDep, needs
from priorly.service.api.metrics import exposition
from priorly.service.api.parameters import json_body
from priorly.service.api.status import read_status
from priorly.service.errors import Unavailable
from priorly.service.schemas.admin import About, Health, Scale, ServiceStatus
from priorly.service.schemas.enums import Role
from priorly.service.serving.refresh import NOT_LOADED
from priorly.service.store import state

VERSION = version("priorly")

router = APIRouter(tags=["service"])
probes = APIRouter(tags=["service"])
"""The only routes that need no key."""


@router.get("/v1/about", dependencies=[needs(Role.PUBLIC)])
async def get_about(caller: CallerDep, view: ViewDep) -> About:
    """The scale, the live model's version, and this key's role."""
    levels = view.model.ratings.calibration.levels
    return About(
        version=VERSION,
        role=caller.role,
        scale=Scale(**vars(view.catalogue.scale)),
        levels=None if levels.continuous or not view.model.ratings.is_trained else levels.offered.tolist(),
        model_version=view.version,
    )


@router.put("/v1/admin/scale", dependencies=[needs(Role.ADMIN)])
async def put_scale(body: Annotated[Scale, json_body(Scale)], transactions: TransactionsDep) -> Scale:
    """Set the lowest and highest rating. A scale that would strand stored ratings is refused."""
    scale = data.Scale(body.low, body.high)
    await transactions.write(lambda connection: state.set_scale(connection, scale), alone=True)
    return body


@router.get("/v1/admin/status", dependencies=[needs(Role.ADMIN)])
async def get_status(runtime: RuntimeDep) -> ServiceStatus:
    """How things stand: counts, the live model, the latest training, and the live error."""
    return await runtime.transactions.read(read_status, runtime.database.write_fault)


@router.get("/metrics", response_class=PlainTextResponse, dependencies=[needs(Role.METRICS)])
async def get_metrics(transactions: TransactionsDep) -> Response:
    """Metrics in Prometheus's text format."""
    body = await transactions.read(lambda connection: exposition(read_status(connection)))
    return Response(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@probes.get("/healthz")
async def get_health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@probes.get("/readyz")
async def get_readiness(runtime: RuntimeDep) -> Health:
    """The database answers, and the live model, if there is one, is loaded.

    While nothing can be stored, reads are still served: `status` is then `read-only`, and `detail` says why.
    """
    revisions = (await runtime.revisions.read()).shared
    # A replica stays ready while an older model still answers, or all replicas would drop out after each training.
    if (await runtime.views.at_least(revisions)).live is None and revisions.model is not None:
        raise Unavailable(NOT_LOADED)
    if fault := runtime.database.write_fault:
        return Health(status="read-only", detail=fault)
    return Health(status="ok")
