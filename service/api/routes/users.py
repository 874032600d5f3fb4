"""Users as a whole."""

from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import Connection

from priorly.service.api.dependencies import PathUser, TransactionsDep, needs
from priorly.service.api.parameters import json_body
from priorly.service.api.routes.ratings import counts
from priorly.service.api.transactions import Transactions
from priorly.service.errors import Invalid
from priorly.service.schemas.base import EventCounts, Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.paging import position, split_page
from priorly.service.schemas.ratings import Merge, User, UserPage
from priorly.service.schemas.users import DescribedUser, UserChange
from priorly.service.store import histories, user_features, users

router = APIRouter(prefix="/v1", tags=["users"])


@router.get("/users", dependencies=[needs(Role.ADMIN)])
async def list_users(query: Annotated[Paged, Query()], transactions: TransactionsDep) -> UserPage:
    """Every stored user, oldest first."""
    rows = await transactions.read(users.page, after=position(query.cursor), limit=query.limit + 1)
    page, next_cursor = split_page(rows, query.limit, lambda row: row[0])
    return UserPage(users=[User(user_id=name, ratings=count) for _, name, count in page], next_cursor=next_cursor)


@router.get("/users/{user}", dependencies=[needs(Role.WRITE)])
async def get_user(user: PathUser, transactions: TransactionsDep) -> DescribedUser:
    """A user's features. An unknown user has none."""
    return DescribedUser(user_id=user, features=await transactions.read(user_features.get, user))


async def _write(transactions: Transactions, user: str, body: UserChange, *, replace: bool) -> DescribedUser:
    if body.user_id not in (None, user):
        raise Invalid(f"user_id: {body.user_id!r} is not the id in the path, {user!r}.")

    def change(connection: Connection) -> DescribedUser:
        user_features.write(connection, {user: body.features}, replace=replace)
        return DescribedUser(user_id=user, features=user_features.get(connection, user))

    return await transactions.write(change)


@router.put("/users/{user}", dependencies=[needs(Role.WRITE)])
async def put_user(
    user: PathUser, body: Annotated[UserChange, json_body(UserChange)], transactions: TransactionsDep
) -> DescribedUser:
    """Create a user, or replace their features. Their ratings and interactions stay."""
    return await _write(transactions, user, body, replace=True)


@router.patch("/users/{user}", dependencies=[needs(Role.WRITE)])
async def patch_user(
    user: PathUser, body: Annotated[UserChange, json_body(UserChange)], transactions: TransactionsDep
) -> DescribedUser:
    """Create a user, or change only the features that are given. Null removes one."""
    return await _write(transactions, user, body, replace=False)


@router.delete("/users/{user}", status_code=204, dependencies=[needs(Role.WRITE)])
async def erase_user(user: PathUser, transactions: TransactionsDep) -> None:
    """Erase all that is stored or cached for a user. It is no error if there is nothing."""
    await transactions.write(lambda connection: users.erase(connection, user))


@router.post("/users/{user}/merge", dependencies=[needs(Role.WRITE)])
async def merge_user(
    user: PathUser, body: Annotated[Merge, json_body(Merge)], transactions: TransactionsDep
) -> EventCounts:
    """Move another user into this one, as when a visitor signs in. Of two ratings of one item, the later stays."""
    return counts(await transactions.write(lambda connection: histories.merge(connection, body.from_user_id, user)))
