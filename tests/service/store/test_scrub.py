"""What was erased is in none of SQLite's files."""

import random
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import select

from priorly.service.settings import Settings
from priorly.service.store import cursors, events, tables, users
from priorly.service.store.database import Database
from priorly.service.store.scrub import Scrubber
from tests.deployment import wait_for
from tests.shop import interact, rate, ratings_of


def stored_bytes(folder):
    # Another process reads them, since closing a file here would drop this process's SQLite locks on it.
    return subprocess.check_output(["cat", folder / "priorly.db", folder / "priorly.db-wal"])


@pytest.fixture
def database(tmp_path):
    with Database.open(Settings(database_url=f"sqlite:///{tmp_path}/priorly.db")) as opened:
        yield opened


def write(database, names):
    with database.writing() as connection:
        events.write_ratings(connection, events.Batch.of([(name, "a", 3, None) for name in names]))


def test_an_erased_or_merged_user_and_a_purged_item_leave_the_files(sqlite_deployment, tmp_path):
    server = sqlite_deployment.serve("--no-worker")
    for user, item in (("gone-erased", "a"), ("gone-merged", "b"), ("stays", "gone-purged"), ("gone-while-read", "a")):
        rate(server, user, item, 4)
    interact(server, "gone-erased", "a", "viewed", list_id="gone-list")
    interact(server, "stays", "gone-purged", "viewed", list_id="gone-list")
    for name, *request in (
        (b"gone-erased", "DELETE", "/v1/users/gone-erased"),
        (b"gone-merged", "POST", "/v1/users/stays/merge", {"from_user_id": "gone-merged"}),
        (b"gone-purged", "DELETE", "/v1/items/gone-purged?purge=true"),
    ):
        assert name in stored_bytes(tmp_path)
        server.call(*request)
        wait_for(lambda name=name: name not in stored_bytes(tmp_path))

    with closing(sqlite3.connect(tmp_path / "priorly.db")) as reader:
        reader.execute("BEGIN")
        before = reader.execute("SELECT name FROM users").fetchall()
        server.call("DELETE", "/v1/users/gone-while-read")
        rate(server, "stays", "c", 2)
        assert reader.execute("SELECT name FROM users").fetchall() == before
    wait_for(lambda: b"gone-" not in stored_bytes(tmp_path))
    assert ratings_of(server, "stays") == {"b": 4, "c": 2}


def test_a_reader_is_not_waited_for_and_the_next_process_finishes_the_job(database, tmp_path):
    write(database, ["gone-erased"])
    with database.snapshot() as reader:
        users.names(reader)
        with database.writing() as connection:
            users.erase(connection, "gone-erased")
        Scrubber(database).step()
        write(database, ["stays"])
        assert b"gone-erased" in stored_bytes(tmp_path)
    with Database(Settings(database_url=str(database.url))) as restarted:
        Scrubber(restarted).step()
    assert b"gone-erased" not in stored_bytes(tmp_path)


def test_no_stray_copy_stays_in_a_page_and_all_else_is_kept(database, tmp_path):
    rng = random.Random(1)
    names = [f"id-{rng.getrandbits(48):012x}" + "x" * rng.randrange(25) for _ in range(8_000)]
    write(database, names)
    gone, kept = names[:1_500], names[1_500:]
    with database.writing() as connection:
        token = cursors.add(connection, b"cursor", [len(names)], 60)
        for name in gone:
            users.erase(connection, name)
        before = connection.execute(select(tables.users)).all()
    Scrubber(database).step()
    assert set(re.findall(rb"id-[0-9a-f]{12}", stored_bytes(tmp_path))) >= {name[:15].encode() for name in kept}
    assert not set(re.findall(rb"id-[0-9a-f]{12}", stored_bytes(tmp_path))) & {name[:15].encode() for name in gone}
    with database.reading() as connection:
        assert connection.execute(select(tables.users)).all() == before
        assert cursors.get(connection, token) == b"cursor"
        checks = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("integrity_check", "foreign_keys")]
        assert checks == ["ok", 1]
