"""Interactions without a rating."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from sqlalchemy import Connection

from priorly.model.data import InteractionKind
from priorly.service.api.dependencies import PathUser, TransactionsDep, needs
from priorly.service.api.parameters import PathId, json_body
from priorly.service.api.routes.ratings import counts
from priorly.service.schemas.base import EventCounts, Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.schemas.ratings import InteractionBatch, InteractionName, InteractionPage
from priorly.service.store import events, histories, state
from priorly.service.store.events import Batch, EventWriteResult

router = APIRouter(prefix="/v1", tags=["interactions"])


@router.post("/interactions", dependencies=[needs(Role.WRITE)])
async def post_interactions(
    body: Annotated[InteractionBatch, json_body(InteractionBatch)], transactions: TransactionsDep
) -> EventCounts:
    """Store many, all or none.

    `viewed` and `consumed` count toward the chance to pick an item.
    `consumed` and `dismissed` take it off the user's lists.
    """

    def change(connection: Connection) -> EventWriteResult:
        now = state.now(connection)
        rows = [
            (row.user_id, row.item_id, InteractionKind[row.kind.upper()], now if row.at is None else row.at)
            for row in body.interactions
        ]
        current = np.array([row.at is None for row in body.interactions], bool)
        return events.write_interactions(connection, Batch.of(rows), current=current)

    return counts(await transactions.write(change))


@router.get("/users/{user}/interactions", dependencies=[needs(Role.WRITE)])
async def list_interactions(
    user: PathUser, query: Annotated[Paged, Query()], transactions: TransactionsDep
) -> InteractionPage:
    """A user's own interactions: for each item, the latest of each kind."""
    after = divmod(position(query.cursor), 4)
    rows = await transactions.read(histories.interactions_page, user, after=after, limit=query.limit + 1)
    page, next_cursor = split_page(rows, query.limit, lambda entry: 4 * entry.item_id + int(entry.value))
    interactions = [
        {"user_id": user, "item_id": item, "title": title, "kind": InteractionKind(int(kind)).name.lower(), "at": at}
        for _, item, title, kind, at in page
    ]
    return InteractionPage.model_validate({"interactions": interactions, "next_cursor": next_cursor})


@router.delete("/users/{user}/interactions/{item}", status_code=204, dependencies=[needs(Role.WRITE)])
async def delete_interactions(
    user: PathUser, item: PathId, transactions: TransactionsDep, kind: InteractionName | None = None
) -> None:
    """Take back a user's interactions with an item, of one kind or of all: undo a dismissal, say."""
    kinds = [InteractionKind[kind.upper()]] if kind else list(InteractionKind)
    await transactions.write(lambda connection: histories.delete_interactions(connection, user, item, kinds))
