"""The worker: queues trainings when they are due, and runs each in a child process.

The child gives its memory back when it ends, and if it is killed for using too much, the worker records that.
"""

import logging
import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from priorly.model.storage import FORMAT
from priorly.service import logs
from priorly.service.errors import Unavailable
from priorly.service.settings import Settings
from priorly.service.store import cursors, deletions, impressions, interaction_log, models, state, trainings
from priorly.service.store.database import Database
from priorly.service.store.trainings import Lease
from priorly.service.worker import schedule
from priorly.service.worker.children import start_child

_PAUSE = 0.2
_EXPIRED_AT_ONCE = 5_000
_KILLED = "its process was killed, most likely for running out of memory"

log = logging.getLogger(__name__)


def _train(settings: Settings, lease: Lease) -> None:
    os.nice(5)  # the API's requests get the processor first
    logs.configure(settings.log_level)
    from priorly.service.worker.job import run_training

    # The worker ends this process once the lease is no longer held.
    with Database(settings) as database:
        run_training(database, settings, lease, patience=math.inf)


class Worker:
    def __init__(self, settings: Settings, database: Database, alive_file: Path | None = None) -> None:
        self._settings, self._database, self._alive_file = settings, database, alive_file
        self._stopping = False
        self._next_check = self._next_sweep = 0.0
        self._next_expiry: dict[object, float] = {}

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        logged = None
        while not self._pause():
            try:
                self._expire(interaction_log.expire, self._settings.keep_interactions_for)
                self._expire(impressions.expire, self._settings.keep_impressions_for)
                self._check_data()
                if lease := self._claim():
                    self._supervise(lease)
                logged = None
            except Unavailable as error:
                if logged != (logged := str(error)):
                    log.warning("%s %s", error, error.__cause__ or "")

    def _pause(self) -> bool:
        if self._alive_file:
            self._alive_file.touch()
        time.sleep(_PAUSE)
        return self._stopping

    def _expire(self, expire: Callable[[Connection, float, int], int], lifetime: float | None) -> None:
        """One batch at a time, so that other writers have their turn in the pauses."""
        if lifetime is None or time.monotonic() < self._next_expiry.get(expire, 0):
            return
        with self._database.writing() as connection:
            expired = expire(connection, state.now(connection) - lifetime, _EXPIRED_AT_ONCE)
        if not expired:
            self._next_expiry[expire] = time.monotonic() + min(60, lifetime)

    def _check_data(self) -> None:
        if (began := time.monotonic()) < self._next_check:
            return
        settings = self._settings
        with self._database.snapshot() as connection:
            data_counts, live = state.count_data(connection), models.live(connection)
            last = next(iter(trainings.latest(connection, 1)), None)
            due = schedule.due_training(
                data_counts,
                last,
                live.version if live else None,
                state.now(connection),
                settings.retrain_interval,
                predates_erasure=models.live_predates_erasure(connection),
                has_older_format=live is not None and live.format < FORMAT,
            )
        # Counting a large database takes a while, and should take no more than a fiftieth of the time.
        self._next_check = began + max(1, 50 * (time.monotonic() - began))
        if due:
            with self._database.writing() as connection:
                trainings.request_if_idle(connection, due.reason, quick=due.quick, after=last and last.id)
        if began > self._next_sweep or (live and not data_counts.events):
            with self._database.writing() as connection:
                cursors.sweep(connection)
                deletions.sweep(connection)
                models.prune(connection, keep=settings.keep_models, seconds=settings.keep_models_for)
                # With nothing to learn from no training runs, so the models that learnt from erased data go here.
                if not data_counts.events and not state.count_data(connection).events:
                    models.remove_all(connection)
            self._next_sweep = began + min(600, settings.keep_models_for)

    def _claim(self) -> Lease | None:
        with self._database.reading() as connection:
            if not trainings.is_claimable(connection):
                return None
        with self._database.writing() as connection:
            return trainings.claim(connection, self._settings.lease)

    def _supervise(self, lease: Lease) -> None:
        log.info("training %d begins", lease.training)
        try:
            child = start_child(_train, self._settings, lease)
        except OSError as error:
            # The pipe that carries its arguments breaks if the child is killed before it reads them.
            cause = _KILLED if isinstance(error, BrokenPipeError) else f"its process could not start: {error.strerror}"
            with self._database.writing() as connection:
                trainings.fail(connection, lease, cause)
            return
        try:
            while child.is_alive() and not self._pause():
                with suppress(Unavailable), self._database.reading() as connection:
                    if not trainings.is_held(connection, lease):
                        child.join(1)
                        return
        finally:
            exit_code = child.exitcode
            child.kill()
            child.join()
        with self._database.writing(wait=2 if self._stopping else None) as connection:
            if self._stopping or exit_code in (0, -signal.SIGTERM):
                trainings.release(connection, lease)
            elif exit_code == -signal.SIGKILL:
                trainings.fail(connection, lease, _KILLED)
            else:
                trainings.fail(connection, lease, f"its process ended with the code {exit_code}")


def run_worker(settings: Settings, alive_file: Path | None = None) -> None:
    """Work until SIGTERM or Ctrl-C. A training under way is handed back, for another worker to take at once."""
    logs.configure(settings.log_level)
    with Database.open(settings, patience=60) as database:
        worker = Worker(settings, database, alive_file)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: worker.stop())
        log.info("the worker is running")
        worker.run()
