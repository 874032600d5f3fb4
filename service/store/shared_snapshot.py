"""On PostgreSQL, lets other processes read the moment that one transaction sees."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from priorly.service.settings import Settings
from priorly.service.store.database import Database


@dataclass(frozen=True)
class SharedSnapshot:
    """It can be read for as long as the transaction that it came from is open. It holds the database's password."""

    url: str = field(repr=False)
    schema: str | None
    name: str

    @classmethod
    def of(cls, snapshot: Connection, settings: Settings) -> SharedSnapshot:
        snapshot.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        name = snapshot.exec_driver_sql("SELECT pg_export_snapshot()").scalar_one()
        return cls(snapshot.engine.url.render_as_string(hide_password=False), settings.database_schema, name)

    def read[T](self, reader: Callable[[Connection], T]) -> T:
        # This process's own variables say nothing of that database.
        settings = Settings.model_construct(database_url=self.url, database_schema=self.schema)
        with Database(settings) as database, database.snapshot() as connection:
            connection.exec_driver_sql(f"SET TRANSACTION SNAPSHOT '{self.name}'")
            return reader(connection)
