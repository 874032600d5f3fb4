from concurrent.futures import ThreadPoolExecutor

import pytest

from priorly.service.errors import Conflict, NotFound
from priorly.service.store import models, state, trainings
from priorly.service.store.trainings import LeaseLost

EXPIRED = -1


def publish(connection, lease):
    version = models.add(connection, memoryview(b"model"), format=1, quick=False, ratings=1, report={})
    trainings.succeed(connection, lease, version)
    models.make_live(connection, version)
    return version


def test_requests_that_arrive_together_become_one_training_with_one_worker(do):
    with ThreadPoolExecutor(6) as pool:
        asked = list(pool.map(lambda n: do(trainings.request, "asked", quick=n != 3), range(12)))
        leases = list(pool.map(lambda _: do(trainings.claim, 60), range(6)))
    [lease] = filter(None, leases)
    assert {training.id for training in asked} == {lease.training}
    assert not lease.quick
    assert do(trainings.request, "asked again").id != lease.training
    assert do(trainings.claim, 60) is None


def test_a_worker_that_lost_its_lease_can_never_publish(do):
    training = do(trainings.request, "asked")
    first, second = do(trainings.claim, EXPIRED), do(trainings.claim, 60)
    assert first.training == second.training == training.id
    with pytest.raises(LeaseLost):
        do(trainings.renew, first, 60, "late", 0.5)
    with pytest.raises(LeaseLost):
        do(publish, first)
    do(trainings.fail, first, "too late to matter")
    assert do(models.every) == []
    assert do(publish, second) == do(trainings.get, training.id).model_version == do(state.shared_revisions).model


def test_a_late_heartbeat_alone_loses_no_training(do):
    do(trainings.request, "asked")
    assert do(publish, do(trainings.claim, EXPIRED)) == do(state.shared_revisions).model


def test_a_training_that_kills_every_worker_is_given_up_but_one_handed_back_is_not(do):
    training = do(trainings.request, "asked")
    for _ in range(5):
        do(trainings.release, do(trainings.claim, 60))
    assert [do(trainings.claim, EXPIRED) is not None for _ in range(4)] == [True, True, True, False]
    assert "3 attempts" in do(trainings.get, training.id).error


def test_a_cancelled_training_publishes_nothing_and_a_finished_one_cannot_be_cancelled(do):
    do(trainings.request, "asked")
    lease = do(trainings.claim, 60)
    assert do(trainings.cancel, lease.training).status == "cancelled"
    with pytest.raises(LeaseLost):
        do(publish, lease)
    do(trainings.request, "asked")
    do(publish, lease := do(trainings.claim, 60))
    with pytest.raises(Conflict, match="succeeded"):
        do(trainings.cancel, lease.training)


def test_the_last_few_models_and_the_live_one_are_kept_and_versions_only_rise(do):
    def train():
        do(trainings.request, "asked")
        return do(publish, do(trainings.claim, 60))

    def kept(**rule):
        do(models.prune, **rule)
        return [model.version for model in do(models.every)]

    assert [train() for _ in range(4)] == [1, 2, 3, 4]
    assert do(models.previous) == 3
    do(models.make_live, 1)
    assert kept(keep=2, seconds=1000) == [4, 3, 1]
    with pytest.raises(NotFound, match="4, 3, 1"):
        do(models.make_live, 2)
    assert kept(keep=2, seconds=-1) == [1]
    assert train() == 5


def test_a_large_model_comes_back_whole(do):
    data = bytes(range(256)) * 70_000
    version = do(models.add, memoryview(data), format=1, quick=False, ratings=1, report={})
    assert do(lambda connection: b"".join(models.chunks(connection, version))) == data


def test_a_model_from_after_an_erasure_is_kept_while_one_from_before_is_live_and_then_takes_over(do):
    def add():
        erasures = do(state.erasures)
        return do(models.add, memoryview(b"model"), format=1, quick=False, ratings=1, report={}, erasures=erasures)

    def kept(**rule):
        do(models.prune, **rule)
        return {model.version: model.live for model in do(models.every)}

    do(models.make_live, add())
    do(state.count_erasure)
    add(), add()
    assert kept(keep=0, seconds=1000) == {3: False, 1: True}
    assert do(models.live_predates_erasure)
    assert kept(keep=3, seconds=-1) == {3: True}
    assert not do(models.live_predates_erasure)
