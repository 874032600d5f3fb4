"""Trainings, and the models that they made."""

from typing import Annotated

from fastapi import Query, Response
from sqlalchemy import Connection

from priorly.service.api.paging import position, split_page
from priorly.service.api.routing import Call, PathNumber, keyed_router, needs
from priorly.service.schemas.admin import Models, Rollback, StoredModel, Training, TrainingPage, TrainingRequest
from priorly.service.schemas.base import Paged
from priorly.service.schemas.enums import Role
from priorly.service.store import models, trainings

router = keyed_router("training", "/v1/admin")


@router.post("/trainings", status_code=202, openapi_extra=needs(Role.ADMIN))
async def request_training(call: Call, response: Response, body: TrainingRequest | None = None) -> Training:
    """Ask the worker to train. Requests that arrive before it starts become one training."""
    quick = bool(body and body.quick)
    training = await call.runtime.write(lambda connection: trainings.request(connection, "an admin asked", quick=quick))
    response.headers["Location"] = f"/v1/admin/trainings/{training.id}"
    return Training.model_validate(training)


@router.get("/trainings", openapi_extra=needs(Role.ADMIN))
async def list_trainings(call: Call, query: Annotated[Paged, Query()]) -> TrainingPage:
    """The history, newest first."""
    rows = await call.runtime.read(trainings.latest, query.limit + 1, before=position(query.cursor))
    page, next_cursor = split_page(rows, query.limit, lambda training: training.id)
    return TrainingPage(trainings=[Training.model_validate(training) for training in page], next_cursor=next_cursor)


@router.get("/trainings/{id}", openapi_extra=needs(Role.ADMIN))
async def get_training(call: Call, id: PathNumber) -> Training:
    """A training's status and progress and, if it failed, why."""
    return Training.model_validate(await call.runtime.read(trainings.get, id))


@router.post("/trainings/{id}/cancel", openapi_extra=needs(Role.ADMIN))
async def cancel_training(call: Call, id: PathNumber) -> Training:
    """Stop a training that waits or runs. It publishes nothing."""
    return Training.model_validate(await call.runtime.write(lambda connection: trainings.cancel(connection, id)))


@router.get("/models", openapi_extra=needs(Role.ADMIN))
async def list_models(call: Call) -> Models:
    """The kept models, newest first, each with its held-out figures."""
    return Models(models=[StoredModel.model_validate(model) for model in await call.runtime.read(models.every)])


@router.post("/rollback", openapi_extra=needs(Role.ADMIN))
async def roll_back(call: Call, body: Rollback | None = None) -> StoredModel:
    """Make a kept model live, until the next training. One is queued if that model learnt from data erased since."""

    def change(connection: Connection) -> models.ModelRow:
        return models.roll_back(connection, body.version if body else None)

    return StoredModel.model_validate(await call.runtime.write(change))
