"""Training on a real local Dask cluster."""

import os
import signal
import socket
from dataclasses import replace

import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from priorly.model.data import ModelError
from priorly.model.ratings.training import FULL, train_rating_model
from priorly.service.worker.dask_executor import dask_executor
from tests.model.tastes import stars

RECIPE = replace(FULL, folds=1, iterations=3, refit_iterations=1, anchors=25, rank=8)


def local_cluster(workers):
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


class Watched:
    """Notes which workers hold the shards before each E-step, and kills one of them before the third."""

    def __init__(self, executor, client):
        self.executor, self.client, self.homes = executor, client, []
        self.keep = executor.keep

    def run(self, function, kept, shared, heartbeat):
        if len(self.homes) == 2:
            victim = self.homes[-1][0]
            os.kill(self.client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)
        yield from self.executor.run(function, kept, shared, heartbeat)
        holders = self.client.who_has()
        self.homes.append([worker for shard in kept for worker in holders[shard.key]])


def test_the_model_equals_the_local_one_though_a_worker_is_killed():
    generated = stars(users=200, mood=0.1)
    with local_cluster(2) as cluster, Client(cluster) as client, dask_executor(cluster.scheduler_address) as executor:
        watched = Watched(executor, client)
        remote = train_rating_model(generated.dataset, recipe=RECIPE, executor=watched)
    first, second, after_the_kill, _ = watched.homes
    assert len(set(first)) == 2
    assert set(first) == set(second)
    assert second[0] not in after_the_kill
    local = train_rating_model(generated.dataset, recipe=RECIPE)
    assert_allclose(remote.prior.anchor_residuals, local.prior.anchor_residuals, atol=1e-5)
    assert_allclose(generated.predict(remote).rating, generated.predict(local).rating, atol=1e-4)


def test_a_cluster_with_no_worker_fails_the_training_with_the_cause():
    with (
        local_cluster(0) as cluster,
        dask_executor(cluster.scheduler_address, patience=2) as executor,
        pytest.raises(ModelError, match="no worker"),
    ):
        train_rating_model(stars(users=20).dataset, executor=executor)


def test_a_scheduler_that_cannot_be_reached_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ModelError, match=address), dask_executor(address, patience=0.3):
            pass
