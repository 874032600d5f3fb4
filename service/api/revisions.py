"""The one query that every request makes: the current revisions, which say whether what a process holds is fresh."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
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


class _Batch:
    """The requests that share one query."""

    def __init__(self) -> None:
        self.users: list[str] = []
        self.with_histories: list[str] = []
        self.waiting: list[asyncio.Future[Revisions]] = []

    def settle(self, outcome: Revisions | Exception) -> None:
        for future in self.waiting:
            if future.done():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)


class RevisionReader:
    """Reads revisions. Requests that arrive together, or while a query is under way, share the next query.

    A request never joins a query that has already been sent, since that could miss a write acknowledged just before.
    """

    def __init__(self, database: Database, executor: BoundedExecutor) -> None:
        self._database, self._executor = database, executor
        self._next = _Batch()
        self._task: asyncio.Task[None] | None = None

    def read(self, users: Sequence[str] = (), *, with_histories: bool = False) -> Awaitable[Revisions]:
        """`with_histories` has a database server send the users' histories along, which saves a round trip."""
        if len(users) > _MANY_USERS:
            return self._executor.run(self._query, users)
        batch, loop = self._next, asyncio.get_running_loop()
        batch.users += users
        batch.waiting.append(future := loop.create_future())
        if not self._database.dialect.in_process:
            batch.with_histories += users if with_histories else ()
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._query_on_a_thread())
        elif len(batch.waiting) == 1:
            loop.call_soon(self._query_at_once)
        return future

    def _query(self, users: Sequence[str], with_histories: Sequence[str] = ()) -> Revisions:
        if with_histories:
            shared, found, histories = with_revisions(self._database, users, with_histories)
            return Revisions(shared, found, frozenset(users), histories)
        return Revisions(*read_revisions(self._database, users), frozenset(users))

    def _query_at_once(self) -> None:
        batch, self._next = self._next, _Batch()
        try:
            batch.settle(self._query(batch.users))
        except Exception as error:
            batch.settle(error)

    async def _query_on_a_thread(self) -> None:
        while self._next.waiting:
            batch, self._next = self._next, _Batch()
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    batch.settle(await self._executor.run(self._query, batch.users, batch.with_histories))
            except TimeoutError:
                batch.settle(Unavailable("The database is not answering."))
            except Exception as error:
                batch.settle(error)
