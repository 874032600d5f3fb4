"""Managed databases, full disks, and machines that lack something."""

import resource
import secrets
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from priorly.model.numerics.cores import quota
from priorly.service.errors import Refused
from priorly.service.processor import check_processor
from priorly.service.settings import Settings
from priorly.service.store import dataset, state, trainings
from priorly.service.store.database import Database
from priorly.service.worker.job import run_training
from tests.deployment import Deployment, wait_for
from tests.shop import problem, rate, ratings_of, top


def sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture
def url(new_database_url):
    return new_database_url("postgresql")


def tenant(url, options=""):
    """A new user who has no rights, and its URL."""
    name = f"tenant_{secrets.token_hex(4)}"
    sql(url, f"CREATE ROLE {name} LOGIN {options}", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    return name, url.replace("priorly@", f"{name}@")


def test_a_database_that_does_not_suit_is_refused_in_a_sentence(url):
    sql(url, "CREATE TABLE users (id int)")
    latin = f"latin_{secrets.token_hex(4)}"
    sql(url, f"CREATE DATABASE {latin} ENCODING 'LATIN1' TEMPLATE template0")
    for address, cause in (
        (url, '"users" already exists.*PRIORLY_DATABASE_SCHEMA'),
        (tenant(url)[1], "lacks a right .permission denied for schema public"),
        (f"{url.rpartition('/')[0]}/{latin}", "encoding is LATIN1"),
    ):
        with pytest.raises(Refused, match=cause) as refusal:
            Database.open(Settings(database_url=address), patience=600)
        assert "\n" not in str(refusal.value)


def test_a_small_plan_with_a_schema_of_its_own_and_a_read_only_spell(url, tmp_path):
    name, own_url = tenant(url, "CONNECTION LIMIT 4")
    sql(url, "CREATE TABLE users (id int)", f"CREATE SCHEMA recs AUTHORIZATION {name}")
    others = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{name}'"
    with Deployment(own_url, tmp_path) as deployment:
        server = deployment.serve("--no-worker", database_schema="recs")
        with ThreadPoolExecutor(12) as pool:
            list(pool.map(lambda user: (rate(server, user, "x", 4), top(server, user_id=user)), range(36)))
        assert sql(url, "SELECT count(*) FROM recs.ratings") == [(36,)]
        assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("users",)]

        sql(url, f"ALTER ROLE {name} SET default_transaction_read_only = on", others)
        wait_for(lambda: server.get("/readyz").json()["status"] == "read-only")
        assert "read-only" in problem(server.put("/v1/users/ann/ratings/x", json={"rating": 1}), 503)["detail"]
        assert server.call("GET", "/v1/admin/status")["summary"].startswith("The database is read-only")
        assert ratings_of(server, 0) == {"x": 4}
        sql(url, f"ALTER ROLE {name} RESET default_transaction_read_only")
        wait_for(lambda: server.get("/readyz").json() == {"status": "ok"})
        assert rate(server, "ann", "x", 1)["applied"]


def test_a_schema_is_made_if_it_is_missing_and_found_again(url):
    for _ in range(2):
        with Database.open(Settings(database_url=url, database_schema="order")) as database:
            assert state.read_revisions(database, ["ann"])[1] == {}
    assert sql(url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(0,)]


def test_a_training_under_a_statement_timeout_fails_and_says_why(url, monkeypatch):
    slow = "SET LOCAL statement_timeout = 10", "SELECT pg_sleep(5)"
    monkeypatch.setattr(dataset, "load", lambda connection, keep: list(map(connection.exec_driver_sql, slow)))
    with Database.open(settings := Settings(database_url=url)) as database:
        with database.writing() as connection:
            trainings.request(connection, "a test")
            lease = trainings.claim(connection, 60)
        run_training(database, settings, lease)
        with database.reading() as connection:
            assert "raise `statement_timeout`" in trainings.get(connection, lease.training).error


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_named_and_service_resumes_when_there_is_room(sqlite_deployment):
    server = sqlite_deployment.serve("--no-worker")
    rate(server, "ann", "x", 5)
    log_size = (sqlite_deployment.folder / "priorly.db-wal").stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (log_size, resource.RLIM_INFINITY))
    for answer in (
        server.put("/v1/users/bo/ratings/x", json={"rating": 1}),
        server.post("/v1/admin/imports/ratings", content=b"bo,x,1\n" * log_size),
    ):
        assert "disk is full" in problem(answer, 503)["detail"]
    assert "disk is full" in server.call("GET", "/readyz")["detail"]
    assert "disk is full" in server.call("GET", "/v1/admin/status")["summary"]
    assert (ratings_of(server, "ann"), ratings_of(server, "bo")) == ({"x": 5}, {})
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: server.call("GET", "/readyz") == {"status": "ok"})
    assert rate(server, "bo", "x", 1)["applied"]


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Refused, match=r"needs 3\.35 or newer"):
        Database(Settings(database_url=f"sqlite:///{tmp_path}/priorly.db"))


def test_a_processor_without_avx2_is_named(tmp_path):
    for name, line in {"old": "flags\t: sse2 avx", "new": "flags\t: avx avx2", "arm": "Features\t: fp asimd"}.items():
        (tmp_path / name).write_text(f"processor\t: 0\n{line}\n")
    for name in ("new", "arm", "absent"):
        check_processor(tmp_path / name)
    with pytest.raises(Refused, match="lacks AVX2"):
        check_processor(tmp_path / "old")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, None),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"own": "0::/a/b\n", "a/cpu.max": "300000 100000\n", "a/b/cpu.max": "max 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_threads_follow_a_containers_quota(tmp_path, files, cores):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert quota(tmp_path, tmp_path / "own") == cores
