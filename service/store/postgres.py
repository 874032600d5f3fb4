"""The `Dialect` of PostgreSQL."""

import struct
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ARRAY, URL, Connection, Table, func, inspect, literal, select, text

from priorly.service.errors import Refused
from priorly.service.settings import Settings
from priorly.service.store import writers_lock
from priorly.service.store.expressions import list_parameters
from priorly.service.store.records import Columns, Lists, Query, layout, packed, unpacked

NO_JIT = "SET LOCAL jit = off"
"""The planner can overrate a small query so much that it compiles it, which takes most of a second each time."""


def schema_of(connection: Connection) -> str | None:
    """PostgreSQL's schema for the tables, if one was asked for."""
    return (connection.get_execution_options().get("schema_translate_map") or {}).get(None)


class Postgres:
    """Keeps no state in a session, since a pooler such as PgBouncer may give each transaction another one."""

    one_writer = in_process = False
    binary_collation = "C"

    # At the default cost, which is that of a spinning disk, the planner scans a table to find a few dozen rows.
    _PREFER_INDEXES = f"SET LOCAL random_page_cost = 1.1; {NO_JIT}"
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

    def add_missing(self, connection: Connection, table: Table, columns: Lists) -> None:
        arrays = (literal(list(values), ARRAY(table.c[key].type)) for key, values in columns.items())
        rows = select(*map(func.unnest, arrays))
        connection.execute(self.insert(table).from_select(list(columns), rows).on_conflict_do_nothing())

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
