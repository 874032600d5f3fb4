"""What SQLite and PostgreSQL do differently: connections, transactions, and bulk reads and writes."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import URL, Connection, Table

from priorly.service.settings import Settings
from priorly.service.store.postgres import Postgres
from priorly.service.store.records import Columns, Lists, Query
from priorly.service.store.sqlite import Sqlite


class Dialect(Protocol):
    one_writer: bool
    """Whether a writer blocks all others."""
    in_process: bool
    """Whether a small read is a function call, which cannot hang on a network."""
    binary_collation: str
    """The name of the order of text by its bytes."""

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

    def add_missing(self, connection: Connection, table: Table, columns: Lists) -> None:
        """Insert those of the rows whose primary key is not stored, in few statements."""

    def load(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Insert many rows. NaN is NULL. Text comes as an array of objects, and makes this slower."""

    def bulk_loading(self, connection: Connection, table: Table) -> AbstractContextManager[None]:
        """Around writes that bring as many rows as the table has, and that find rows by their primary key alone."""

    def dump(self, connection: Connection, query: Query, parameters: Mapping[str, Any]) -> NDArray[np.void]:
        """Up to a few million rows of numbers, in any order, as a record array. NULL is NaN."""


DIALECTS: dict[str, Dialect] = {"sqlite": Sqlite(), "postgresql": Postgres()}


def dialect_of(connection: Connection) -> Dialect:
    return DIALECTS[connection.dialect.name]
