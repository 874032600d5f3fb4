"""Connections and transactions."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, make_url

from priorly.service.errors import Busy, CannotWrite, Invalid, Refused, Unavailable
from priorly.service.settings import Settings
from priorly.service.store import direct, failures
from priorly.service.store.dialect import DIALECTS
from priorly.service.store.records import Query
from priorly.service.store.schema import migrate

_BEFORE_COMMIT, _SCRUB = "before commit", "scrub"
_WAIT_FOR_A_PLACE = 5
"""Seconds for which a database that has too many connections is tried again."""

log = logging.getLogger(__name__)


def before_commit(connection: Connection, step: Callable[[Connection], None]) -> None:
    """Run `step` once, as the last thing in this transaction."""
    connection.info[_BEFORE_COMMIT][step] = step


def shared_step[Step: Callable[[Connection], None]](connection: Connection, kind: Callable[[], Step]) -> Step:
    """This transaction's one step that `kind` makes, which gathers what several writes leave for `before_commit`."""
    step: Step = connection.info[_BEFORE_COMMIT].setdefault(kind, kind())
    return step


def scrub_after_commit(connection: Connection) -> None:
    """Have what this transaction deletes overwritten in SQLite's files soon after it: see `scrub.Scrubber`."""
    connection.info[_SCRUB] = True


def _parse_url(settings: Settings) -> URL:
    hint = "PRIORLY_DATABASE_URL is sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        url = make_url(settings.database_url)
    except exc.ArgumentError, ValueError:
        raise Invalid(hint) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        # Some hosts' pooled URLs carry this option, which is meant for other clients and unknown to libpq.
        url = url.difference_update_query(["pgbouncer"])
        return url.set(drivername="postgresql+psycopg", password=settings.database_password or url.password)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise Invalid(hint)


