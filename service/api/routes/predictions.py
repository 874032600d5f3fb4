"""Predicted ratings, and their explanations."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from priorly.service.api.dependencies import AboutUser, AnsweringDep, PathUser, about_user, needs
from priorly.service.api.parameters import PathId, json_body
from priorly.service.schemas.enums import Role
from priorly.service.schemas.predictions import (
    Explanation,
    ExplanationQuery,
    PairBatch,
    PredictionPage,
    PredictionQuery,
    Predictions,
)

router = APIRouter(prefix="/v1", tags=["predictions"])


@router.get("/users/{user}/predictions", response_model=PredictionPage)
async def get_predictions(asked: Annotated[AboutUser[PredictionQuery], about_user(PredictionQuery)]) -> Response:
    """A user's predicted ratings with their variance, for the named items or for all."""
    user, query, answering = asked
    return await answering.run(lambda responder: responder.predict(user, query, answering.caller.role), query, [user])


@router.post("/predictions", response_model=Predictions, dependencies=[needs(Role.READ, or_token=True)])
async def post_predictions(body: Annotated[PairBatch, json_body(PairBatch)], answering: AnsweringDep) -> Response:
    """Predictions for many pairs of user and item, in their order."""
    users = list(dict.fromkeys(pair.user_id for pair in body.pairs))
    answering.caller.require_for(users, Role.READ)
    return await answering.run(lambda responder: responder.predict_pairs(body, answering.caller.role), body, users)


@router.get("/users/{user}/explanations/{item}", response_model=Explanation, dependencies=[needs(Role.WRITE)])
async def get_explanation(
    user: PathUser, item: PathId, query: Annotated[ExplanationQuery, Query()], answering: AnsweringDep
) -> Response:
    """The user's own ratings that moved a prediction, adding up exactly, and the reasons to list the item."""
    return await answering.run(lambda responder: responder.explain(user, item, query), query, [user])
