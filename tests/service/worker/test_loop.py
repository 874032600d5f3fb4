"""Real workers beside a real server."""

import multiprocessing.util
import os
import signal
import threading

import psutil
import pytest
from sqlalchemy import update

from priorly.model.storage import FORMAT
from priorly.service.settings import Settings
from priorly.service.store import models, tables
from priorly.service.store.database import Database
from priorly.service.worker.loop import Worker
from tests.deployment import wait_for
from tests.shop import finished, interact, predict, problem, purchases, rate, stock, version


def history(server):
    return server.call("GET", "/v1/admin/trainings")["trainings"][::-1]


def training_process(worker):
    """The worker's child, stopped before it can finish."""
    child = wait_for(
        lambda: next(
            (c for c in psutil.Process(worker.pid).children() if "--multiprocessing-fork" in c.cmdline()), None
        )
    )
    child.suspend()
    return child


def test_the_worker_trains_by_itself_and_models_go_live_with_no_failed_request(deployment):
    server = deployment.serve("--workers", 2, retrain_interval="1s")
    stock(server)
    done, answers = threading.Event(), []

    def read():
        while not done.wait(0.02):
            answers.append(server.get("/v1/users/0/recommendations").status_code)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        wait_for(lambda: version(server) == 2)
        assert [(t["reason"], t["quick"]) for t in history(server)] == [
            ("there is no model", True),
            ("the live model is a quick one", False),
        ]
        before = predict(server, 0, "noir-1")
        rate(server, "fresh", "noir-1", 1)
        wait_for(lambda: version(server) == 3)
        assert history(server)[-1]["reason"] == "the data changed"
        assert predict(server, 0, "noir-1")["item_ratings"] == before["item_ratings"] + 1
        assert server.call("POST", "/v1/admin/rollback")["version"] == 2
        wait_for(lambda: predict(server, 0, "noir-1") == before)
        assert finished(server, server.call("POST", "/v1/admin/trainings"))["model_version"] == 4
    finally:
        done.set()
        reader.join()
    assert set(answers) == {200}
    route = 'method="GET",route="/v1/users/{user}/recommendations",status="200"'
    counted = f"priorly_requests_total{{{route}}} {len(answers)}.0"
    wait_for(lambda: counted in server.get("/metrics").text)
    assert [model["version"] for model in server.call("GET", "/v1/admin/models")["models"]] == [4, 3, 2]
    problem(server.post("/v1/admin/rollback", json={"version": 1}), 404)

    family = psutil.Process(server.process.pid).children(recursive=True)
    server.process.terminate()
    assert server.process.wait(60) == 0
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in family))


@pytest.fixture
def asked(deployment):
    """A server with ratings, and a training that waits for a worker."""
    server = deployment.serve("--no-worker")
    stock(server)
    return server, server.call("POST", "/v1/admin/trainings")


def test_another_worker_takes_over_from_one_that_is_stopped_or_dies(deployment, asked):
    server, training = asked
    stopped = deployment.start("worker", lease="1h")
    training_process(stopped)
    stopped.terminate()
    assert stopped.wait(60) == 0
    killed = deployment.start("worker", lease=1)
    training_process(killed)
    deployment.kill(killed)
    deployment.start("worker")
    ended = finished(server, training)
    assert (ended["status"], ended["attempts"]) == ("succeeded", 2)


def test_a_training_that_is_killed_or_cancelled_ends_and_the_worker_goes_on(deployment, asked):
    server, training = asked
    worker = deployment.start("worker")
    os.kill(training_process(worker).pid, signal.SIGKILL)
    assert "memory" in finished(server, training)["error"]
    assert "memory" in server.call("GET", "/v1/admin/status")["summary"]

    training = server.call("POST", "/v1/admin/trainings")
    child = training_process(worker)
    assert server.call("POST", f"/v1/admin/trainings/{training['id']}/cancel")["status"] == "cancelled"
    wait_for(lambda: not child.is_running())
    assert version(server) is None
    assert finished(server, server.call("POST", "/v1/admin/trainings"))["status"] == "succeeded"


