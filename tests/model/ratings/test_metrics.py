"""The figures, the baseline and the splits, on cases small enough to work by hand."""

from dataclasses import asdict

import numpy as np
import pytest

from priorly.model.data import UNKNOWN_ITEM, Ratings, Scale
from priorly.model.data.splits import histories_of, random_split, time_split
from priorly.model.ratings import metrics
from priorly.model.ratings.baseline import predict_baseline
from priorly.model.ratings.calibration.levels import Levels
from tests.model.tastes import ratings_of


def test_the_figures_of_two_predictions():
    levels = Levels.of(np.array([1.0, 2, 3]), Scale(1, 3))
    predictions = levels.summarise(np.array([[0.02, 0.18, 0.8], [0.25, 0.5, 0.25]]), np.ones(2), distribution=True)
    truth = np.array([1.0, 2])
    assert asdict(metrics.score(truth, predictions, levels.values)) == pytest.approx(
        {
            "ratings": 2,
            "rmse": 1.78 / 2**0.5,
            "mae": 0.89,
            "nmae": 9 / 8,
            "log_loss": -np.log(0.02 * 0.5) / 2,
            "variance_ratio": 1.78**2 / (0.2116 + 0.5),
            "coverage": 0.5,
        }
    )
    assert list(map(asdict, metrics.error_by_confidence(truth, predictions, 5))) == [
        pytest.approx({"predicted_rmse": 0.46, "rmse": 1.78, "ratings": 1}),
        pytest.approx({"predicted_rmse": 0.5**0.5, "rmse": 0, "ratings": 1}),
    ]


def test_the_baseline_adds_a_users_and_an_items_offset():
    ratings = ratings_of([(user, item, 2 + user % 2 + 2 * (item % 2)) for user in range(200) for item in range(200)])
    predicted = predict_baseline(ratings, Scale(1, 5), np.array([0, 1, 999, 0]), np.array([0, 1, 1, UNKNOWN_ITEM]))
    assert predicted == pytest.approx([2, 5, 4.5, 3], abs=0.05)


def timed_ratings():
    rng = np.random.default_rng(0)
    times = np.where(rng.random(6000) < 0.2, np.nan, rng.random(6000))
    return Ratings(rng.integers(1000, size=6000), np.arange(6000), np.ones(6000), times)


def test_a_random_split_has_its_share_and_follows_its_seed():
    held = random_split(timed_ratings(), 0.1)
    assert held.sum() == 600
    assert (held == random_split(timed_ratings(), 0.1)).all()
    assert (held != random_split(timed_ratings(), 0.1, seed=1)).any()


def test_a_split_by_time_holds_out_each_users_latest_in_proportion():
    ratings = timed_ratings()
    held = time_split(ratings, 0.1)
    assert held.sum() / (~np.isnan(ratings.times)).sum() == pytest.approx(0.1, abs=0.01)
    for past, future in zip(histories_of(ratings[~held], 1000), histories_of(ratings[held], 1000), strict=True):
        if len(future.times):
            assert np.nanmax(past.times) < future.times.min()
