"""Runs the E-step on a Dask cluster, through the same function as the local threads."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import dask.config
from distributed import Client, KilledWorker

from priorly.model.data import ModelError
from priorly.model.numerics.threads import Executor, Heartbeat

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


@dataclass(frozen=True)
class _Cluster:
    client: Any
    patience: float

    def keep(self, shards: Sequence[Any]) -> Sequence[Any]:
        workers = sorted(self.client.nthreads())
        homes = cycle([[worker] for worker in workers] or [[]])
        return [self._place(shard, home) for shard, home in zip(shards, homes, strict=False)]

    def run[B, R](
        self, function: Callable[[Any, B], R], kept: Sequence[Any], shared: B, heartbeat: Heartbeat
    ) -> Iterator[R]:
        placed, homes = self._place(shared, None), self.client.who_has(kept)
        answers = deque(self._submit(function, shard, placed, home=homes.get(shard.key)) for shard in kept)
        while answers:
            yield self._wait(answers.popleft(), heartbeat)

    def _place(self, value: Any, home: Sequence[str] | None) -> Any:
        """Unlike scattered data, a task's result is made again when the worker that held it dies."""
        return self._submit(partial(_same, value), home=home)

    def _submit(self, function: Callable[..., Any], *arguments: Any, home: Sequence[str] | None) -> Any:
        where = {"workers": list(home), "allow_other_workers": True} if home else {}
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
                    "Dask workers keep dying on their share of the ratings; give them more memory."
                ) from error


def _same[R](value: R) -> R:
    return value
