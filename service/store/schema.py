"""Bring a database's schema up to date."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, column, inspect, select, table

from priorly.service.errors import Conflict
from priorly.service.store.postgres import schema_of

if TYPE_CHECKING:
    from alembic.config import Config

    from priorly.service.store.database import Database

HEAD = "0007"
"""The newest migration. Knowing it here spares an up-to-date database the loading of Alembic."""
_WAIT_FOR_MIGRATION = 600


def alembic_config(connection: Connection | None = None) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "priorly.migrations:.")
    return config


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version", schema := schema_of(connection)):
        return None
    revision: str | None = connection.scalar(
        select(column("version_num")).select_from(table("alembic_version", schema=schema))
    )
    return revision


def migrate(database: Database) -> None:
    with database.reading() as connection:
        database.dialect.prepare(connection)
        revision = _revision(connection)
    if revision == HEAD:
        return

    from alembic import command
    from alembic.script import ScriptDirectory

    known = {script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()}
    if revision and revision not in known:
        raise Conflict(
            f"This database (schema {revision}) was made by a newer Priorly or by another program. "
            "To share PostgreSQL with another program, set PRIORLY_DATABASE_SCHEMA."
        )
    # Alembic takes no lock of its own, and several processes may start at once.
    with database.writing(alone=True, wait=_WAIT_FOR_MIGRATION) as connection:
        if revision is None:
            database.dialect.prepare_new(connection)
        command.upgrade(alembic_config(connection), "head")
