"""Users as a whole."""

from typing import Annotated

from fastapi import Query

from priorly.service.api.paging import position, split_page
from priorly.service.api.routes.ratings import counts
from priorly.service.api.routing import Call, PathId, keyed_router, needs
from priorly.service.schemas.base import EventCounts, Paged
from priorly.service.schemas.enums import Role
from priorly.service.schemas.ratings import Merge, User, UserPage
from priorly.service.store import histories, users

router = keyed_router("users")


@router.get("/users", openapi_extra=needs(Role.ADMIN))
async def list_users(call: Call, query: Annotated[Paged, Query()]) -> UserPage:
    """Every stored user, oldest first."""
    rows = await call.runtime.read(users.page, after=position(query.cursor), limit=query.limit + 1)
    page, next_cursor = split_page(rows, query.limit, lambda row: row[0])
    return UserPage(users=[User(user_id=name, ratings=count) for _, name, count in page], next_cursor=next_cursor)


@router.delete("/users/{user}", status_code=204, openapi_extra=needs(Role.WRITE))
async def erase_user(call: Call, user: PathId) -> None:
    """Erase a user's ratings and interactions, and all that is cached for them. It is no error if there are none."""
    await call.runtime.write(lambda connection: users.erase(connection, user))


@router.post("/users/{user}/merge", openapi_extra=needs(Role.WRITE))
async def merge_user(call: Call, user: PathId, body: Merge) -> EventCounts:
    """Move another user into this one, as when a visitor signs in. Of two ratings of one item, the later stays."""
    return counts(await call.runtime.write(lambda connection: histories.merge(connection, body.from_user_id, user)))
