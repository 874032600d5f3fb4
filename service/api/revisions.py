"""The one query that every request makes: the current revisions, which say whether what a process holds is fresh."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from priorly.service.api.executors import BoundedExecutor
from priorly.service.errors import Unavailable
from priorly.service.store.activity import Activity, with_revisions
from priorly.service.store.database import Database
from priorly.service.store.state import SharedRevisions, UserRevision, read_revisions

_MANY_USERS = 100
"""A request that names more gets a query of its own on a thread, so that it delays no other."""
_TIMEOUT_SECONDS = 3


class Revisions(NamedTuple):
    shared: SharedRevisions
    users: dict[str, UserRevision]
    """Of the users in `asked_for` that exist."""
    asked_for: frozenset[str]
    histories: Mapping[str, Activity] = {}
    """Of some of those users, as they were at their revisions."""


class RevisionReader:
    """Reads revisions. With a database server, requests that arrive while a query is under way share the next query.

    A request never joins a query that has already been sent, since that could miss a write acknowledged just before.
    """

    def __init__(self, database: Database, executor: BoundedExecutor) -> None:
        self._database, self._executor = database, executor
        self._users: set[str] = set()
        self._with_histories: set[str] = set()
        self._waiting: list[asyncio.Future[Revisions]] = []
        self._task: asyncio.Task[None] | None = None

    async def read(self, users: Sequence[str] = (), *, with_histories: bool = False) -> Revisions:
        """`with_histories` has a database server send the users' histories along, which saves a round trip."""
        if len(users) > _MANY_USERS:
            return await self._executor.run(self._query, users)
        if self._database.dialect.in_process:
            return self._query(users)
        self._users.update(users)
        self._with_histories.update(users if with_histories else ())
        future: asyncio.Future[Revisions] = asyncio.get_running_loop().create_future()
        self._waiting.append(future)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._query_for_waiting())
        return await future

    def _query(self, users: Sequence[str], with_histories: Sequence[str] = ()) -> Revisions:
        if with_histories:
            shared, found, histories = with_revisions(self._database, users, with_histories)
            return Revisions(shared, found, frozenset(users), histories)
        return Revisions(*read_revisions(self._database, users), frozenset(users))

    async def _query_for_waiting(self) -> None:
        while self._waiting:
            users, with_histories, waiting = list(self._users), list(self._with_histories), self._waiting
            self._users, self._with_histories, self._waiting = set(), set(), []
            outcome: Revisions | Exception
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    outcome = await self._executor.run(self._query, users, with_histories)
            except TimeoutError:
                outcome = Unavailable("The database is not answering.")
            except Exception as error:
                outcome = error
            for future in waiting:
                if future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
