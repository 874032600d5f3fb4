"""Runs the passes over shards on a Dask cluster, through the same functions as the local threads."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import dask.config
from distributed import Client, KilledWorker

from priorly.model.data import ModelError
from priorly.model.numerics.shards import Executor, Handles
from priorly.model.numerics.threads import Heartbeat, read_ahead

PATIENCE = 60.0
"""Seconds to wait for the scheduler, and for a cluster that has no worker."""


@contextmanager
def dask_executor(address: str, patience: float = PATIENCE) -> Iterator[Executor]:
    """Connect to the scheduler at `address`. Its workers need the same version of Priorly."""
    try:
        client: Any = Client(address, timeout=patience, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ModelError(f"The Dask scheduler at {address} cannot be reached: {error}") from error
    # The data is put in the tasks on purpose: see `_Cluster._place`.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        yield _Cluster(client, patience)


class _Handle(NamedTuple):
    future: Any
    shard: int
    """All that is kept for one number goes to the same worker."""


@dataclass(frozen=True)
class _Cluster:
    client: Any
    patience: float
    _homes: dict[int, str] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def keep(self, values: Sequence[Any]) -> Sequence[Any]:
        homes = self._homes_of(range(len(values)))
        return [_Handle(self._place(value, home), shard) for shard, value, home in zip(count(), values, homes)]

    def derive(self, function: Callable[..., Any], shards: Handles, heartbeat: Heartbeat) -> Sequence[Any]:
        futures = self._start(function, shards)
        return [_Handle(future, handles[0].shard) for future, handles in zip(futures, shards, strict=True)]

    def run[R](self, function: Callable[..., R], shards: Handles, heartbeat: Heartbeat) -> Iterator[R]:
        # Few tasks are started ahead, or their results would fill the workers' memory.
        for future in read_ahead(self._start(function, shards), 2 * sum(self.client.nthreads().values())):
            yield self._wait(future, heartbeat)

    def _start(self, function: Callable[..., Any], shards: Handles) -> Iterator[Any]:
        placed, homes = self._place(function, None), self._homes_of([handles[0].shard for handles in shards])
        for handles, home in zip(shards, homes, strict=True):
            yield self._submit(_call, placed, *(handle.future for handle in handles), home=home)

    def _homes_of(self, shards: Sequence[int]) -> list[str | None]:
        """A shard stays with its worker while that lives, and otherwise goes to the one that has the fewest."""
        workers = sorted(self.client.nthreads())
        with self._lock:
            loads = Counter(self._homes.values())
            for shard in shards:
                if workers and self._homes.get(shard) not in workers:
                    self._homes[shard] = home = min(workers, key=loads.__getitem__)
                    loads[home] += 1
            return [self._homes.get(shard) for shard in shards]

    def _place(self, value: Any, home: str | None) -> Any:
        """Unlike scattered data, a task's result is made again when the worker that held it dies."""
        return self._submit(partial(_same, value), home=home)

    def _submit(self, function: Callable[..., Any], *arguments: Any, home: str | None) -> Any:
        where = {"workers": [home], "allow_other_workers": True} if home else {}
        return self.client.submit(function, *arguments, pure=False, **where)

    def _wait(self, future: Any, heartbeat: Heartbeat) -> Any:
        last_had_workers = time.monotonic()
        while True:
            heartbeat()
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if self.client.nthreads():
                    last_had_workers = time.monotonic()
                elif time.monotonic() - last_had_workers > self.patience:
                    raise ModelError(f"The Dask cluster has had no worker for {self.patience:g} seconds.") from None
            except KilledWorker as error:
                raise ModelError(
                    "Dask workers keep dying on their share of the data; give them more memory."
                ) from error


def _same[R](value: R) -> R:
    return value


def _call[R](function: Callable[..., R], *values: Any) -> R:
    return function(*values)
