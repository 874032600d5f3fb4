"""Where the work runs. Pieces are cut by the data's size alone, so no result depends on the number of cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from priorly.model.data import Floats
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.numerics.cores import usable_cores

type Heartbeat = Callable[[], None]
"""Long work calls it often, to show that it is alive. It may raise, to cancel the work."""

ROWS = 512
_SMALL_PRODUCT = 20_000_000


def one_blas_thread() -> AbstractContextManager[object]:
    """Small matrices gain nothing from more, and BLAS's threads would compete with the caller's."""
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1))


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes a millisecond. SciPy has a BLAS of its own, which must be loaded by then."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


@dataclass(frozen=True)
class Threads:
    """A thread for each core, with BLAS held to one."""

    pool: ThreadPoolExecutor
    count: int
    heartbeat: Heartbeat
    """Called, in the caller's thread, whenever a piece is done or a second has passed."""

    @classmethod
    @contextmanager
    def start(cls, heartbeat: Heartbeat = lambda: None, count: int | None = None) -> Iterator[Threads]:
        count = count or usable_cores()
        with one_blas_thread(), ThreadPoolExecutor(count, "priorly-training") as pool:
            yield cls(pool, count, heartbeat)

    def map[A, R](self, function: Callable[[A], R], pieces: Iterable[A]) -> Iterator[R]:
        """In order. Few pieces are started ahead, so that results do not pile up and a cancel is quick."""
        for future in read_ahead((self.pool.submit(function, piece) for piece in pieces), self.count):
            yield self._wait(future)

    def call[R](self, function: Callable[[], R]) -> R:
        """Run one long piece of work without missing a heartbeat."""
        return self._wait(self.pool.submit(function))

    def stack(self, function: Callable[[slice], Floats], count: int, rows: int = ROWS) -> Floats:
        """Build an array of `count` rows, a slice at a time."""
        return np.concatenate(list(self.map(function, slices(count, rows))))

    def matmul(self, left: Any, right: Floats) -> Floats:
        """`left` may be sparse."""
        count = left.shape[0]
        if left.size * right.shape[1] < _SMALL_PRODUCT:
            return np.asarray(left @ right)
        return self.stack(lambda rows: left[rows] @ right, count, max(ROWS, -(-count // 16)))

    def _wait[R](self, future: Future[R]) -> R:
        while True:
            self.heartbeat()
            try:
                return future.result(1)
            except TimeoutError:
                if future.done():
                    return future.result()


def read_ahead[T](tasks: Iterable[T], count: int) -> Iterator[T]:
    """Each task, once so many later ones have been taken from `tasks`, which starts them."""
    started: deque[T] = deque()
    for task in tasks:
        started.append(task)
        if len(started) > count:
            yield started.popleft()
    while started:
        yield started.popleft()


def on_every_core[A, R](function: Callable[[A], R], pieces: Sequence[A]) -> list[R]:
    """For the pieces of one answer, whose kernels release the GIL. A `checkpoint` can end it between them."""
    if len(pieces) < 2:
        return [function(piece) for piece in pieces]
    with Threads.start(checkpoint) as threads:
        return list(threads.map(function, pieces))


def slices(count: int, rows: int = ROWS) -> list[slice]:
    """At least one, so that an empty array keeps its shape."""
    return [slice(start, min(start + rows, count)) for start in range(0, max(count, 1), rows)]
