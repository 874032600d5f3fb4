"""Answers for users and ratings that are unlike anything a training saw."""

import numpy as np
import pytest

from priorly.model.data import Dataset, History, Scale
from priorly.model.ratings.training import train_rating_model
from tests.model.tastes import NOW, ratings_of, stars

RNG = np.random.default_rng(0)
MIXED = [
    (user, item, np.clip(round(1 + item % 5 + RNG.normal(0, 0.8)), 1, 5))
    for user in range(330)
    for item in RNG.choice(100, 20, replace=False)
]
FIVES = {
    "fifty": [(user, item, 5) for user in range(10) for item in range(5)],
    "thousands": [(user, item, 5) for user in range(200) for item in range(25)],
    "with a few slips": [(user, item, 1 if RNG.random() < 0.01 else 5) for user in range(200) for item in range(25)],
}


def fitted(rows, low=1, high=5):
    return train_rating_model(Dataset(ratings_of(rows), Scale(low, high), [{}] * 101))


def answer(model, given, item=0):
    history = History(np.arange(10, 10 + len(given)), np.array(given, float), np.full(len(given), np.nan))
    return model.posterior(history).predict(np.array([item]), NOW, distribution=True)[0]


@pytest.mark.parametrize("name", FIVES)
def test_a_users_own_ratings_move_a_prediction_anywhere_on_the_scale(name):
    model = fitted(FIVES[name])
    assert answer(model, []).probabilities.min() > 5e-4
    assert answer(model, [5] * 6).rating > 4.7
    harsh = answer(model, [1] * 6)
    assert harsh.low == 1
    assert harsh.rating < 2.5
    assert harsh.variance > 0.5
    assert answer(model, [1] * 30).rating < 1.6
    assert answer(model, [3] * 30).probabilities.argmax() == 2


def test_three_ratings_give_no_certainty():
    stranger = answer(fitted([(0, 0, 4), (0, 1, 5), (1, 0, 5)]), [], 1)
    assert stranger.variance > 0.5
    assert stranger.probabilities.min() > 0.03


def test_a_widened_scale_can_be_used_at_once_and_after_a_training():
    for model in (fitted(MIXED).on_scale(Scale(1, 10)), fitted(MIXED, 1, 10)):
        assert answer(model, [10] * 20).rating > 9
        assert answer(model, [], 4).rating == pytest.approx(4.7, abs=0.3)
    assert model.on_scale(Scale(1, 5)).levels.tolist() == [1, 2, 3, 4, 5]
    assert model.on_scale(Scale(0, 1)) is None


@pytest.mark.parametrize(("far", "low", "high"), [(500, 0, 1000), (1e9, -1e9, 1e9), (-40, -100, 100)])
def test_a_far_value_neither_stops_a_training_nor_spoils_it(far, low, high):
    model = fitted([*MIXED, (0, 100, far)], low, high)
    usual = answer(model, [1, 2, 3, 4, 5], 2)
    assert usual.rating == pytest.approx(3, abs=0.3)
    assert 0.3 < usual.variance < 1.5
    assert answer(model, [far] * 30).rating == pytest.approx(far, rel=0.15)


def test_the_confidence_is_true_while_a_service_fills():
    generated = stars(users=40, each=12, erratic=0.3).dataset
    ratings, errors, variances, trained = generated.ratings[:300], [], [], 0
    for count in range(3, len(ratings)):
        if not trained or count - trained >= max(10, 0.2 * trained):
            model, trained = (
                train_rating_model(Dataset(ratings[:count], generated.scale, generated.features)),
                count,
            )
        past = ratings[:count][ratings.users[:count] == ratings.users[count]]
        said = model.posterior(History(past.items, past.values, past.times)).predict(ratings.items[[count]], NOW)
        errors.append((said.rating[0] - ratings.values[count]) ** 2)
        variances.append(said.variance[0])
    for part in (slice(57), slice(57, None)):
        assert 0.5 < sum(errors[part]) / sum(variances[part]) < 1.5
