"""Ratings."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query
from sqlalchemy import Connection

from priorly.service.api.dependencies import CallerDep, PathUser, RuntimeDep, TransactionsDep, check_token_items, needs
from priorly.service.api.parameters import PathId, json_body
from priorly.service.schemas.base import EventCounts, Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.schemas.ratings import Rating, RatingBatch, RatingPage, RatingPut, StandingRating
from priorly.service.store import events, histories, state
from priorly.service.store.events import Batch, EventWriteResult

router = APIRouter(prefix="/v1", tags=["ratings"])


def counts(outcome: EventWriteResult) -> EventCounts:
    unchanged = outcome.unchanged + outcome.repeated + outcome.deleted
    return EventCounts(created=outcome.created, updated=outcome.updated, unchanged=unchanged, deleted=outcome.deleted)


def _fields(user: str, entry: histories.EventRow) -> dict[str, Any]:
    return {"user_id": user, "item_id": entry.item, "title": entry.title, "rating": entry.value, "rated_at": entry.at}


@router.put("/users/{user}/ratings/{item}", dependencies=[needs(Role.WRITE, or_token=True)])
async def put_rating(
    user: PathUser,
    item: PathId,
    body: Annotated[RatingPut, json_body(RatingPut)],
    caller: CallerDep,
    runtime: RuntimeDep,
) -> StandingRating:
    """Store one rating, which counts on the next read. With no time it gets the present, and always wins."""
    await check_token_items(caller, runtime, [item])

    def change(connection: Connection) -> tuple[float, EventWriteResult, dict[str, Any] | None]:
        at = state.now(connection) if body.rated_at is None else body.rated_at
        batch, is_current = Batch.of([(user, item, body.rating, at)]), np.array([body.rated_at is None])
        outcome = events.write_ratings(connection, batch, forced=is_current, current=is_current)
        # The rating of a merged user may have gone to the user that they became.
        [owner] = outcome.users or [user]
        entry = histories.find_rating(connection, owner, item)
        return at, outcome, entry and _fields(owner, entry)

    at, outcome, standing = await runtime.transactions.write(change)
    runtime.queue_for_live_error(caller.revisions, [(user, item, body.rating, at)], outcome.sample)
    standing = standing or {"user_id": user, "item_id": item, "title": None, "rating": body.rating, "rated_at": at}
    applied = not outcome.deleted and standing["rated_at"] is not None and abs(standing["rated_at"] - at) < 1e-6
    return StandingRating(**standing, applied=applied)


@router.get("/users/{user}/ratings/{item}", dependencies=[needs(Role.WRITE)])
async def get_rating(user: PathUser, item: PathId, transactions: TransactionsDep) -> Rating:
    """One of a user's own ratings."""
    return Rating(**_fields(user, await transactions.read(histories.get_rating, user, item)))


@router.delete("/users/{user}/ratings/{item}", status_code=204, dependencies=[needs(Role.WRITE, or_token=True)])
async def delete_rating(user: PathUser, item: PathId, caller: CallerDep, runtime: RuntimeDep) -> None:
    """Take a rating back, and keep out writes that are timed before now. It is no error if there is none."""
    await check_token_items(caller, runtime, [item])
    await runtime.transactions.write(lambda connection: histories.delete_rating(connection, user, item))


@router.post("/ratings", dependencies=[needs(Role.WRITE, or_token=True)])
async def post_ratings(
    body: Annotated[RatingBatch, json_body(RatingBatch)], caller: CallerDep, runtime: RuntimeDep
) -> EventCounts:
    """Store many ratings, all or none. A row with no time has none, and wins unless it was deleted lately."""
    rows = [(row.user_id, row.item_id, row.rating, row.rated_at) for row in body.ratings]
    caller.require_for([row.user_id for row in body.ratings], Role.WRITE)
    await check_token_items(caller, runtime, (row.item_id for row in body.ratings))

    def change(connection: Connection) -> EventWriteResult:
        batch = Batch.of(rows)
        return events.write_ratings(connection, batch, forced=np.isnan(batch.times))

    outcome = await runtime.transactions.write(change)
    runtime.queue_for_live_error(caller.revisions, rows, outcome.sample)
    return counts(outcome)


@router.get("/users/{user}/ratings", dependencies=[needs(Role.WRITE)])
async def list_ratings(user: PathUser, query: Annotated[Paged, Query()], transactions: TransactionsDep) -> RatingPage:
    """A user's own ratings. An unknown user has none."""
    rows = await transactions.read(histories.ratings_page, user, after=position(query.cursor), limit=query.limit + 1)
    page, next_cursor = split_page(rows, query.limit, lambda entry: entry.item_id)
    return RatingPage(ratings=[Rating(**_fields(user, entry)) for entry in page], next_cursor=next_cursor)
