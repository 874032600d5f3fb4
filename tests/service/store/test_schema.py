import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from priorly.service.errors import Conflict
from priorly.service.settings import Settings
from priorly.service.store.database import Database
from priorly.service.store.schema import HEAD, alembic_config
from priorly.service.store.tables import metadata


def test_the_newest_migration_is_the_one_that_the_store_expects():
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [HEAD]


def describe(connection):
    """All that the database says of its tables, which is more than Alembic compares."""
    inspector = inspect(connection)
    parts = (
        inspector.get_columns,
        inspector.get_pk_constraint,
        inspector.get_foreign_keys,
        inspector.get_table_options,
    )
    described = {name: [repr(part(name)) for part in parts] for name in metadata.tables}
    if connection.dialect.name == "sqlite":
        counted = text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%' OR sql LIKE '%WITHOUT ROWID%'")
        indexes = text("SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL")
        return described, set(connection.scalars(counted)), set(connection.scalars(indexes))
    indexes = text("SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename <> 'alembic_version'")
    return described, set(connection.scalars(indexes))


def test_the_migrations_equal_the_declared_schema(database, database_kind, new_database_url):
    with Database(Settings(database_url=new_database_url(database_kind))) as declared, declared.writing() as connection:
        metadata.create_all(connection)
        expected = describe(connection)
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert describe(connection) == expected


def test_several_processes_may_migrate_at_once(deployment):
    processes = [deployment.start("keys", "create") for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4, [process.log.read_text() for process in processes]
    assert deployment.run("keys", "list").stdout.count("unnamed") == 4


def test_a_database_of_a_newer_release_is_left_alone(database, database_url):
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer"):
        Database.open(Settings(database_url=database_url))
