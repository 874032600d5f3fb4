"""Trainings, and the models that they made."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection

from priorly.service.api.dependencies import TransactionsDep, needs
from priorly.service.api.parameters import PathNumber, json_body
from priorly.service.schemas.admin import Models, Rollback, StoredModel, Training, TrainingPage, TrainingRequest
from priorly.service.schemas.base import Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.store import models, trainings

router = APIRouter(prefix="/v1/admin", tags=["training"])


@router.post("/trainings", status_code=202, dependencies=[needs(Role.ADMIN)])
async def request_training(
    response: Response,
    body: Annotated[TrainingRequest | None, json_body(TrainingRequest, optional=True)],
    transactions: TransactionsDep,
) -> Training:
    """Ask the worker to train. Requests that arrive before it starts become one training."""
    quick = bool(body and body.quick)
    training = await transactions.write(lambda connection: trainings.request(connection, "an admin asked", quick=quick))
    response.headers["Location"] = f"/v1/admin/trainings/{training.id}"
    return Training.model_validate(training)


@router.get("/trainings", dependencies=[needs(Role.ADMIN)])
async def list_trainings(query: Annotated[Paged, Query()], transactions: TransactionsDep) -> TrainingPage:
    """The history, newest first."""
    rows = await transactions.read(trainings.latest, query.limit + 1, before=position(query.cursor))
    page, next_cursor = split_page(rows, query.limit, lambda training: training.id)
    return TrainingPage(trainings=[Training.model_validate(training) for training in page], next_cursor=next_cursor)


@router.get("/trainings/{id}", dependencies=[needs(Role.ADMIN)])
async def get_training(id: PathNumber, transactions: TransactionsDep) -> Training:
    """A training's status and progress and, if it failed, why."""
    return Training.model_validate(await transactions.read(trainings.get, id))


@router.post("/trainings/{id}/cancel", dependencies=[needs(Role.ADMIN)])
async def cancel_training(id: PathNumber, transactions: TransactionsDep) -> Training:
    """Stop a training that waits or runs. It publishes nothing."""
    return Training.model_validate(await transactions.write(lambda connection: trainings.cancel(connection, id)))


@router.get("/models", dependencies=[needs(Role.ADMIN)])
async def list_models(transactions: TransactionsDep) -> Models:
    """The kept models, newest first, each with its held-out figures."""
    return Models(models=[StoredModel.model_validate(model) for model in await transactions.read(models.every)])


@router.post("/rollback", dependencies=[needs(Role.ADMIN)])
async def roll_back(
    body: Annotated[Rollback | None, json_body(Rollback, optional=True)], transactions: TransactionsDep
) -> StoredModel:
    """Make a kept model live, until the next training. One is queued if that model learnt from data erased since."""

    def change(connection: Connection) -> models.ModelRow:
        return models.roll_back(connection, body.version if body else None)

    return StoredModel.model_validate(await transactions.write(change))