class Database:
    """The one place where the driver's failures become `Unavailable`."""

    def __init__(self, settings: Settings) -> None:
        self.url = _parse_url(settings)
        self.dialect = DIALECTS[self.url.get_backend_name()]
        self.write_wait = settings.write_wait
        # Transactions are begun by hand, since each kind needs a BEGIN of its own.
        self._engine = create_engine(
            self.url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            **self.dialect.engine_options(self.url, settings),
        )
        event.listen(self._engine, "connect", lambda driver, _: self.dialect.configure(driver))
        driver: Any = self._engine.dialect.loaded_dbapi
        self._failures = (driver.OperationalError, driver.InterfaceError, driver.DatabaseError, exc.TimeoutError)
        self._mistakes = (driver.ProgrammingError, driver.IntegrityError, driver.DataError)
        # SQLite's own waiting polls, and is unfair; the threads of one process queue here instead.
        self._writer = threading.Lock()
        self.erasures = 0
        """How many of this process's transactions have called `scrub_after_commit` and committed."""
        # Connections that `fetch_direct` keeps out of the pool, whose bookkeeping costs more than its queries.
        self._idle: list[Any] = []
        self.pool = None if self.dialect.in_process else settings.database_pool
        """The most connections that this process opens, if there is a limit. A third are for `fetch_direct`."""
        self._direct_places = self.pool and threading.Semaphore(self.pool // 3)
        self._schema = None if self.dialect.in_process else settings.database_schema
        self.write_fault: str | None = None
        """Why nothing can be stored, from a write that failed until `write_check` finds that one succeeds."""
        self._reconnected_at = 0.0

    @classmethod
    def open(cls, settings: Settings, patience: float = 0) -> Database:
        """Connect, and bring the schema up to date. A database server is given `patience` seconds to come up."""
        database, deadline = cls(settings), time.monotonic() + patience
        while True:
            try:
                migrate(database)
            except Unavailable as error:
                if database.dialect.in_process or isinstance(error, Refused) or time.monotonic() >= deadline:
                    raise
                log.warning("waiting for the database: %s", error.__cause__ or error)
                time.sleep(1)
            else:
                return database

    @property
    def file(self) -> Path | None:
        return Path(self.url.database or "").resolve() if self.dialect.in_process else None

    def close(self) -> None:
        """Close the connections that are not in use. The others are dropped later, and new ones made as needed."""
        idle, self._idle = self._idle, []
        with suppress(IndexError):
            while True:
                idle.pop().close()
        self._engine.dispose()

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection on which each statement sees all that was committed before it. Its waits for locks end."""
        try:
            with self._connect(self._engine.connect) as connection:
                yield connection
        except (exc.DBAPIError, *self._failures) as error:
            raise self._translate(error) from getattr(error, "orig", error)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection on which all statements see the database as it was at one moment."""
        with self.reading() as connection:
            self.dialect.begin_snapshot(connection)
            yield connection

    @contextmanager
    def writing(self, *, alone: bool = False, wait: float | None = None, brief: bool = False) -> Iterator[Connection]:
        """A transaction, durable when the block ends.

        `alone` keeps every other writer out, as SQLite always does. No lock is waited for longer than `wait`
        seconds, by default `write_wait`. A `brief` transaction is one that its caller can try again: on PostgreSQL
        it gives up on a locked row after a moment, and is ended soon if this process falls silent.
        """
        deadline = time.monotonic() + (self.write_wait if wait is None else wait)
        with self.writers_turn(deadline - time.monotonic()) as connection:
            # On SQLite there is one wait in all. On PostgreSQL each lock has its own.
            self.dialect.begin_write(connection, alone=alone, wait=deadline - time.monotonic(), brief=brief)
            steps = connection.info[_BEFORE_COMMIT] = dict[object, Callable[[Connection], None]]()
            connection.info[_SCRUB] = False
            yield connection
            for step in steps.values():
                step(connection)
            connection.commit()
            if connection.info[_SCRUB]:
                self.erasures += 1

    @contextmanager
    def writers_turn(self, wait: float) -> Iterator[Connection]:
        """A connection with no transaction begun. On SQLite, no other thread of this process writes meanwhile."""
        with ExitStack() as stack:
            if self.dialect.one_writer:
                if not self._writer.acquire(timeout=max(0, wait)):
                    raise Busy(failures.BUSY)
                stack.callback(self._writer.release)
            yield stack.enter_context(self.reading())

    def fetch_direct(self, query: Query, parameters: Mapping[str, Any]) -> list[Any]:
        """Run a prebuilt query straight on the driver, at a tenth of the cost. It is for the reads of every request."""
        statement, arguments = direct.bind(query, self._engine.dialect, self._schema, parameters)
        if not self._direct_places:
            return self._fetch_on_idle(statement, arguments)
        if self._direct_places.acquire(timeout=0.05):
            try:
                return self._fetch_on_idle(statement, arguments)
            finally:
                self._direct_places.release()
        with self.reading() as connection:
            return [tuple(row) for row in connection.exec_driver_sql(statement, arguments)]

    def _fetch_on_idle(self, statement: str, arguments: Any) -> list[Any]:
        idle = self._idle
        while True:
            try:
                held: Any = idle.pop()
            except IndexError:
                held = None
            is_new = held is None
            try:
                held = held or self._connect(self._engine.raw_connection)
                rows: list[Any] = held.driver_connection.execute(statement, arguments).fetchall()
            except self._failures as error:
                if held:
                    held.invalidate()
                # An idle connection may be stale after a restart of the database, so try the next.
                if is_new or failures.explain(error):
                    raise self._translate(error) from error
            else:
                idle.append(held)
                return rows

    def _connect[T](self, connect: Callable[[], T]) -> T:
        """Where the server has no room for another connection, one of this process's own is soon free."""
        deadline = time.monotonic() + _WAIT_FOR_A_PLACE
        while True:
            try:
                return connect()
            except (exc.DBAPIError, *self._failures) as error:
                if not failures.is_crowded(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    def _translate(self, error: BaseException) -> BaseException:
        cause = getattr(error, "orig", None) or error
        if (explained := failures.explain(cause)) is None:
            return error if isinstance(cause, self._mistakes) else Unavailable("The database is not answering.")
        if isinstance(explained, CannotWrite):
            self.write_fault = str(explained)
        # After a failover the open connections may lead to a standby, and a session keeps the mode that it began in.
        if getattr(cause, "sqlstate", None) == failures.READ_ONLY_STATE and time.monotonic() > self._reconnected_at + 1:
            self._reconnected_at = time.monotonic()
            self.close()
        return explained
