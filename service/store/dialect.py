"""What SQLite and PostgreSQL do differently: connections, transactions, and bulk reads and writes."""

import sqlite3
import struct
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import URL, Connection, Double, Select, Table, func, inspect, literal, select, text
from sqlalchemy.sql.elements import ColumnElement

from priorly.service.errors import Busy, Refused
from priorly.service.settings import Settings
from priorly.service.store import writers_lock
from priorly.service.store.expressions import list_parameters
from priorly.service.store.failures import explain

type Columns = Mapping[str, NDArray[Any]]
type Lists = Mapping[str, Sequence[Any]]
type Query = Select[*tuple[Any, ...]]


class Dialect(Protocol):
    one_writer: bool
    """Whether a writer blocks all others."""
    in_process: bool
    """Whether a small read is a function call, which cannot hang on a network."""

    def engine_options(self, url: URL, settings: Settings) -> dict[str, Any]: ...

    def configure(self, driver: Any) -> None:
        """Set up a new connection."""

    def prepare(self, connection: Connection) -> None:
        """Set up the database, before its migrations."""

    def begin_snapshot(self, connection: Connection) -> None: ...

    def begin_write(self, connection: Connection, *, alone: bool, wait: float, brief: bool = False) -> None:
        """See `Database.writing`."""

    def lock_names(self, connection: Connection, alone: Mapping[str, bool]) -> None:
        """Lock names that have no row to lock, until the transaction ends: each alone, or shared with other writers."""

    def is_read_only(self, connection: Connection) -> bool:
        """Whether the database says so before a write is tried."""

    def prepare_new(self, connection: Connection) -> None:
        """Set up a database that has no tables yet, in the transaction that makes them."""

    def insert(self, table: Table) -> Any:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""

    def add_named(self, connection: Connection, table: Table, columns: Lists) -> dict[str, int]:
        """Insert rows whose `name` this transaction found missing, numbered in their order.

        Returns the ids by name, but for any name that another writer has stored meanwhile.
        """

    def load(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Insert many rows. NaN is NULL. Text comes as an array of objects, and makes this slower."""

    def bulk_loading(self, connection: Connection, table: Table) -> AbstractContextManager[None]:
        """Around writes that bring as many rows as the table has, and that find rows by their primary key alone."""

    def dump(self, connection: Connection, query: Query, parameters: Mapping[str, Any]) -> NDArray[np.void]:
        """Up to a few million rows of numbers, in any order, as a record array. NULL is NaN."""


def schema_of(connection: Connection) -> str | None:
    """PostgreSQL's schema for the tables, if one was asked for."""
    return (connection.get_execution_options().get("schema_translate_map") or {}).get(None)


def layout(columns: Iterable[ColumnElement[Any]]) -> list[tuple[str, str]]:
    return [(column.name, "f8" if isinstance(column.type, Double) else "i4") for column in columns]


class Sqlite:
    one_writer = in_process = True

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

    def _insert(self, connection: Connection, table: Table, columns: Lists) -> None:
        # Many rows a statement is three times as fast as one. SQLite itself stores NaN as NULL.
        width, rows_at_once = len(columns), 200
        values: list[Any] = [None] * sum(map(len, columns.values()))
        for place, column in enumerate(columns.values()):
            values[place::width] = column
        # With OR FAIL, SQLite copies no pages to undo a single statement. A failure undoes the transaction anyway.
        head = f"INSERT OR FAIL INTO {table.name} ({', '.join(columns)}) VALUES "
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


class Postgres:
    """Keeps no state in a session, since a pooler such as PgBouncer may give each transaction another one."""

    one_writer = in_process = False

    # At the default cost, which is that of a spinning disk, the planner scans a table to find a few dozen rows.
    _PREFER_INDEXES = "SET LOCAL random_page_cost = 1.1"
    _READERS_WAIT = 30
    # Less than the second after which PostgreSQL looks for a deadlock, so a request gives way before an import does.
    _BRIEF_WAIT = 0.25
    _NAMED_AT_ONCE = 5_000
    _COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
    _COPY_TRAILER = struct.pack(">h", -1)

    def engine_options(self, url: URL, settings: Settings) -> dict[str, Any]:
        # A database that has gone away must be noticed in seconds, not after TCP's quarter of an hour.
        patience = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10, "keepalives_interval": 3}
        defaults = {name: value for name, value in patience.items() if name not in url.query}
        # A prepared statement belongs to a session: behind a pooler, its name could run another client's query.
        fixed = {"client_encoding": "utf8", "prepare_threshold": None}
        options = {"pool_size": settings.database_pool, "max_overflow": 0, "pool_timeout": 10, "pool_pre_ping": True}
        schema = {"schema_translate_map": {None: settings.database_schema}} if settings.database_schema else {}
        return options | {"connect_args": defaults | fixed, "execution_options": schema}

    def configure(self, driver: Any) -> None:
        from priorly.service.store.single_reads import BoundedCursor  # It loads the driver, which SQLite does not need.

        driver.cursor_factory = BoundedCursor

    def prepare(self, connection: Connection) -> None:
        pass

    def begin_snapshot(self, connection: Connection) -> None:
        wait = writers_lock.lock_timeout(self._READERS_WAIT)
        connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {self._PREFER_INDEXES}; {wait}")

    def begin_write(self, connection: Connection, *, alone: bool, wait: float, brief: bool = False) -> None:
        # The server cannot tell when a client's network has gone, and would keep that client's locks for hours.
        silence = f"SET LOCAL idle_in_transaction_session_timeout = '{30 if brief else 900}s'"
        begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {self._PREFER_INDEXES}; {silence}"
        if schema := schema_of(connection):
            # SQLAlchemy names the schema in its own statements. This is for COPY, migrations and other plain SQL.
            begin += f'; SET LOCAL search_path = "{schema}"'
        if alone:
            writers_lock.begin_alone(connection, begin, wait)
        else:
            writers_lock.begin_shared(connection, begin, wait, min(wait, self._BRIEF_WAIT) if brief else wait)

    def lock_names(self, connection: Connection, alone: Mapping[str, bool]) -> None:
        writers_lock.lock_names(connection, alone)

    def is_read_only(self, connection: Connection) -> bool:
        return connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on"

    def prepare_new(self, connection: Connection) -> None:
        if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
            raise Refused(f"The database's encoding is {encoding}, and Priorly needs one that was created as UTF8.")
        # IF NOT EXISTS would need the right to create schemas even where there is nothing to do.
        if (schema := schema_of(connection)) and not inspect(connection).has_schema(schema):
            connection.exec_driver_sql(f'CREATE SCHEMA "{schema}"')

    def insert(self, table: Table) -> Any:
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def add_named(self, connection: Connection, table: Table, columns: Lists) -> dict[str, int]:
        names = columns["name"]
        # In a subquery the sequence is looked up once, and not for each row.
        sequence = f"(SELECT CAST(pg_get_serial_sequence('{table.name}', 'id') AS regclass))"
        numbering = f"SELECT json_agg(nextval({sequence})) FROM generate_series(1, {len(names)})"
        ids: list[int] = connection.exec_driver_sql(numbering).scalar_one()
        lists = {"id": ids, **columns}
        values = ", ".join(f"CAST({name} AS {table.c[name].type})" for name in lists)
        arrays = ", ".join(f"json_array_elements_text(CAST(:{name} AS json))" for name in lists)
        statement = text(f"""
            WITH added AS (
                INSERT INTO {table.name} ({", ".join(lists)})
                SELECT {values} FROM ROWS FROM ({arrays}) AS given ({", ".join(lists)})
                ON CONFLICT DO NOTHING RETURNING id
            )
            SELECT json_agg(id) FROM added""")
        # The rows go in the order of their names, so that two writers cannot deadlock.
        order, added = sorted(range(len(names)), key=names.__getitem__), set[int]()
        for start in range(0, len(order), self._NAMED_AT_ONCE):
            rows, parameters = order[start : start + self._NAMED_AT_ONCE], dict[str, str]()
            for name, column in lists.items():
                parameters |= list_parameters([column[row] for row in rows], name)
            added.update(connection.scalar(statement, parameters) or ())
        return {name: id_ for name, id_ in zip(names, ids, strict=True) if id_ in added}

    @staticmethod
    def _record(layout: Sequence[tuple[str, str]]) -> np.dtype[np.void]:
        """A row of binary COPY with no NULL: the number of fields, then each field's size and value."""
        fields = [part for name, code in layout for part in ((f"size of {name}", ">i4"), (name, f">{code}"))]
        return np.dtype([("count of fields", ">i2"), *fields])

    def load(self, connection: Connection, table: Table, columns: Columns) -> None:
        # Rows that have their NULLs in the same columns go together, without those columns.
        nulls = np.zeros(len(next(iter(columns.values()))), np.int64)
        for place, column in enumerate(columns.values()):
            if column.dtype.kind == "f":
                nulls |= np.isnan(column).astype(np.int64) << place
        patterns = np.flatnonzero(np.bincount(nulls)).tolist()
        for pattern in patterns:
            rows = nulls == pattern if len(patterns) > 1 else slice(None)
            names = [name for place, name in enumerate(columns) if not pattern >> place & 1]
            self._copy(connection, table, {name: columns[name][rows] for name in names})

    def _copy(self, connection: Connection, table: Table, columns: Columns) -> None:
        statement = f"""COPY {table.name} ("{'", "'.join(columns)}") FROM STDIN"""
        driver: Any = connection.connection.driver_connection
        if any(column.dtype.hasobject for column in columns.values()):
            with driver.cursor() as cursor, cursor.copy(statement) as copy:
                for row in zip(*(column.tolist() for column in columns.values()), strict=True):
                    copy.write_row(row)
            return
        records = np.empty(len(next(iter(columns.values()))), self._record(layout(table.c[name] for name in columns)))
        records["count of fields"] = len(columns)
        for name, column in columns.items():
            records[f"size of {name}"], records[name] = records.dtype[name].itemsize, column
        with driver.cursor() as cursor, cursor.copy(f"{statement} (FORMAT binary)") as copy:
            copy.write(self._COPY_HEADER + records.tobytes() + self._COPY_TRAILER)

    def bulk_loading(self, connection: Connection, table: Table) -> AbstractContextManager[None]:
        # Dropping an index would lock readers out until the commit.
        return nullcontext()

    def dump(self, connection: Connection, query: Query, parameters: Mapping[str, Any]) -> NDArray[np.void]:
        return unpacked(query, connection.scalar(packed(query), parameters))


@lru_cache
def packed(query: Query) -> Query:
    """PostgreSQL packs the rows into one value, since a message for each row would be the client's main cost."""
    fields: list[ColumnElement[Any]] = [
        func.float8send(func.coalesce(column, float("nan")))
        if isinstance(column.type, Double)
        else func.int4send(column)
        for column in query.subquery().c
    ]
    return select(func.string_agg(reduce(lambda left, right: left.op("||")(right), fields), literal(b"")))


def unpacked(query: Query, value: bytes | None) -> NDArray[np.void]:
    """The rows in the value of `packed(query)`."""
    sent, native = _record_types(query)
    return np.frombuffer(value or b"", sent).astype(native)


@lru_cache
def _record_types(query: Query) -> tuple[np.dtype[np.void], np.dtype[np.void]]:
    native = np.dtype(layout(query.selected_columns))
    return native.newbyteorder(">"), native


DIALECTS: dict[str, Dialect] = {"sqlite": Sqlite(), "postgresql": Postgres()}


def dialect_of(connection: Connection) -> Dialect:
    return DIALECTS[connection.dialect.name]
