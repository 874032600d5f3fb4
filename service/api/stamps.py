"""The one query that every request makes."""

import asyncio
from collections.abc import Sequence
from typing import TypeAlias

from priorly.service.api.lanes import Lane
from priorly.service.errors import Unavailable
from priorly.service.store.database import Database
from priorly.service.store.state import Stamp, UserStamp, read_stamps

Stamps: TypeAlias = tuple[Stamp, dict[str, UserStamp]]

_FEW = 100
_PATIENCE = 3


class StampReader:
    """Over a network, requests that arrive while a query is under way share the next.

    None joins one that has already been sent, which might miss a write acknowledged just before it came.
    """

    def __init__(self, database: Database, lane: Lane) -> None:
        self._database, self._lane = database, lane
        self._names: set[str] = set()
        self._waiting: list[asyncio.Future[Stamps]] = []
        self._task: asyncio.Task[None] | None = None

    async def read(self, names: Sequence[str] = ()) -> Stamps:
        if len(names) > _FEW:
            return await self._lane.run(read_stamps, self._database, names)
        if self._database.dialect.in_process:
            return read_stamps(self._database, names)
        self._names.update(names)
        future: asyncio.Future[Stamps] = asyncio.get_running_loop().create_future()
        self._waiting.append(future)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve())
        return await future

    async def _serve(self) -> None:
        while self._waiting:
            names, waiting = list(self._names), self._waiting
            self._names, self._waiting = set(), []
            outcome: Stamps | Exception
            try:
                async with asyncio.timeout(_PATIENCE):
                    outcome = await self._lane.run(read_stamps, self._database, names)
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
