"""Reading and writing the database from async code."""

import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from priorly.service.api.executors import Executors
from priorly.service.store.database import Database

P = ParamSpec("P")
T = TypeVar("T")


class Transactions:
    """Calls the store's functions on a thread, each in a transaction of its own."""

    def __init__(self, database: Database, executors: Executors, write_wait: float) -> None:
        self._database, self._executors, self._write_wait = database, executors, write_wait

    async def read(self, query: Callable[Concatenate[Connection, P], T], *arguments: P.args, **options: P.kwargs) -> T:
        """Call `query` with a connection on which all statements see the same snapshot."""

        def work() -> T:
            with self._database.snapshot() as connection:
                return query(connection, *arguments, **options)

        return await self._executors.reads.run(work)

    async def write(self, change: Callable[[Connection], T], *, alone: bool = False) -> T:
        """Call `change` in a transaction, which is durable when this returns. `alone` keeps other writers out."""
        deadline = time.monotonic() + self._write_wait

        def work() -> T:
            with self._database.writing(alone=alone, wait=deadline - time.monotonic()) as connection:
                return change(connection)

        return await self._executors.writes.run(work)
