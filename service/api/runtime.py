"""What one API process holds: its database, threads, keys and view, and the work that it does in the background."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from priorly.service.api import monitor
from priorly.service.api.lanes import Lane
from priorly.service.api.stamps import StampReader
from priorly.service.api.views import Views
from priorly.service.errors import Unavailable
from priorly.service.recommender import Recommender
from priorly.service.schemas.enums import Role
from priorly.service.serving.filters import Filters
from priorly.service.settings import Settings
from priorly.service.store import keys, live_errors, state
from priorly.service.store.database import Database
from priorly.service.store.scrub import Scrubber
from priorly.service.store.state import Stamp

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)


class Runtime:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        room = settings.max_in_flight
        self.reads = Lane("reads", threads=4, room=room + 2)
        self.large = Lane("large requests", threads=2, room=max(1, room // 4))
        # Writers that wait for SQLite's lock can fill only half of the room, which leaves the rest to readers.
        self.writes = Lane("writes", threads=12, room=max(1, room // 2))
        self._revisions = Lane("reads", threads=3, room=room + 2)
        self.stamps = StampReader(database, self._revisions)
        self.views = Views(database, settings)
        self.filters = Filters(database)
        given = settings.given_admin_key
        self._given_keys = {keys.hash_secret(given): Role.ADMIN} if given else {}
        self._keys: tuple[int, dict[str, Role]] = (-1, {})
        self._arrivals: list[monitor.Arrival] = []

    async def read(self, query: Callable[Concatenate[Connection, P], T], *arguments: P.args, **options: P.kwargs) -> T:
        """Call `query` with a connection on which all statements see the same moment."""

        def work() -> T:
            with self.database.snapshot() as connection:
                return query(connection, *arguments, **options)

        return await self.reads.run(work)

    async def write(self, change: Callable[[Connection], T], *, alone: bool = False) -> T:
        """Call `change` in a transaction, which is durable when this returns."""
        deadline = time.monotonic() + self.settings.write_wait

        def work() -> T:
            with self.database.writing(alone=alone, wait=deadline - time.monotonic()) as connection:
                return change(connection)

        return await self.writes.run(work)

    async def role_of(self, secret: str, stamp: Stamp) -> Role | None:
        revision, roles = self._keys
        if revision < stamp.keys:
            loaded = await self.read(lambda connection: (state.stamp(connection).keys, keys.roles(connection)))
            roles = loaded[1] | self._given_keys
            if loaded[0] > self._keys[0]:
                self._keys = (loaded[0], roles)
        return roles.get(keys.hash_secret(secret))

    async def recommender(self, users: Sequence[str] = ()) -> Recommender:
        stamp, stamps = await self.stamps.read(users)
        return Recommender(self.database, await self.views.at_least(stamp), self.filters, stamps)

    def note_arrivals(
        self, stamp: Stamp, rows: Sequence[tuple[str, str, float, float | None]], new: Sequence[int]
    ) -> None:
        """Have new ratings scored for the live error. `stamp` was read before they were written."""
        room = monitor.ROOM - sum(len(arrival.items) for arrival in self._arrivals)
        if stamp.model is not None and room > 0:
            self._arrivals += monitor.arrivals(stamp.model, rows, new[:room])

    async def _score_arrivals(self) -> None:
        queue, self._arrivals = self._arrivals, []
        if queue:
            recommender = await self.recommender([arrival.user for arrival in queue])
            sums = await self.large.run(monitor.score, recommender, queue)
            if sums[0]:
                await self.write(lambda connection: live_errors.add(connection, *sums))

    @staticmethod
    async def _repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
        while True:
            try:
                await step()
            except Unavailable:
                pass  # requests report it
            except Exception:
                log.exception("background work failed")
            await asyncio.sleep(pause)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        # Asking for a recommender loads a new model, and drops what an erasure outdated, even while nobody asks.
        steps: list[tuple[Callable[[], Awaitable[object]], float]] = [
            (self.recommender, 0.25),
            (self._score_arrivals, 2),
        ]
        if self.database.file:
            steps.append((partial(asyncio.to_thread, Scrubber(self.database).step), 0.25))
        tasks = [asyncio.create_task(self._repeat(step, pause)) for step, pause in steps]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            for lane in (self.reads, self.large, self.writes, self._revisions):
                lane.close()
            self.database.close()
