"""Ratings, interactions and users."""

from typing import Annotated, Literal

from pydantic import Field

from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, Id, Moment, Number, Paged, Time

InteractionName = Literal["viewed", "wanted", "consumed", "dismissed"]


class RatingPut(Asked):
    rating: Number = Field(examples=[4.5])
    rated_at: Time | None = Field(default=None, examples=["2026-05-01T20:15:00Z"])


class ItemRating(RatingPut):
    item_id: Id = Field(examples=["film-12"])


class NewRating(ItemRating):
    user_id: Id = Field(examples=["user-7"])


class RatingBatch(Asked):
    ratings: Annotated[list[NewRating], Field(max_length=limits.BATCH)]


class Rating(Answer):
    user_id: str
    item_id: str
    title: str | None
    rating: float
    rated_at: Moment | None


class StandingRating(Rating):
    applied: bool = Field(
        description="False if a rating with a later time was there, and stays, or if a deletion came after this one. "
        "Where no rating stands, the other fields repeat the request."
    )


class RatingPage(Answer):
    ratings: list[Rating]
    next_cursor: str | None


class NewInteraction(Asked):
    user_id: Id = Field(examples=["user-7"])
    item_id: Id = Field(examples=["film-12"])
    kind: InteractionName
    at: Time | None = Field(default=None, description="The present, unless given.")
    amount: Annotated[Number, Field(ge=0, le=limits.AMOUNT)] | None = Field(
        default=None, description="A quantity, plays or seconds.", examples=[2]
    )
    list_id: Id | None = Field(default=None, description="The list that led to it.", examples=[None])


class InteractionBatch(Asked):
    interactions: Annotated[list[NewInteraction], Field(max_length=limits.BATCH)]


class Interaction(Answer):
    user_id: str
    item_id: str
    title: str | None
    kind: InteractionName
    at: Moment | None = Field(description="The latest, where the entry stands for several.")
    count: int = Field(description="How many interactions the entry stands for: 1 with `all=true`.")
    amount: float | None = Field(description="Only with `all=true`.")
    list_id: str | None = Field(description="Only with `all=true`.")


class InteractionQuery(Paged):
    all: bool = Field(default=False, description="Every single interaction, latest first.")


class InteractionPage(Answer):
    interactions: list[Interaction]
    next_cursor: str | None


class Merge(Asked):
    from_user_id: Id = Field(description="The user to move in, and then erase.", examples=["visitor-31"])


class User(Answer):
    user_id: str
    ratings: int


class UserPage(Answer):
    users: list[User]
    next_cursor: str | None
