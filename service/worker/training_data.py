"""What a training learns from, kept where its passes will run: on this machine's disk, or on Dask's workers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from sqlalchemy import Connection

from priorly.model.data import Events, ModelError
from priorly.model.numerics.shards import Executor, Shards, ThisProcess
from priorly.model.numerics.threads import Heartbeat
from priorly.service.errors import Unavailable
from priorly.service.settings import Settings
from priorly.service.store import dataset
from priorly.service.store.database import Database
from priorly.service.store.shared_snapshot import SharedSnapshot


@contextmanager
def training_data(database: Database, settings: Settings, heartbeat: Heartbeat) -> Iterator[dataset.DatasetSnapshot]:
    """Dask's workers read their own shards from PostgreSQL.

    Its snapshot then stays open until the end, so that the shards of a worker that dies can be read again.
    """
    with _executor(settings) as executor:
        like, stack = Shards[Events](executor, heartbeat=heartbeat), ExitStack()

        def by_the_workers(connection: Connection, readers: list[dataset.ShardReader]) -> Shards[Events]:
            return like.like(readers).map(SharedSnapshot.of(connection, settings).read, to_disk=True)

        is_shared = bool(settings.dask_scheduler) and not database.dialect.in_process
        with stack:
            keep = by_the_workers if is_shared else dataset.on_this_disk(like)
            snapshot = dataset.load(stack.enter_context(database.snapshot()), keep)
            held = stack.pop_all() if is_shared and len(snapshot.rest) else ExitStack()
        try:
            yield snapshot
        finally:
            # A connection that broke meanwhile does not undo a training that did not need it.
            with suppress(Unavailable):
                held.close()


def _executor(settings: Settings) -> AbstractContextManager[Executor]:
    if not settings.dask_scheduler:
        return nullcontext(ThisProcess())
    try:
        from priorly.service.worker.dask_executor import dask_executor
    except ImportError as error:
        raise ModelError("PRIORLY_DASK_SCHEDULER is set, but Priorly was installed without its `dask` extra") from error
    return dask_executor(settings.dask_scheduler)
