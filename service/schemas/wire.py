"""The model's answers as the service builds them: typed dictionaries, each with the fields of the schema of its name.

Making a schema's object for each entry would take longer than finding a returning user's list.
"""

from typing import NotRequired, TypedDict

import orjson
import pydantic_core

from priorly.model.data import Basis, FeatureValue
from priorly.model.data.ids import Id


def to_json(answer: object) -> bytes:
    """orjson is several times as fast. Pydantic takes what it refuses: a schema's object, or a number past 64 bits."""
    try:
        return orjson.dumps(answer)
    except TypeError:
        return pydantic_core.to_json(answer)


class LevelJson(TypedDict):
    rating: float
    probability: float


class PredictionJson(TypedDict):
    user_id: Id | None
    item_id: Id
    rating: float
    variance: float
    noise_variance: float
    low: float
    high: float
    p_like: float
    distribution: NotRequired[list[LevelJson]]
    user_ratings: int
    item_ratings: int
    basis: Basis


class PredictionsJson(TypedDict):
    model_version: int | None
    predictions: list[PredictionJson]


class PredictionPageJson(PredictionsJson):
    next_cursor: str | None


class RecommendationJson(PredictionJson):
    title: str | None
    score: float
    p_pick: float
    features: NotRequired[dict[str, FeatureValue]]


class RecommendationListJson(TypedDict):
    list_id: str
    variant: str | None
    recommendations: list[RecommendationJson]
    notes: list[str]


class RecommendationPageJson(RecommendationListJson):
    model_version: int | None
    next_cursor: str | None


class RowsJson(TypedDict):
    model_version: int | None
    rows: list[RecommendationListJson]


class UserListJson(RecommendationListJson):
    user_id: str


class ManyListsJson(TypedDict):
    model_version: int | None
    lists: list[UserListJson]


class QuestionsJson(TypedDict):
    model_version: int | None
    questions: list[RecommendationJson]


class ItemAudienceJson(TypedDict):
    model_version: int | None
    users: list[RecommendationJson]
