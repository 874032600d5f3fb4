"""Users as a whole."""

from typing import Annotated

from fastapi import APIRouter, Query

from priorly.service.api.dependencies import PathUser, TransactionsDep, needs
from priorly.service.api.parameters import json_body
from priorly.service.api.routes.ratings import counts
from priorly.service.schemas.base import EventCounts, Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.schemas.ratings import Merge, User, UserPage
from priorly.service.store import histories, users

router = APIRouter(prefix="/v1", tags=["users"])


@router.get("/users", dependencies=[needs(Role.ADMIN)])
async def list_users(query: Annotated[Paged, Query()], transactions: TransactionsDep) -> UserPage:
    """Every stored user, oldest first."""
    rows = await transactions.read(users.page, after=position(query.cursor), limit=query.limit + 1)
    page, next_cursor = split_page(rows, query.limit, lambda row: row[0])
    return UserPage(users=[User(user_id=name, ratings=count) for _, name, count in page], next_cursor=next_cursor)


@router.delete("/users/{user}", status_code=204, dependencies=[needs(Role.WRITE)])
async def erase_user(user: PathUser, transactions: TransactionsDep) -> None:
    """Erase a user's ratings and interactions, and all that is cached for them. It is no error if there are none."""
    await transactions.write(lambda connection: users.erase(connection, user))


@router.post("/users/{user}/merge", dependencies=[needs(Role.WRITE)])
async def merge_user(
    user: PathUser, body: Annotated[Merge, json_body(Merge)], transactions: TransactionsDep
) -> EventCounts:
    """Move another user into this one, as when a visitor signs in. Of two ratings of one item, the later stays."""
    return counts(await transactions.write(lambda connection: histories.merge(connection, body.from_user_id, user)))
