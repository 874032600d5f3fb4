"""Predicted ratings, and their explanations."""

from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response

from priorly.service.api.paging import position, split_page
from priorly.service.api.routing import Call, PathId, cached, keyed_router, needs
from priorly.service.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.schemas.predictions import (
    Explanation,
    ExplanationQuery,
    PairBatch,
    PredictionPage,
    PredictionQuery,
    Predictions,
)

router = keyed_router("predictions")


@router.get("/users/{user}/predictions", response_model=PredictionPage, openapi_extra=needs(Role.READ))
@cached
async def get_predictions(call: Call, user: PathId, query: Annotated[PredictionQuery, Query()]) -> Response:
    """A user's predicted ratings with their variance, for the named items or for all."""

    def make(recommender: Recommender) -> dict[str, Any]:
        items, next_cursor = query.item_id, None
        if query.all:
            catalogue, after = recommender.view.catalogue, position(query.cursor) + 1
            following = after + np.flatnonzero((catalogue.present & ~catalogue.hidden)[after:])[: query.limit + 1]
            ids, next_cursor = split_page(following.tolist(), query.limit, int)
            items = [catalogue.names[id_] for id_ in ids]
        predictions = recommender.predict(recommender.person(user), items, query.at, distribution=query.distribution)
        return {"predictions": predictions, "next_cursor": next_cursor}

    return await call.answer(make, entries=len(query.item_id) or query.limit)


@router.post("/predictions", response_model=Predictions, openapi_extra=needs(Role.READ))
async def post_predictions(call: Call, body: PairBatch) -> Response:
    """Predictions for many pairs of user and item, in their order."""
    users: dict[str, int] = {}
    who = np.array([users.setdefault(pair.user_id, len(users)) for pair in body.pairs], np.int64)

    def make(recommender: Recommender) -> dict[str, Any]:
        items, at = [pair.item_id for pair in body.pairs], np.array([pair.at for pair in body.pairs], np.float64)
        people = recommender.people(list(users))
        return {"predictions": recommender.predict_pairs(people, who, items, at, distribution=body.distribution)}

    return await call.answer(make, users=list(users), entries=len(who))


@router.get("/users/{user}/explanations/{item}", response_model=Explanation, openapi_extra=needs(Role.WRITE))
async def get_explanation(
    call: Call, user: PathId, item: PathId, query: Annotated[ExplanationQuery, Query()]
) -> Response:
    """The user's own ratings that moved a prediction, adding up exactly."""
    return await call.answer(
        lambda recommender: recommender.explain(recommender.person(user), item, query.n, query.at), entries=query.n
    )
