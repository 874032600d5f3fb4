"""Crashes, a database that is away or busy, and backups."""

import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.deployment import Deployment, wait_for
from tests.postgres import Cluster, find_binaries
from tests.shop import predict, problem, rate, ratings_of, stock, top, version

OPERATIONS = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


@pytest.fixture
def trained(deployment):
    server = deployment.serve("--no-worker")
    stock(server)
    deployment.run("train", "--quick")
    wait_for(lambda: version(server))
    return server


def test_a_crash_loses_no_rating_and_changes_no_answer(deployment, trained):
    rate(trained, "survivor", "noir-1", 5, rated_at="2025-05-01")
    before = predict(trained, "survivor", "noir-9")
    deployment.kill(trained.process)
    server = deployment.serve("--no-worker")
    assert ratings_of(server, "survivor") == {"noir-1": 5}
    assert predict(server, "survivor", "noir-9") == before


def test_the_documented_backup_and_restore_bring_back_ratings_keys_and_model(
    deployment, trained, database_kind, new_database_url, tmp_path
):
    key = trained.call("POST", "/v1/admin/keys", {"role": "read"})["key"]
    target = new_database_url(database_kind)
    commands = re.search(rf"<!-- backup: {database_kind} -->\n```sh\n(.*?)```", OPERATIONS, re.DOTALL)[1]
    if database_kind == "sqlite":
        commands = commands.replace("priorly.db", deployment.database_url.removeprefix("sqlite:///"))
        commands = commands.replace("restored.db", target.removeprefix("sqlite:///"))
    else:
        commands = f"PATH={find_binaries()}:$PATH\n{commands}"
    subprocess.run(
        ["bash", "-ec", commands],
        env=deployment.env | {"NEW_DATABASE_URL": target},
        cwd=tmp_path,
        check=True,
        umask=0o022,
    )
    assert (tmp_path / ("backup.db" if database_kind == "sqlite" else "priorly.dump")).stat().st_mode & 0o077 == 0

    (tmp_path / "restored").mkdir()
    with Deployment(target, tmp_path / "restored") as restored:
        server = restored.serve("--no-worker")
        assert restored.run("export").stdout == deployment.run("export").stdout
        assert predict(server, 0, "noir-9") == predict(trained, 0, "noir-9")
        assert server.get("/v1/about", headers={"Authorization": f"Bearer {key}"}).json()["role"] == "read"
        assert rate(server, "after", "restoring", 3)["applied"]


@pytest.mark.usefixtures("cluster")
def test_while_postgresql_is_down_requests_get_503_and_then_all_resumes(tmp_path):
    with Cluster(password="kept-secret") as cluster, Deployment(cluster.url(), tmp_path) as deployment:
        server = deployment.serve()
        rate(server, "ann", "x", 5)
        cluster.crash()
        for answer in (
            server.get("/v1/users/ann/recommendations"),
            server.put("/v1/items/y", json={}),
            server.get("/readyz"),
        ):
            assert problem(answer, 503)["type"] == "urn:priorly:unavailable"
            assert answer.headers["retry-after"]
        assert server.get("/healthz").status_code == 200
        refused = deployment.run("export", check=False)
        assert "not answering" in refused.stderr
        cluster.start()
        assert ratings_of(server, "ann") == {"x": 5}
        server.call("POST", "/v1/admin/trainings")
        wait_for(lambda: version(server))
        assert "kept-secret" not in server.process.log.read_text() + refused.stderr


def test_while_sqlite_is_locked_reads_go_on_and_writers_wait_and_then_get_503(sqlite_deployment):
    server = sqlite_deployment.serve("--no-worker", write_wait=2)
    rate(server, "ann", "x", 5)
    with closing(sqlite3.connect(sqlite_deployment.folder / "priorly.db")) as importer, ThreadPoolExecutor(50) as pool:
        importer.execute("BEGIN IMMEDIATE")
        writes = [pool.submit(server.put, f"/v1/users/{n}/ratings/y", json={"rating": 3}) for n in range(50)]
        assert top(server, user_id="bo") == ["x"]
        assert {problem(write.result(), 503)["detail"][:20] for write in writes} == {"The database is busy"}
        patient = pool.submit(rate, server, "cy", "y", 3)
        assert ratings_of(server, "ann") == {"x": 5}
        importer.rollback()
        assert patient.result()["applied"]
