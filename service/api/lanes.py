"""The threads that do a process's work. Each kind has its own, so that a slow kind cannot hold up a quick one."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from priorly.service.errors import Overloaded

P = ParamSpec("P")
T = TypeVar("T")


class Lane:
    """Runs functions on a few threads, and refuses quickly once `room` of them are running or waiting."""

    def __init__(self, name: str, threads: int, room: int) -> None:
        self._executor = ThreadPoolExecutor(threads, name)
        self._name, self._room = name, room

    async def run(self, function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        if self._room <= 0:
            raise Overloaded(f"Too many {self._name} are waiting. Try again shortly.")
        work = partial(contextvars.copy_context().run, partial(function, *arguments, **options))
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._room += 1

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
