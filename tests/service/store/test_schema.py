import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from priorly.service.errors import Conflict
from priorly.service.serving.view import build_view
from priorly.service.settings import Settings
from priorly.service.store import events, models
from priorly.service.store.database import Database
from priorly.service.store.schema import HEAD, alembic_config
from priorly.service.store.tables import metadata
from tests.service.store.logs import log_of, write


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


@pytest.mark.parametrize("erased_revision", [0, 5])
def test_the_first_schemas_picks_and_erasures_are_carried_over(database_url, erased_revision):
    with Database(Settings(database_url=database_url)) as old, old.writing() as connection:
        command.upgrade(alembic_config(connection), "0001")
        for statement in (
            f"UPDATE state SET catalogue_revision = 1, live_model = 1, erased_revision = {erased_revision}",
            "INSERT INTO users (name, revision) VALUES ('a', 1), ('b', 1), ('c', 1)",
            "INSERT INTO items (name, revision) VALUES ('three', 1), ('two', 1)",
            "INSERT INTO items (name, title, revision) VALUES ('p', 'P', 1), ('q', 'Q', 1), ('r', 'R', 1)",
            "INSERT INTO ratings VALUES (1, 1, 3, NULL), (2, 1, 3, NULL), (1, 2, 3, NULL)",
            "INSERT INTO interactions VALUES (3, 1, 1, NULL), (1, 2, 1, NULL), (2, 2, 2, NULL), (3, 2, 3, NULL)",
            "INSERT INTO models VALUES (1, 1, 0, false, 3, 0, '', false, '{}')",
        ):
            connection.execute(text(statement))

    def listed():
        view = build_view(database, None, None, 0)
        return {view.catalogue.names[id_] for id_ in view.ids[view.listable]} - set("pqr")

    with Database.open(Settings(database_url=database_url)) as database:
        assert listed() == {"three"}
        with database.writing() as connection:
            assert models.live_predates_erasure(connection) == bool(erased_revision)
            events.write_ratings(connection, events.Batch.of([("c", "two", 3, None)]))
        assert listed() == {"three", "two"}


def test_the_first_schemas_interactions_become_the_log(database_url):
    rows = {("x", 1, 1_611_914_400.123457), ("x", 2, None), ("x", 3, 0.0), ("y", 1, -86_400.5)}
    with Database(Settings(database_url=database_url)) as old, old.writing() as connection:
        command.upgrade(alembic_config(connection), "0001")
        connection.execute(text("INSERT INTO users (name, revision, interactions) VALUES ('ann', 1, 4)"))
        connection.execute(text("INSERT INTO items (name, revision) VALUES ('x', 1), ('y', 1)"))
        # The first is not a whole microsecond.
        stored = [(1, 1, 1_611_914_400.1234567), (1, 2, None), (1, 3, 0.0), (2, 1, -86_400.5)]
        insert = text("INSERT INTO interactions VALUES (1, :item, :kind, :at)")
        connection.execute(insert, [{"item": item, "kind": kind, "at": at} for item, kind, at in stored])

    with Database.open(Settings(database_url=database_url)) as database, database.writing() as connection:
        assert log_of(connection, "ann") == dict.fromkeys(rows, (None, None))
        outcome = write(connection, [("ann", *row) for row in (*rows, ("x", 2, 5))])
        assert (outcome.created, outcome.unchanged, len(log_of(connection, "ann"))) == (1, 4, 5)
