"""Reading and writing the database from async code."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate

from sqlalchemy import Connection

from priorly.service.api.executors import Executors
from priorly.service.errors import Busy
from priorly.service.store.database import Database

_TURN = 2
"""Seconds for which a blocked write keeps its executor's thread, at most, before the next one has it."""


class Transactions:
    """Calls the store's functions on a thread, each in a transaction of its own."""

    def __init__(self, database: Database, executors: Executors, write_wait: float) -> None:
        self._database, self._executors, self._write_wait = database, executors, write_wait

    async def read[**P, T](
        self, query: Callable[Concatenate[Connection, P], T], *arguments: P.args, **options: P.kwargs
    ) -> T:
        """Call `query` with a connection on which all statements see the same snapshot."""

        def work() -> T:
            with self._database.snapshot() as connection:
                return query(connection, *arguments, **options)

        return await self._executors.reads.run(work)

    async def write[T](self, change: Callable[[Connection], T], *, alone: bool = False) -> T:
        """Call `change` in a transaction, which is durable when this returns. `alone` keeps other writers out.

        On PostgreSQL, a write that meets a lock is rolled back and tried again on another executor, so that it keeps
        no thread or connection from those that could go on. `change` may therefore be called more than once.
        """
        deadline, database = time.monotonic() + self._write_wait, self._database

        def attempt(longest_wait: float) -> T:
            wait = min(longest_wait, deadline - time.monotonic())
            with database.writing(alone=alone, wait=wait, brief=True) as connection:
                return change(connection)

        if database.dialect.one_writer:
            return await self._executors.writes.run(attempt, self._write_wait)
        if not alone:
            with suppress(Busy):
                return await self._executors.writes.run(attempt, self._write_wait)
        while True:
            try:
                return await self._executors.blocked_writes.run(attempt, _TURN)
            except Busy:
                if time.monotonic() >= deadline:
                    raise
