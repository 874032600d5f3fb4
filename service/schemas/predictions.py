"""Predictions and their explanations."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from priorly.model.data import Basis
from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, Count, Id, ModelVersion, Paged, Time

At = Annotated[Time | None, Field(description="The time to predict for; the present, unless given.", examples=[None])]
WithDistribution = Annotated[bool, Field(description="Also give the probability of each level of the scale.")]


class Pair(Asked):
    user_id: Id = Field(examples=["user-7"])
    item_id: Id = Field(examples=["film-12"])
    at: At = None


class PairBatch(Asked):
    pairs: Annotated[list[Pair], Field(max_length=limits.BATCH)]
    distribution: WithDistribution = False


class PredictionQuery(Paged):
    item_id: Annotated[list[Id], Field(max_length=limits.BATCH, description="Repeat it for each item.")] = []
    all: bool = Field(default=False, description="Every visible item, a page at a time.")
    at: At = None
    distribution: WithDistribution = False

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.item_id) == self.all:
            raise ValueError("give either item_id, once for each item, or all=true")
        return self


class Level(Answer):
    rating: float
    probability: float


class Prediction(Answer):
    user_id: str | None = Field(description="Null for a visitor.", examples=["user-7"])
    item_id: str = Field(examples=["film-12"])
    rating: float = Field(description="The expected rating.", examples=[4.21])
    variance: float = Field(description="The expected squared error of `rating`.", examples=[0.52])
    noise_variance: float = Field(description="The part that no further ratings would remove.", examples=[0.41])
    low: float = Field(description="The lower end of the central 90% interval.", examples=[3])
    high: float = Field(description="The upper end.", examples=[5])
    p_like: float = Field(description="The chance of a rating in the top quarter of the scale.", examples=[0.85])
    distribution: list[Level] | None = Field(
        default=None,
        exclude_if=lambda levels: levels is None,
        description="On request, unless the scale is continuous.",
    )
    user_ratings: int = Field(description="How many ratings of this user the answer rests on.", examples=[38])
    item_ratings: int = Field(description="How many ratings of this item it rests on.", examples=[412])
    basis: Basis = Field(examples=[Basis.PERSONAL])


class Predictions(Answer):
    model_version: ModelVersion
    predictions: list[Prediction]


class PredictionPage(Predictions):
    next_cursor: str | None


class ExplanationQuery(Asked):
    n: Count = Field(
        default=10, description="How many ratings, and reasons, to name. Other ratings are summed in `other`."
    )
    at: At = None


class Reason(Answer):
    item_id: str
    title: str | None
    rating: float
    effect: float


class ListReason(Answer):
    item_id: str
    title: str | None
    kind: Literal["rated", "consumed", "wanted", "viewed"]
    rating: float | None = Field(description="What the user gave it; null unless `kind` is `rated`.")


class Explanation(Answer):
    """`rating` is `baseline`, plus the `effect` of each of `because`, plus `other`."""

    model_version: ModelVersion
    user_id: str
    item_id: str
    basis: Basis
    rating: float
    baseline: float
    because: list[Reason]
    other: float
    reasons: list[ListReason] = Field(description="What did most for the item's place in a list, strongest first.")
