"""Recommendations, similar items and questions."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from priorly.model.data import Seen, Strategy
from priorly.model.data.features import Value
from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, Count, Cursor, Duration, Id, ModelVersion, Time
from priorly.service.schemas.items import FeatureName, Where
from priorly.service.schemas.predictions import At, Prediction
from priorly.service.schemas.ratings import InteractionName, ItemRating
from priorly.service.schemas.rules import Boosts, Caps, Pins
from priorly.service.schemas.users import UserFeatures

Ids = Annotated[list[Id], Field(max_length=limits.BATCH)]
VisitorRatings = Annotated[list[ItemRating], Field(max_length=limits.VISITOR_RATINGS)]


class VisitorInteraction(Asked):
    item_id: Id = Field(examples=["film-12"])
    kind: InteractionName
    at: Time | None = Field(default=None, description="Just now, in the order given, unless given.")


VisitorInteractions = Annotated[
    list[VisitorInteraction],
    Field(max_length=limits.VISITOR_INTERACTIONS, description="A session or a cart. Nothing is stored."),
]


class Narrowing(Asked):
    where: Where = Field(default_factory=list)
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")


class ListChoices(Narrowing):
    """What a request or a scenario can say about a list."""

    strategy: Strategy = Strategy.BEST
    seen: Seen = Field(default=Seen.EXCLUDE, description="What to do with items that were rated or consumed.")
    candidates: Ids | None = Field(default=None, description="Choose from these items alone.")
    diversity: float = Field(default=0, ge=0, le=1, description="How far to spread the list out.")
    max_variance: float | None = Field(
        default=None, gt=0, allow_inf_nan=False, description="Leave out less sure items."
    )
    seed: int | None = Field(default=None, ge=0, lt=2**63, description="Makes `explore` repeatable.")
    boost: Boosts = Field(default_factory=list)
    pin: Pins = Field(default_factory=list)
    cap: Caps = Field(default_factory=list)
    min_ratings: int = Field(default=0, ge=0, lt=2**31, description="Leave out items whose `item_ratings` is lower.")
    features: list[FeatureName] = Field(
        default_factory=list,
        max_length=limits.FEATURES_PER_ITEM,
        description="Features to return with each entry.",
        examples=[["year"]],
    )
    not_shown_for: Duration | None = Field(
        default=None, description="Leave out what the scenario showed this user within this time.", examples=[None]
    )


class ListOptions(ListChoices):
    """What makes a list the same list from page to page."""

    scenario: Id | None = Field(
        default=None, description="Saved options. `where` adds to them, and other options win.", examples=[None]
    )


class ListQuery(ListOptions):
    n: Count = 10
    at: At = None
    cursor: Cursor = None


class Person(Asked):
    user_id: Id | None = None
    ratings: VisitorRatings | None = None
    interactions: VisitorInteractions = Field(default_factory=list)
    user_features: UserFeatures | None = Field(
        default=None, description="A visitor's, for `user.NAME`.", examples=[None]
    )

    @model_validator(mode="after")
    def _own_features(self) -> Self:
        if self.user_id is not None and self.user_features is not None:
            raise ValueError("user_features are a visitor's, so they do not go with user_id")
        return self


class Whom(Person):
    """A stored user, a visitor with `ratings`, or a `group`; with none of them, anybody.

    `interactions` go alone, with `ratings`, or on top of a `user_id`.
    """

    group: Annotated[list[Id], Field(min_length=1, max_length=limits.GROUP)] | None = None

    @model_validator(mode="after")
    def _one_audience(self) -> Self:
        if sum(given is not None for given in (self.user_id, self.ratings, self.group)) > 1:
            raise ValueError("give only one of user_id, ratings and group")
        if self.group and self.user_features is not None:
            raise ValueError("user_features are a visitor's, so they do not go with a group")
        if self.group and self.interactions:
            raise ValueError("interactions are one person's, so they do not go with a group")
        return self


class ListRequest(Whom, ListQuery):
    """For a stored user, a visitor with `ratings` or `interactions`, or a `group`; with none of them, for anybody."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"user_id": "user-7", "n": 5, "where": ["year>=1980"]},
                {"ratings": [{"item_id": "film-12", "rating": 5}], "strategy": "safe"},
                {"interactions": [{"item_id": "film-12", "kind": "wanted"}]},
                {"group": ["user-7", "user-8"], "diversity": 0.3},
            ]
        }
    )


class RowOptions(ListOptions):
    n: Count = 10
    similar_to: Id | None = Field(default=None, description="Order by likeness to this item, in place of `strategy`.")


class RowsRequest(Whom):
    """Whom the page is for, as for one list, and its rows from the top."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user_id": "user-7", "rows": [{"n": 5}, {"similar_to": "film-12"}]}]}
    )

    rows: list[RowOptions] = Field(min_length=1, max_length=limits.ROWS)
    at: At = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(row.n for row in self.rows) > limits.ROW_ENTRIES:
            raise ValueError(f"the rows have at most {limits.ROW_ENTRIES:,} entries in all")
        return self


class ManyListsRequest(ListOptions):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user_ids": ["user-7", "user-8"], "n": 5}]})

    user_ids: Annotated[list[Id], Field(max_length=limits.USERS_PER_CALL)]
    n: Count = 10
    at: At = None

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if len(self.user_ids) * self.n > limits.ENTRIES_PER_CALL:
            raise ValueError(f"the number of users times n is at most {limits.ENTRIES_PER_CALL:,}")
        return self


class NarrowedQuery(Narrowing):
    n: Count = 10


class SimilarQuery(NarrowedQuery):
    user_id: Id | None = Field(default=None, description="Leave out what this user has seen or dismissed.")


class AudienceQuery(Asked):
    n: Count = 10
    at: At = None


class QuestionsQuery(NarrowedQuery):
    """Asks what to have a user rate next."""


class VisitorQuestions(Person, QuestionsQuery):
    model_config = ConfigDict(json_schema_extra={"examples": [{"ratings": [{"item_id": "film-12", "rating": 5}]}]})

    @model_validator(mode="after")
    def _one_person(self) -> Self:
        if self.user_id is not None and self.ratings:
            raise ValueError("give only one of user_id and ratings")
        return self


class Recommendation(Prediction):
    title: str | None = Field(examples=["The Quiet Harbour"])
    score: float = Field(description="Orders this one list, and is never negative.")
    p_pick: float = Field(
        description="The chance that it is the next pick, among the trained items that `seen` allows.", examples=[0.03]
    )
    features: dict[str, Value] | None = Field(
        default=None,
        exclude_if=lambda features: features is None,
        description="On request: those that were named, where the item has them.",
    )


class RecommendationList(Answer):
    list_id: str = Field(description="Send it with an interaction that this list led to.")
    variant: str | None = Field(description="Of the scenario, if one was named.")
    recommendations: list[Recommendation]
    notes: list[str] = Field(description="Sentences on what the request probably did not mean.")


class RecommendationPage(RecommendationList):
    model_version: ModelVersion
    next_cursor: str | None


class Rows(Answer):
    model_version: ModelVersion
    rows: list[RecommendationList]


class UserList(RecommendationList):
    user_id: str


class ManyLists(Answer):
    model_version: ModelVersion
    lists: list[UserList]


class Questions(Answer):
    model_version: ModelVersion
    questions: list[Recommendation]


class ItemAudience(Answer):
    model_version: ModelVersion
    users: list[Recommendation]


class SimilarItem(Answer):
    item_id: str
    title: str | None
    score: float


class SimilarItems(Answer):
    model_version: ModelVersion
    items: list[SimilarItem]
