"""Thread pools for blocking work. Each kind of work has its own, so that a slow kind cannot hold up a quick one."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from priorly.model.numerics.cores import usable_cores
from priorly.service.errors import Overloaded


class BoundedExecutor:
    """Runs functions on a few threads, and refuses at once while `capacity` of them are running or waiting."""

    def __init__(self, name: str, threads: int, capacity: int) -> None:
        self._pool = ThreadPoolExecutor(threads, name)
        self._name, self._free = name, capacity

    async def run[**P, T](self, function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        if self._free <= 0:
            raise Overloaded(f"Too many {self._name} are waiting. Try again shortly.")
        work = partial(contextvars.copy_context().run, partial(function, *arguments, **options))
        self._free -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        finally:
            self._free += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Executors:
    """The pools of one API process, sized by its limit on requests in flight and by its pool of connections."""

    def __init__(self, max_in_flight: int, pool: int | None) -> None:
        # The two extra places are for the process's background work.
        self.reads = BoundedExecutor("reads", threads=4, capacity=max_in_flight + 2)
        # Lists are nearly all arithmetic. More threads than cores would only empty each other's caches.
        self.lists = BoundedExecutor("reads", threads=min(max(usable_cores(), 2), 4), capacity=max_in_flight)
        self.revisions = BoundedExecutor("reads", threads=3, capacity=max_in_flight + 2)
        # There is one thread more than a key may use, so that no key keeps the others waiting.
        self.large_reads = BoundedExecutor("large requests", threads=3, capacity=max(1, max_in_flight // 4))
        self.bodies = BoundedExecutor("large bodies", threads=1, capacity=max_in_flight)
        # Writers that wait for SQLite's lock can be only half of the requests in flight, so that reads still get in.
        writers = 12 if pool is None else min(12, max(1, pool - pool // 3 - 2))
        self.writes = BoundedExecutor("writes", threads=writers, capacity=max(1, max_in_flight // 2))
        self.blocked_writes = BoundedExecutor("writes", threads=1, capacity=max(1, max_in_flight // 2))

    def close(self) -> None:
        for executor in vars(self).values():
            executor.close()
