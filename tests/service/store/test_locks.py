"""No lock is waited for without a limit, and whoever waits holds up nobody else."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from priorly.service.errors import Busy, Invalid
from priorly.service.files.importing import import_ratings
from priorly.service.files.options import ImportOptions
from priorly.service.settings import Settings
from priorly.service.store import events, single_reads, state, user_features, users, writers_lock
from priorly.service.store.database import Database
from priorly.service.store.events import Batch
from tests.deployment import Deployment, wait_for
from tests.service.store.overlap import overlap
from tests.shop import problem, rate, ratings_of


def store(connection, user, item="x"):
    events.write_ratings(connection, Batch.of([(user, item, 3, None)]))


def write(database, user, **options):
    with database.writing(**options) as connection:
        store(connection, user, user)


@pytest.fixture
def postgres(new_database_url):
    with Database.open(Settings(database_url=new_database_url("postgresql"))) as database:
        yield database


@pytest.mark.parametrize("alone", [False, True])
def test_a_wait_for_a_lock_ends(database, alone):
    with database.writing() as connection:
        store(connection, "ann")
        with pytest.raises(Busy):
            write(database, "ann", alone=alone, wait=0.05)
    write(database, "ann", alone=alone, wait=0.05)


def test_nobody_queues_behind_a_long_write(postgres, monkeypatch):
    monkeypatch.setattr(writers_lock, "_HAS_LONG_WRITER", writers_lock._HAS_LONG_WRITER.replace("'2 s'", "'0 s'"))
    with ThreadPoolExecutor(1) as pool, postgres.writing() as connection:
        store(connection, "importer")
        purge = pool.submit(write, postgres, "admin", alone=True)
        for number in range(30):
            write(postgres, f"user-{number}", wait=0.02)
        assert not purge.done()
    purge.result()


def test_blocked_requests_leave_room_for_other_writers(postgres, tmp_path):
    with Deployment(postgres.url.render_as_string(), tmp_path) as deployment, ThreadPoolExecutor(10) as pool:
        server = deployment.serve("--no-worker", write_wait=60)
        with postgres.writing() as connection:
            store(connection, "ann")
            blocked = [pool.submit(rate, server, "ann", f"item-{number}", 4) for number in range(8)]
            blocked.append(pool.submit(server.call, "DELETE", "/v1/items/x?purge=true"))
            blocked.append(pool.submit(server.call, "PUT", "/v1/admin/scale", {"low": 0, "high": 5}))
            for number in range(20):
                rate(server, "bo", f"other-{number}", 4)
            problem(server.get("/v1/users/ann/ratings/x"), 404)
            assert not any(request.done() for request in blocked)
        for request in blocked:
            request.result()
        assert ratings_of(server, "ann").keys() == {f"item-{number}" for number in range(8)}


def test_an_import_locks_all_its_users_before_any_item(postgres):
    rows = (
        b'{"user_id": "ann", "item_id": "x", "rating": 4}\n{"user_id": "bo", "item_id": "y", "interaction": "viewed"}\n'
    )
    write(postgres, "bo")

    def someone_waits():
        with postgres.reading() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar()

    with ThreadPoolExecutor(1) as pool, postgres.writing(wait=0.2) as connection:
        users.lock(connection, ["bo"])
        imported = pool.submit(import_ratings, postgres, io.BytesIO(rows), "both.jsonl", ImportOptions())
        wait_for(lambda: imported.done() or someone_waits())
        store(connection, "bo", "x")
    assert (imported.result().created, imported.result().interactions.created) == (1, 1)


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_single_read_gives_up_on_a_locked_table(postgres, is_pooled, request, monkeypatch):
    monkeypatch.setattr(single_reads, "WAIT", 0.05)
    write(postgres, name := "o'neil\\ 100%s")
    url = postgres.url.set(port=request.getfixturevalue("pooler_port")) if is_pooled else postgres.url
    with Database(Settings(database_url=url.render_as_string())) as reader, ThreadPoolExecutor(1) as pool:

        def read_directly():
            return list(state.read_revisions(reader, [name])[1])

        def read():
            with reader.reading() as connection:
                return list(users.ids_of(connection, [name]))

        for attempt in (read_directly, read):
            assert attempt() == [name]
            with postgres.writing() as connection:
                connection.exec_driver_sql("LOCK TABLE users")
                assert isinstance(pool.submit(attempt).exception(timeout=20), Busy)
            assert attempt() == [name]
        with reader.reading() as connection:
            assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "0"


def test_postgresql_compiles_no_query(postgres):
    query = select(func.current_setting("jit"))
    assert postgres.fetch_direct(query, {}) == [("off",)]
    for transaction in (postgres.snapshot, postgres.writing):
        with transaction() as connection:
            assert connection.scalar(query) == "off"


def test_two_first_writes_of_a_users_feature_give_it_one_type(database):
    with pytest.raises(Invalid, match="'zone' holds one label"):
        overlap(
            database,
            lambda connection: user_features.write(connection, {"ann": {"zone": "north"}}),
            lambda connection: user_features.write(connection, {"bo": {"zone": 7}}),
        )


def test_a_users_feature_keeps_its_type_while_it_passes_to_another_user(postgres):
    def describe(user, value, **options):
        with postgres.writing(**options) as connection:
            user_features.write(connection, {user: {"zone": value}})

    describe("ann", "north")
    with postgres.writing() as connection:
        user_features.write(connection, {"bo": {"zone": "south"}})
        describe("cy", "east", wait=0.05)
        describe("cy", None)
        describe("ann", None)
        with pytest.raises(Busy):
            describe("di", 7, wait=0.05)
