"""Training on a real local Dask cluster."""

import os
import signal
import socket

import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_equal

from priorly.model import sampling
from priorly.model.data import ModelError
from priorly.model.numerics.shards import Shards
from priorly.model.ratings.training import train_rating_model
from priorly.model.storage import encode
from priorly.model.training import train
from priorly.service.settings import Settings
from priorly.service.store import events
from priorly.service.store.events import Batch
from priorly.service.worker.dask_executor import dask_executor
from priorly.service.worker.training_data import training_data
from tests.model.tastes import stars


def local_cluster(workers):
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def holders(client, shards):
    found = client.who_has()
    return [found[handle.future.key][0] for (handle,) in shards.handles]


def test_the_model_equals_the_local_one_though_a_worker_is_killed(database, database_url, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1200)
    monkeypatch.setattr(sampling, "SHARD_ROWS", 600)
    rated, settings = stars(users=300, mood=0.1).dataset.ratings, Settings(database_url=database_url)
    rows = zip(map(str, rated.users), map(str, rated.items), rated.values.tolist(), rated.times.tolist(), strict=True)
    with database.writing() as connection:
        events.write_ratings(connection, Batch.of(list(rows)))
    with training_data(database, settings, lambda: None) as read:
        local = train(read.dataset, read.rest, quick=True)
    assert len(read.rest) == 4
    assert local.ratings.item_counts.sum() == len(rated)

    with local_cluster(2) as cluster, Client(cluster) as client:
        on_dask = settings.model_copy(update={"dask_scheduler": cluster.scheduler_address})
        with training_data(database, on_dask, lambda: None) as read:
            assert read.rest.sum(lambda shard: len(shard.ratings)) + len(read.dataset.ratings) == len(rated)
            before, killed = holders(client, read.rest), []
            # What is read again after the kill must be of the same moment.
            with database.writing() as connection:
                events.write_ratings(connection, Batch.of([(str(user), "0", 1.0, 1.7e9) for user in range(300)]))

            def kill_one(stage, done):
                if done > 0.2 and not killed:
                    killed.append(client.run(os.getpid, workers=before[:1])[before[0]])
                    os.kill(killed[0], signal.SIGKILL)

            remote = train(read.dataset, read.rest, quick=True, progress=kill_one)
            list(read.rest.each(len))
            after = holders(client, read.rest)
    assert killed
    assert len(set(before)) == 2
    assert [now == then for now, then in zip(after, before, strict=True)] == [then != before[0] for then in before]
    assert_equal(encode(remote), encode(local))


def test_a_cluster_with_no_worker_fails_the_training_with_the_cause():
    with (
        local_cluster(0) as cluster,
        dask_executor(cluster.scheduler_address, patience=2) as executor,
        pytest.raises(ModelError, match="no worker"),
    ):
        train_rating_model(stars(users=20).dataset, rest=Shards(executor))


def test_a_scheduler_that_cannot_be_reached_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ModelError, match=address), dask_executor(address, patience=0.3):
            pass
