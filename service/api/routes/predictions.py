"""Predicted ratings, and their explanations."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response

from priorly.service.api.dependencies import AnsweringDep, PathUser, needs
from priorly.service.api.parameters import PathId, json_body, query_model
from priorly.service.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.schemas.predictions import (
    Explanation,
    ExplanationQuery,
    PairBatch,
    PredictionPage,
    PredictionQuery,
    Predictions,
)

router = APIRouter(prefix="/v1", tags=["predictions"])


@router.get("/users/{user}/predictions", response_model=PredictionPage, dependencies=[needs(Role.READ)])
async def get_predictions(
    user: PathUser, query: Annotated[PredictionQuery, query_model(PredictionQuery)], answering: AnsweringDep
) -> Response:
    """A user's predicted ratings with their variance, for the named items or for all."""

    def answer(recommender: Recommender) -> dict[str, Any]:
        items, next_cursor = query.item_id, None
        if query.all:
            catalogue, after = recommender.view.catalogue, position(query.cursor) + 1
            following = after + np.flatnonzero((catalogue.present & ~catalogue.hidden)[after:])[: query.limit + 1]
            ids, next_cursor = split_page(following.tolist(), query.limit, int)
            items = [catalogue.names[id_] for id_ in ids]
        predictions = recommender.predict(recommender.person(user), items, query.at, distribution=query.distribution)
        return {"predictions": predictions, "next_cursor": next_cursor}

    return await answering.run(answer, query, [user])


@router.post("/predictions", response_model=Predictions, dependencies=[needs(Role.READ)])
async def post_predictions(body: Annotated[PairBatch, json_body(PairBatch)], answering: AnsweringDep) -> Response:
    """Predictions for many pairs of user and item, in their order."""
    users: dict[str, int] = {}
    who = np.array([users.setdefault(pair.user_id, len(users)) for pair in body.pairs], np.int64)

    def answer(recommender: Recommender) -> dict[str, Any]:
        items, at = [pair.item_id for pair in body.pairs], np.array([pair.at for pair in body.pairs], np.float64)
        people = recommender.people(list(users))
        return {"predictions": recommender.predict_pairs(people, who, items, at, distribution=body.distribution)}

    return await answering.run(answer, body, list(users))


@router.get("/users/{user}/explanations/{item}", response_model=Explanation, dependencies=[needs(Role.WRITE)])
async def get_explanation(
    user: PathUser, item: PathId, query: Annotated[ExplanationQuery, Query()], answering: AnsweringDep
) -> Response:
    """The user's own ratings that moved a prediction, adding up exactly."""
    return await answering.run(
        lambda recommender: recommender.explain(recommender.person(user), item, query.n, query.at), query, [user]
    )
