import shutil
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import update

from priorly.model.data import InteractionKind, ModelError, Ratings, Scale
from priorly.model.training import train
from priorly.service.cli.train import train_and_report
from priorly.service.serving import monitor
from priorly.service.serving.live_model import load_live_model
from priorly.service.serving.responder import Responder
from priorly.service.serving.view import build_view
from priorly.service.settings import Settings
from priorly.service.store import events, histories, item_writes, models, state, trainings, users
from priorly.service.store.tables import model_chunks
from priorly.service.worker import job
from priorly.service.worker.foreground import train_now
from tests import shop
from tests.service.store.logs import write


@pytest.fixture
def settings(tmp_path):
    return Settings(model_cache=tmp_path / "cache")


@pytest.fixture
def run(database, settings):
    rows = [(str(row["user_id"]), row["item_id"], row["rating"], None) for row in shop.ratings(100)]
    with database.writing() as connection:
        events.write_ratings(connection, events.Batch.of(rows))
    return lambda: train_now(database, settings, quick=True, show=lambda *_: None)


def raising(error):
    def fit(*_, **__):
        raise error

    return fit


def worse_than_the_baseline(dataset, rest, **options):
    model = train(dataset, rest, **options)
    report = model.ratings.report
    report = replace(report, held_out=replace(report.held_out, rmse=2 * report.baseline.rmse))
    return replace(model, ratings=replace(model.ratings, report=report))


def on_values_that_are_not_finite(dataset, rest, **options):
    ratings = dataset.ratings
    broken = Ratings(ratings.users, ratings.items, np.where(ratings.items == 0, np.nan, ratings.values), ratings.times)
    with np.errstate(all="ignore"):
        return train(replace(dataset, ratings=broken), **options)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (raising(MemoryError()), "ran out of memory"),
        (raising(ModelError("The fit is not finite.")), "not finite"),
        (raising(ZeroDivisionError("by zero")), "ZeroDivisionError: by zero"),
        (worse_than_the_baseline, "clearly worse"),
        (on_values_that_are_not_finite, "No model was published"),
    ],
)
def test_a_bad_fit_is_never_published_and_the_training_says_why(database, run, monkeypatch, fit, cause):
    good = run()
    monkeypatch.setattr(job, "train", fit)
    bad = run()
    assert (bad.status, bad.model_version) == ("failed", None)
    assert cause in bad.error
    with database.reading() as connection:
        assert [(model.version, model.live) for model in models.every(connection)] == [(good.model_version, True)]


def test_a_quick_model_of_a_small_shop_finds_tastes_that_only_the_ratings_show(database, run):
    run()
    with database.reading() as connection:
        report = models.live(connection).report
    assert report["held_out"]["rmse"] < 0.8 * report["baseline"]["rmse"]


def test_a_damaged_model_is_passed_over_and_replaced(database, settings, run):
    first, second = run().model_version, run().model_version
    with database.writing() as connection:
        connection.execute(update(model_chunks).where(model_chunks.c.version == second).values(data=b"rot"))
    assert load_live_model(database, settings).version == first
    with database.reading() as connection:
        assert [(model.damaged, model.live) for model in models.every(connection)] == [(True, False), (False, True)]
        assert trainings.latest(connection, 1)[0][1:3] == ("queued", f"model {second} is damaged")


def test_the_shared_copy_of_a_model_is_only_a_cache(database, settings, run):
    run()
    load_live_model(database, settings)
    version = run().model_version
    load_live_model(database, settings)
    [copy] = settings.model_cache.glob("*/*")
    whole = copy.read_bytes()
    copy.write_bytes(whole[:-1] + b"!")
    assert load_live_model(database, settings).version == version
    assert copy.read_bytes() == whole
    shutil.rmtree(settings.model_cache)
    settings.model_cache.write_text("a file, where no folder can be made")
    assert load_live_model(database, settings).version == version


def test_a_model_whose_ratings_the_scale_no_longer_holds_does_not_answer(database, settings, run):
    version = run().model_version
    live = load_live_model(database, settings)
    with database.writing(alone=True) as connection:
        state.set_scale(connection, Scale(0, 10))
    view = build_view(database, live, None, 0)
    assert view.version == version
    with database.writing(alone=True) as connection:
        for row in shop.ratings(100):
            if row["rating"] == 1:
                histories.delete_rating(connection, str(row["user_id"]), row["item_id"])
        state.set_scale(connection, Scale(2, 10))
    assert build_view(database, live, view, 0).version is None


@pytest.mark.parametrize("erase", [lambda c: users.erase(c, "0"), lambda c: item_writes.purge(c, "noir-1")])
def test_a_model_predates_an_erasure_or_a_purge_that_came_while_it_was_trained(database, run, monkeypatch, erase):
    def train_and_erase(dataset, rest, **options):
        with database.writing(alone=True) as connection:
            histories.merge(connection, "1", "2")
            erase(connection)
        return train(dataset, rest, **options)

    monkeypatch.setattr(job, "train", train_and_erase)
    # The second time, there is nothing left to erase.
    for expected in (True, False):
        run()
        with database.reading() as connection:
            assert models.live_predates_erasure(connection) is expected


@pytest.mark.parametrize("kind", InteractionKind)
def test_a_single_interaction_of_any_kind_makes_a_model_that_claims_nothing_of_ratings(
    database, settings, kind, capsys
):
    with database.writing() as connection:
        write(connection, [("ann", "x", kind, None)])
    train_and_report(database, settings, quick=False)
    printed = capsys.readouterr().out
    assert "Model 1 is live: 1 interaction in" in printed
    assert "RMSE" not in printed

    with database.writing(alone=True) as connection:
        state.set_scale(connection, Scale(0, 100))
        events.write_ratings(connection, events.Batch.of([("ann", "x", 90, None)]))
    view = build_view(database, load_live_model(database, settings), None, 0)
    assert view.version == 1
    responder = Responder(database, view, state.read_revisions(database, ["ann"])[1])
    assert monitor.score(responder, monitor.arrivals(1, [("ann", "x", 90, None)], [0]))[0] == 0
