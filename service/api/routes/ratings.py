"""Ratings."""

from typing import Annotated, Any

import numpy as np
from fastapi import Query
from sqlalchemy import Connection

from priorly.service.api.paging import position, split_page
from priorly.service.api.routing import Call, PathId, keyed_router, needs
from priorly.service.schemas.base import EventCounts, Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.ratings import Rating, RatingBatch, RatingPage, RatingPut, StandingRating
from priorly.service.store import events, histories, state
from priorly.service.store.events import Batch, EventWriteResult

router = keyed_router("ratings")


def counts(outcome: EventWriteResult) -> EventCounts:
    unchanged = outcome.unchanged + outcome.repeated + outcome.deleted
    return EventCounts(created=outcome.created, updated=outcome.updated, unchanged=unchanged, deleted=outcome.deleted)


def _fields(user: str, entry: histories.EventRow) -> dict[str, Any]:
    return {"user_id": user, "item_id": entry.item, "title": entry.title, "rating": entry.value, "rated_at": entry.at}


@router.put("/users/{user}/ratings/{item}", openapi_extra=needs(Role.WRITE))
async def put_rating(call: Call, user: PathId, item: PathId, body: RatingPut) -> StandingRating:
    """Store one rating, which counts on the next read. With no time it gets the present, and always wins."""

    def change(connection: Connection) -> tuple[float, EventWriteResult, dict[str, Any] | None]:
        at = state.now(connection) if body.rated_at is None else body.rated_at
        batch, is_current = Batch.of([(user, item, body.rating, at)]), np.array([body.rated_at is None])
        outcome = events.write_ratings(connection, batch, forced=is_current, current=is_current)
        # The rating of a merged user may have gone to the user that they became.
        [owner] = outcome.users or [user]
        entry = histories.find_rating(connection, owner, item)
        return at, outcome, entry and _fields(owner, entry)

    at, outcome, standing = await call.runtime.write(change)
    call.runtime.note_arrivals(call.stamp, [(user, item, body.rating, at)], outcome.sample)
    standing = standing or {"user_id": user, "item_id": item, "title": None, "rating": body.rating, "rated_at": at}
    applied = not outcome.deleted and standing["rated_at"] is not None and abs(standing["rated_at"] - at) < 1e-6
    return StandingRating(**standing, applied=applied)


@router.get("/users/{user}/ratings/{item}", openapi_extra=needs(Role.WRITE))
async def get_rating(call: Call, user: PathId, item: PathId) -> Rating:
    """One of a user's own ratings."""
    return Rating(**_fields(user, await call.runtime.read(histories.get_rating, user, item)))


@router.delete("/users/{user}/ratings/{item}", status_code=204, openapi_extra=needs(Role.WRITE))
async def delete_rating(call: Call, user: PathId, item: PathId) -> None:
    """Take a rating back, and keep out writes that are timed before now. It is no error if there is none."""
    await call.runtime.write(lambda connection: histories.delete_rating(connection, user, item))


@router.post("/ratings", openapi_extra=needs(Role.WRITE))
async def post_ratings(call: Call, body: RatingBatch) -> EventCounts:
    """Store many ratings, all or none. A row with no time has none, and wins unless it was deleted lately."""
    rows = [(row.user_id, row.item_id, row.rating, row.rated_at) for row in body.ratings]

    def change(connection: Connection) -> EventWriteResult:
        batch = Batch.of(rows)
        return events.write_ratings(connection, batch, forced=np.isnan(batch.times))

    outcome = await call.runtime.write(change)
    call.runtime.note_arrivals(call.stamp, rows, outcome.sample)
    return counts(outcome)


@router.get("/users/{user}/ratings", openapi_extra=needs(Role.WRITE))
async def list_ratings(call: Call, user: PathId, query: Annotated[Paged, Query()]) -> RatingPage:
    """A user's own ratings. An unknown user has none."""
    rows = await call.runtime.read(histories.ratings_page, user, after=position(query.cursor), limit=query.limit + 1)
    page, next_cursor = split_page(rows, query.limit, lambda entry: entry.item_id)
    return RatingPage(ratings=[Rating(**_fields(user, entry)) for entry in page], next_cursor=next_cursor)
