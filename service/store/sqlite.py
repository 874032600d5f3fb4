"""The `Dialect` of SQLite."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import URL, Connection, Table

from priorly.service.errors import Busy, Refused
from priorly.service.settings import Settings
from priorly.service.store.failures import explain
from priorly.service.store.records import Columns, Lists, Query, layout


class Sqlite:
    one_writer = in_process = True
    binary_collation = "BINARY"

    # A reader waits only while another process recovers the log after a crash.
    _READERS_WAIT = "busy_timeout=30000"

    def engine_options(self, url: URL, settings: Settings) -> dict[str, Any]:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Refused(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Priorly needs 3.35 or newer: "
                "use a Python with a newer one, or PostgreSQL."
            )
        # Ratings are personal data: the file is its owner's alone. Opening one that exists would drop SQLite's locks.
        if not (path := Path(url.database or "")).exists():
            path.touch(mode=0o600)
        return {"pool_size": 8, "max_overflow": 24, "connect_args": {"check_same_thread": False}}

    def configure(self, driver: Any) -> None:
        # synchronous=NORMAL could lose acknowledged commits in a power cut; secure_delete overwrites what is erased.
        for pragma in (
            self._READERS_WAIT,
            "synchronous=FULL",
            "foreign_keys=ON",
            "secure_delete=ON",
            "journal_size_limit=67108864",
        ):
            driver.execute(f"PRAGMA {pragma}")

    def prepare(self, connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        # Entering WAL mode ignores the busy timeout, so processes that start together retry it here.
        for _ in range(200):
            try:
                driver.execute("PRAGMA journal_mode=WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if not isinstance(explain(error), Busy):
                    raise
                time.sleep(0.05)

    def begin_snapshot(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_write(self, connection: Connection, *, alone: bool, wait: float, brief: bool = False) -> None:
        with self._waiting(connection, wait):
            # A deferred transaction that reads and then writes fails at once if another writer came between.
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def lock_names(self, connection: Connection, alone: Mapping[str, bool]) -> None:
        pass

    @contextmanager
    def _waiting(self, connection: Connection, seconds: float) -> Iterator[None]:
        driver: Any = connection.connection.driver_connection
        driver.execute(f"PRAGMA busy_timeout={max(1, int(seconds * 1000))}")
        try:
            yield
        finally:
            driver.execute(f"PRAGMA {self._READERS_WAIT}")

    def copy_log(self, connection: Connection) -> None:
        """Copy what can be copied from the write-ahead log to the database file. This blocks nobody."""
        connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()

    def empty_log(self, connection: Connection, *, wait: float) -> bool:
        """Copy the rest, and truncate the log. False if it is still in use after `wait`. Writers wait meanwhile."""
        with self._waiting(connection, wait):
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    def rewrite(self, connection: Connection, table: Table, *, wait: float) -> None:
        """Write a table and its indexes onto clean pages, in a transaction of its own.

        A row that moves between pages can leave a copy in a page's unused space, which secure_delete never clears.
        """
        connection.exec_driver_sql("PRAGMA temp.secure_delete=ON").one()
        # With foreign keys off, SQLite clears the table page by page, and leaves alone the rows that refer to it.
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        try:
            self.begin_write(connection, alone=True, wait=wait)
            connection.exec_driver_sql(f"CREATE TEMP TABLE kept AS SELECT * FROM {table.name}")
            connection.exec_driver_sql(f"DELETE FROM {table.name}")
            connection.exec_driver_sql(f"INSERT INTO {table.name} SELECT * FROM kept")
            connection.exec_driver_sql("DROP TABLE kept")
            connection.commit()
        finally:
            connection.rollback()
            connection.exec_driver_sql("PRAGMA foreign_keys=ON")

    def is_read_only(self, connection: Connection) -> bool:
        return False

    def prepare_new(self, connection: Connection) -> None:
        pass

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def add_named(self, connection: Connection, table: Table, columns: Lists) -> dict[str, int]:
        self._insert(connection, table, columns)
        names, last = columns["name"], connection.exec_driver_sql("SELECT last_insert_rowid()").scalar_one()
        return dict(zip(names, range(last - len(names) + 1, last + 1), strict=True))

    def load(self, connection: Connection, table: Table, columns: Columns) -> None:
        self._insert(connection, table, {name: column.tolist() for name, column in columns.items()})

    def add_missing(self, connection: Connection, table: Table, columns: Lists) -> None:
        self._insert(connection, table, columns, on_conflict="IGNORE")

    def _insert(self, connection: Connection, table: Table, columns: Lists, on_conflict: str = "FAIL") -> None:
        # Many rows a statement is three times as fast as one. SQLite itself stores NaN as NULL.
        width, rows_at_once = len(columns), 200
        values: list[Any] = [None] * sum(map(len, columns.values()))
        for place, column in enumerate(columns.values()):
            values[place::width] = column
        # With OR FAIL, SQLite copies no pages to undo a single statement. A failure undoes the transaction anyway.
        head = f"INSERT OR {on_conflict} INTO {table.name} ({', '.join(table.c[key].name for key in columns)}) VALUES "
        row, step = f"({','.join('?' * width)})", width * rows_at_once
        whole = len(values) // step * step
        driver: Any = connection.connection.driver_connection
        if whole:
            with self._large_cache(driver):
                parts = (values[start : start + step] for start in range(0, whole, step))
                driver.executemany(head + ",".join([row] * rows_at_once), parts)
        if rest := values[whole:]:
            driver.execute(head + ",".join([row] * (len(rest) // width)), rest)

    @contextmanager
    def bulk_loading(self, connection: Connection, table: Table) -> Iterator[None]:
        # Once an index outgrows the cache, each new row costs a page. Readers keep the old indexes until the commit.
        for index in table.indexes:
            index.drop(connection)
        yield
        for index in table.indexes:
            index.create(connection)

    @staticmethod
    @contextmanager
    def _large_cache(driver: Any) -> Iterator[None]:
        """Up to 64 MB for a while. Rows come in the order of the key, and so land all over any other index."""
        [usual] = driver.execute("PRAGMA cache_size").fetchone()
        driver.execute("PRAGMA cache_size=-65536")
        try:
            yield
        finally:
            driver.execute(f"PRAGMA cache_size={usual}")

    def dump(self, connection: Connection, query: Query, parameters: Mapping[str, Any]) -> NDArray[np.void]:
        with connection.execute(query, parameters) as result:
            rows: Any = result.cursor
            return np.fromiter(rows, np.dtype(layout(query.selected_columns)))
