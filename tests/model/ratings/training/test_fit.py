"""Whole trainings on generated users."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from priorly.model.data import Dataset, History, ModelError, Scale
from priorly.model.ratings import metrics
from priorly.model.ratings.training import FULL, PAPER, ModelPart, train_rating_model
from priorly.model.storage.ratings import encode
from tests.model.tastes import NOW, ratings_of, stars, world

ONE_FOLD = replace(FULL, folds=1)


@pytest.mark.parametrize("recipe", [ONE_FOLD, PAPER], ids=["full", "paper"])
def test_a_known_f0_and_k_are_recovered(recipe):
    generated = world(users=6000, items=24, each=14)
    model, rows = train_rating_model(generated.dataset, recipe=recipe), np.arange(24)
    assert np.abs(model.posterior(History()).means(NOW) - generated.mean).max() < 0.08
    kernel = model.prior.covariance(rows, rows)
    assert np.linalg.norm(kernel - generated.kernel) < 0.12 * np.linalg.norm(generated.kernel)


def test_more_steps_do_not_lead_away_from_the_truth_when_everyone_rates_everything():
    generated, rows = world(users=8000, items=12, each=12), np.arange(12)

    def miss(parts):
        recipe = replace(PAPER, parts=parts, strength=FULL.strength, iterations=2, refit_iterations=15, held_out=100)
        return np.linalg.norm(
            train_rating_model(generated.dataset, recipe=recipe).prior.covariance(rows, rows) - generated.kernel
        )

    assert miss({ModelPart.SPARSITY}) < 1.1 * miss(set())


def test_features_that_matter_get_weight_and_the_others_fade():
    weights = train_rating_model(world(items=200, each=40).dataset, recipe=replace(PAPER, iterations=0)).report.weights
    assert weights["feature: genre"] > 0.15
    assert weights["feature: year"] < 0.03


def test_time_effects_are_learnt_where_ratings_have_times():
    generated = world(mood=0.4, each=30)
    timed, untimed = (
        train_rating_model(generated.dataset, recipe=replace(ONE_FOLD, parts=parts))
        for parts in (FULL.parts, FULL.parts - {ModelPart.TIME})
    )
    assert timed.prior.time_kernel.variance == pytest.approx(0.4, abs=0.15)
    with_time, without = (metrics.rmse(generated.test.values, generated.predict(p).rating) for p in (timed, untimed))
    assert with_time < 0.9 * without


def test_the_same_data_gives_the_same_model_in_any_order_on_any_number_of_cores(monkeypatch):
    dataset = stars(users=300, items=600, each=40, mood=0.1).dataset
    shuffled = replace(dataset, ratings=dataset.ratings[np.random.default_rng(0).permutation(len(dataset.ratings))])
    models = []
    for cores, data in ((1, dataset), (3, shuffled)):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False)
        models.append(encode(train_rating_model(data, recipe=replace(ONE_FOLD, iterations=2, refit_iterations=1))))
    assert models[0].keys() == models[1].keys()
    for name, array in models[0].items():
        assert_array_equal(array, models[1][name], name)


@pytest.mark.parametrize("quick", [False, True])
def test_the_report_is_json_and_foretells_the_error_on_new_ratings(quick):
    generated = stars(users=1000)
    model = train_rating_model(generated.dataset, quick=quick)
    report = json.loads(json.dumps(model.report.to_json(), allow_nan=False))
    real = metrics.rmse(generated.test.values, generated.predict(model).rating)
    assert report["held_out"]["rmse"] == pytest.approx(real, rel=0.08)
    assert report["held_out"]["rmse"] < report["baseline"]["rmse"]
    assert sum(group["ratings"] for group in report["calibration"]) == report["held_out"]["ratings"]
    assert quick or report["curve"][-1]["rmse"] < report["curve"][0]["rmse"]


def test_progress_rises_to_one_and_may_cancel():
    dataset, fractions = stars(users=50).dataset, []
    train_rating_model(dataset, progress=lambda _, fraction: fractions.append(fraction))
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)

    def cancel(_, fraction):
        if fraction > 0.2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train_rating_model(dataset, progress=cancel)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no ratings"),
        ([(0, 0, np.nan)], "a number from 1 to 5"),
        ([(0, 0, 6)], "a number from 1 to 5"),
        ([(0, 2, 3)], "one of the 2 items"),
        ([(0, 1, 3), (0, 1, 4)], "two ratings of one item"),
    ],
)
def test_data_that_cannot_be_learnt_from_is_refused_with_the_cause(rows, message):
    with pytest.raises(ModelError, match=message):
        train_rating_model(Dataset(ratings_of(rows), Scale(1, 5), [{}, {}]))


def test_importing_the_service_and_the_library_loads_no_numba():
    script = """
import sys
import priorly.service.api.app
from priorly.model import Recommender
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
