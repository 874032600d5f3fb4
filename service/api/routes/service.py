"""The service itself: its scale, status, metrics and health."""

from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from priorly.model import data
from priorly.service.api.metrics import exposition
from priorly.service.api.routing import Call, keyed_router, needs
from priorly.service.api.runtime import Runtime
from priorly.service.api.status import read_status
from priorly.service.errors import Unavailable
from priorly.service.schemas.admin import About, Health, Scale, ServiceStatus
from priorly.service.schemas.enums import Role
from priorly.service.store import state

VERSION = version("priorly")

router = keyed_router("service", prefix="")
probes = APIRouter(tags=["service"])


@router.get("/v1/about", openapi_extra=needs(Role.PUBLIC))
async def get_about(call: Call) -> About:
    """The scale, the live model's version, and this key's role."""
    view = await call.runtime.views.at_least(call.stamp)
    levels = view.model.ratings.calibration.levels
    return About(
        version=VERSION,
        role=call.role,
        scale=Scale(**vars(view.catalogue.scale)),
        levels=None if levels.continuous or view.version is None else levels.offered.tolist(),
        model_version=view.version,
    )


@router.put("/v1/admin/scale", openapi_extra=needs(Role.ADMIN))
async def put_scale(call: Call, body: Scale) -> Scale:
    """Set the lowest and highest rating. A scale that would strand stored ratings is refused."""
    scale = data.Scale(body.low, body.high)
    await call.runtime.write(lambda connection: state.set_scale(connection, scale), alone=True)
    return body


@router.get("/v1/admin/status", openapi_extra=needs(Role.ADMIN))
async def get_status(call: Call) -> ServiceStatus:
    """How things stand: counts, the live model, the latest training, and the live error."""
    return await call.runtime.read(read_status)


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=needs(Role.METRICS))
async def get_metrics(call: Call) -> Response:
    """Metrics in Prometheus's text format."""
    body = await call.runtime.read(lambda connection: exposition(read_status(connection)))
    return Response(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@probes.get("/healthz")
async def get_health() -> Health:
    """The process is alive."""
    return Health(status="ok")


@probes.get("/readyz")
async def get_readiness(request: Request) -> Health:
    """The database answers, and the live model, if there is one, is loaded."""
    runtime: Runtime = request.app.state.runtime
    stamp, _ = await runtime.stamps.read()
    # While an older model still answers, a replica stays ready: they would otherwise all drop out at each training.
    if (await runtime.views.at_least(stamp)).live is None and stamp.model is not None:
        raise Unavailable("The model is not loaded yet.")
    return Health(status="ok")
