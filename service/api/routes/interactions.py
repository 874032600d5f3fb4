"""Interactions without a rating."""

import re
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query
from sqlalchemy import Connection

from priorly.model.data import InteractionKind
from priorly.service.api.dependencies import CallerDep, PathUser, RuntimeDep, TransactionsDep, check_token_items, needs
from priorly.service.api.parameters import PathId, json_body
from priorly.service.api.routes.ratings import counts
from priorly.service.errors import Invalid
from priorly.service.schemas.base import EventCounts
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import NOT_A_CURSOR, position, split_page
from priorly.service.schemas.ratings import InteractionBatch, InteractionName, InteractionPage, InteractionQuery
from priorly.service.store import events, histories, state
from priorly.service.store.events import Batch, EventWriteResult
from priorly.service.store.histories import InteractionRow

router = APIRouter(prefix="/v1", tags=["interactions"])

_KINDS = max(InteractionKind) + 1
_LOG_CURSOR = re.compile(r"(-?[0-9]{1,18})?_([0-9]+)_([0-9])")
"""The last row's time in microseconds if it has one, its item's id and its kind."""


def _kind(name: InteractionName) -> InteractionKind:
    return InteractionKind[name.upper()]


@router.post("/interactions", dependencies=[needs(Role.WRITE, or_token=True)])
async def post_interactions(
    body: Annotated[InteractionBatch, json_body(InteractionBatch)], caller: CallerDep, runtime: RuntimeDep
) -> EventCounts:
    """Store many, all or none.

    `viewed`, `wanted` and `consumed` count toward the chance to pick an item.
    `consumed` and `dismissed` take it off the user's lists.
    The same user, item and kind at another time is another interaction. A row with no `at` that comes within five
    minutes of its twin is a retry.
    """
    caller.require_for([row.user_id for row in body.interactions], Role.WRITE)
    await check_token_items(caller, runtime, (row.item_id for row in body.interactions))

    def change(connection: Connection) -> EventWriteResult:
        now = state.now(connection)
        rows = [
            (row.user_id, row.item_id, _kind(row.kind), now if row.at is None else row.at, row.amount, row.list_id)
            for row in body.interactions
        ]
        current = np.array([row.at is None for row in body.interactions], bool)
        return events.write_interactions(connection, Batch.of_interactions(rows), current=current)

    return counts(await runtime.transactions.write(change))


@router.get("/users/{user}/interactions", dependencies=[needs(Role.WRITE)])
async def list_interactions(
    user: PathUser, query: Annotated[InteractionQuery, Query()], transactions: TransactionsDep
) -> InteractionPage:
    """A user's own interactions: for each item and kind, how many there are, and the latest time."""
    if query.all:
        last = _log_position(query.cursor) if query.cursor else None
        rows = await transactions.read(histories.log_page, user, after=last, limit=query.limit + 1)
        page, next_cursor = split_page(rows, query.limit, _log_cursor)
    else:
        after = divmod(position(query.cursor), _KINDS)
        rows = await transactions.read(histories.interactions_page, user, after=after, limit=query.limit + 1)
        page, next_cursor = split_page(rows, query.limit, lambda row: _KINDS * row.item_id + row.kind)
    return InteractionPage.model_validate(
        {"interactions": [_fields(user, row) for row in page], "next_cursor": next_cursor}
    )


def _fields(user: str, row: InteractionRow) -> dict[str, Any]:
    return {
        "user_id": user,
        "item_id": row.item,
        "title": row.title,
        "kind": InteractionKind(row.kind).name.lower(),
        "at": row.at,
        "count": row.repeats,
        "amount": row.amount,
        "list_id": row.list_id,
    }


def _log_cursor(row: InteractionRow) -> str:
    return f"{'' if row.at is None else round(row.at * 1e6)}_{row.item_id}_{row.kind}"


def _log_position(cursor: str) -> tuple[float | None, int, int]:
    if not (parts := _LOG_CURSOR.fullmatch(cursor)):
        raise Invalid(NOT_A_CURSOR)
    microseconds, item, kind = parts.groups()
    return None if microseconds is None else int(microseconds) / 1e6, position(item), int(kind)


@router.delete("/users/{user}/interactions/{item}", status_code=204, dependencies=[needs(Role.WRITE, or_token=True)])
async def delete_interactions(
    user: PathUser, item: PathId, caller: CallerDep, runtime: RuntimeDep, kind: InteractionName | None = None
) -> None:
    """Take back a user's interactions with an item, of one kind or of all: undo a dismissal, say."""
    kinds = [_kind(kind)] if kind else list(InteractionKind)
    await check_token_items(caller, runtime, [item])
    await runtime.transactions.write(lambda connection: histories.delete_interactions(connection, user, item, kinds))