def test_a_training_that_is_killed_as_it_starts_ends_and_the_worker_goes_on(deployment, asked, monkeypatch):
    server, training = asked
    spawn = multiprocessing.util.spawnv_passfds

    def spawn_and_kill(path, arguments, descriptors):
        pid = spawn(path, arguments, descriptors)
        if "--multiprocessing-fork" in arguments:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            worker.stop()
        return pid

    monkeypatch.setattr(multiprocessing.util, "spawnv_passfds", spawn_and_kill)
    settings = Settings(database_url=deployment.database_url)
    with Database(settings) as database:
        worker = Worker(settings, database)
        worker.run()
    assert "memory" in finished(server, training)["error"]


def test_three_ratings_are_enough_and_erasing_them_all_removes_the_models(sqlite_deployment):
    server = sqlite_deployment.serve()
    for user, item, rating in (("ann", "x", 5), ("ann", "y", 2), ("bo", "x", 4)):
        rate(server, user, item, rating)
    assert finished(server, server.call("POST", "/v1/admin/trainings"))["status"] == "succeeded"
    answer = wait_for(lambda: version(server) and predict(server, "bo", "y"))
    assert (answer["basis"], answer["variance"] > 0.2) == ("personal", True)
    for user in ("ann", "bo"):
        server.call("DELETE", f"/v1/users/{user}")
    wait_for(lambda: version(server) is None)
    assert server.call("GET", "/v1/admin/models")["models"] == []
    assert list((sqlite_deployment.folder / "priorly.db-models").iterdir()) == []


def test_a_rollback_past_an_erasure_does_not_last_on_a_quiet_service(sqlite_deployment):
    server = sqlite_deployment.serve(keep_models=9)
    for user in ("ann", "bo", "cy"):
        rate(server, user, "x", 4)
    before = finished(server, server.call("POST", "/v1/admin/trainings"))["model_version"]
    server.call("DELETE", "/v1/users/ann")
    clean = finished(server, server.call("POST", "/v1/admin/trainings"))["model_version"]
    server.call("POST", "/v1/admin/rollback", {"version": before})
    wait_for(lambda: version(server) > clean)
    assert history(server)[-1]["reason"] == "the live model predates an erasure"


def test_a_model_in_an_older_format_answers_until_the_worker_has_replaced_it(sqlite_deployment):
    server = sqlite_deployment.serve("--no-worker")
    for user in ("ann", "bo", "cy"):
        rate(server, user, "x", 4)
    sqlite_deployment.run("train")
    wait_for(lambda: version(server) == 1)
    with Database(Settings(database_url=sqlite_deployment.database_url)) as database:
        with database.writing() as connection:
            connection.execute(update(tables.models).values(format=FORMAT - 1))
        sqlite_deployment.start("worker")

        def is_replaced():
            assert predict(server, "ann", "x")["basis"] == "personal"
            return version(server) == 2

        wait_for(is_replaced)
        with database.reading() as connection:
            assert models.live(connection).format == FORMAT
    assert [training["reason"] for training in history(server)[1:]] == ["the live model is stored in an older format"]


def test_the_worker_trains_on_interactions_alone_and_expires_old_ones(deployment):
    server = deployment.serve()
    rows = [row | {"kind": "viewed"} for row in purchases()]
    server.call("POST", "/v1/interactions", {"interactions": rows})
    wait_for(lambda: version(server) == 2)
    status = server.call("GET", "/v1/admin/status")
    assert status["summary"] == f"Model 2 is live, trained on {len(rows):,} interactions."
    assert (status["interactions"], status["model"]["interactions"]) == (len(rows), len(rows))
    assert f"priorly_interactions {len(rows)}.0" in server.get("/metrics").text
    assert server.call("GET", "/v1/about")["levels"] is None

    interact(server, "recent", "noir-1", "viewed")
    server.call("PUT", "/v1/admin/scenarios/home", {"options": {}})
    server.call("GET", "/v1/users/recent/recommendations?scenario=home")

    def impressions():
        return server.call("GET", "/v1/admin/scenarios/home/results")["variants"][0]["lists"]

    wait_for(impressions)
    deployment.start("worker", keep_interactions_for="30d", keep_impressions_for=0.1)
    wait_for(lambda: not impressions())
    wait_for(lambda: server.call("GET", "/v1/admin/status")["interactions"] == 1)
    # With nothing left to learn from, the models go.
    server.call("DELETE", "/v1/users/recent")
    wait_for(lambda: version(server) is None)
