"""What a trained model promises, on every kind of scale and on very little data."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from priorly.model.data import UNKNOWN_ITEM, Dataset, History, Scale
from priorly.model.data.splits import histories_of
from priorly.model.ratings import metrics
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.training import FULL, train_rating_model
from tests.model.tastes import NOW, ratings_of, stars, world

SCALES = {
    "whole stars": (Scale(1, 5), lambda x: np.clip(np.rint(3.3 + x), 1, 5)),
    "half stars": (Scale(0.5, 5), lambda x: np.clip(np.rint(7 + 2 * x) / 2, 0.5, 5)),
    "0 to 10": (Scale(0, 10), lambda x: np.clip(np.rint(7 + 1.8 * x), 0, 10)),
    "thumbs": (Scale(0, 1), lambda x: (x > -0.3).astype(float)),
    "continuous": (Scale(-10, 10), lambda x: 10 * np.tanh(x / 2)),
    "a narrow part of a wide scale": (Scale(0, 10_000), lambda x: 9000 + 3 * x),
}
EXTREMES = [History(), *(History(np.arange(9), np.full(9, value), np.full(9, NOW)) for value in (-1e4, 1e4))]


@cache
def trained(name):
    scale, rate = SCALES[name]
    generated = world(users=1000, erratic=0.35, rate=rate, scale=scale)
    return generated, train_rating_model(generated.dataset)


def assert_keeps_the_contract(model, predictions):
    rating, variance, nodes = predictions.rating, predictions.variance, model.calibration.levels.values
    assert ((nodes[0] < rating) & (rating < nodes[-1])).all()
    assert ((predictions.noise_variance > 0) & (predictions.noise_variance <= variance)).all()
    assert ((predictions.low <= rating) & (rating <= predictions.high)).all()
    assert (predictions.low >= model.scale.low).all()
    assert (predictions.high <= model.scale.high).all()
    assert ((predictions.p_like >= 0) & (predictions.p_like <= 1)).all()
    if (levels := model.levels) is None:
        assert predictions.probabilities is None
        return
    chances = predictions.probabilities
    assert (chances > 0).all()
    assert_allclose(chances.sum(1), 1)
    assert_allclose(chances @ levels, rating, atol=1e-12)
    assert_allclose(chances @ levels**2 - rating**2, variance, atol=1e-9)
    assert_allclose(chances @ (levels >= model.scale.liked), predictions.p_like)


@pytest.mark.parametrize("name", SCALES)
def test_the_fields_agree_and_the_confidence_is_true_on_every_scale(name):
    generated, model = trained(name)
    predictions, truth = generated.predict(model), generated.test.values
    assert_keeps_the_contract(model, predictions)
    assert metrics.rmse(truth, predictions.rating) < 0.9 * truth.std()
    assert metrics.variance_ratio(truth, predictions) == pytest.approx(1, abs=0.12)
    assert metrics.coverage(truth, predictions) > 0.88
    for group in metrics.error_by_confidence(truth, predictions, 3):
        assert group.rmse == pytest.approx(group.predicted_rmse, rel=0.12)
    assert predictions.p_like.mean() == pytest.approx((truth >= model.scale.liked).mean(), abs=0.03)
    for past in EXTREMES:
        past = replace(past, values=np.clip(past.values, model.scale.low, model.scale.high))
        answers = model.posterior(past).predict(np.arange(UNKNOWN_ITEM, 40), NOW, distribution=True)
        assert_keeps_the_contract(model, answers)


def test_erratic_users_are_told_a_larger_variance():
    generated, model = trained("continuous")
    predictions = generated.predict(model)
    errors = np.abs(predictions.rating - generated.test.values)
    assert np.corrcoef(errors, np.sqrt(predictions.variance))[0, 1] > 0.2


@pytest.mark.parametrize("known", [0, 1, 3])
def test_a_newcomers_first_ratings_help_and_the_variance_holds(known):
    generated, model = trained("whole stars")
    test = generated.test

    def predict(count):
        short = [History(h.items[:count], h.values[:count], h.times[:count]) for h in generated.histories]
        return model.predict(short, test.users, test.items, np.array([NOW]))

    assert metrics.variance_ratio(test.values, predict(known)) == pytest.approx(1, abs=0.12)
    assert metrics.rmse(test.values, predict(known + 1).rating) < metrics.rmse(test.values, predict(known).rating)


def test_a_new_item_is_placed_by_its_features_and_a_rating_of_it_counts():
    model = trained("whole stars")[1].with_items([{"genre": "a", "unheard of": 3.0}, {"genre": "b"}])
    fan = History(np.array([0, 4, 8, 1, 5, 9]), np.array([5.0, 5, 5, 1, 1, 1]), np.full(6, np.nan))
    answers = model.posterior(fan).predict(np.array([40, 41, UNKNOWN_ITEM, 12]), NOW)
    assert answers.rating[0] > answers.rating[2] > answers.rating[1]
    assert answers.variance[2] > answers.variance[3]
    low, high = (
        model.posterior(History(np.array([40]), np.array([value]), np.array([NOW]))).predict(np.array([0]), NOW)
        for value in (1.0, 5.0)
    )
    assert high.rating > low.rating + 0.3


def test_appending_items_copies_nothing_big_and_changes_no_answer():
    generated, model = trained("whole stars")
    longer = model.with_items([{}]).with_items([{"genre": "c"}] * 2)
    assert longer.prior.factors is model.prior.factors
    assert longer.prior.anchor_residuals is model.prior.anchor_residuals
    assert_array_equal(longer.item_counts, [*np.bincount(generated.dataset.ratings.items), 0, 0, 0])
    assert_array_equal(generated.predict(longer).rating, generated.predict(model).rating)


TINY = {
    "one rating": [(0, 0, 5)],
    "three ratings": [(0, 0, 5), (0, 1, 2), (1, 0, 4)],
    "one user": [(7, item, 1 + item % 5) for item in range(150)],
    "one item": [(user, 1, 1 + user % 5) for user in range(150)],
    "no item rated twice": [(user, user, 1 + user % 5) for user in range(150)],
    "all equal": [(user, item, 3) for user in range(300) for item in range(10)],
    "all the top": [(user, item, 5) for user in range(3) for item in range(2)],
    "no noise": [(user, item, 1 + 4 * ((user + item) % 2)) for user in range(300) for item in range(10)],
}


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("name", TINY)
def test_it_trains_on_very_little_or_very_plain_data(name, quick):
    ratings = ratings_of(TINY[name])
    model = train_rating_model(Dataset(ratings, Scale(0.5, 5), [{}] * 151), quick=quick)
    assert_array_equal(model.levels, [0.5, 1, 2, 3, 4, 5])
    for past in (History(), histories_of(ratings, ratings.users.max() + 1)[-1]):
        answers = model.posterior(past).predict(np.arange(UNKNOWN_ITEM, 151), NOW, distribution=True)
        assert_keeps_the_contract(model, answers)
        if name == "all equal":
            assert_allclose(answers.rating, 3, atol=0.1)
        if name == "all the top":
            assert answers.rating.min() > 4.2
        if name == "three ratings":
            assert answers.variance.min() > 0.5


@pytest.mark.parametrize("scale", [Scale(0.5, 5), Scale(0, 1), Scale(-10, 10), Scale(0, 100), Scale(0.1, 0.7)])
def test_an_untrained_model_answers_from_the_scale_alone(scale):
    model = RatingModel.untrained(scale).with_items([{"genre": "a"}, {}])
    past = History(np.array([0]), np.array([scale.high]), np.array([NOW]))
    answers = model.posterior(past).predict(np.array([0, 1, UNKNOWN_ITEM]), NOW, distribution=True)
    assert_keeps_the_contract(model, answers)
    assert_allclose(answers.rating, (scale.low + scale.high) / 2, atol=1e-3)
    assert (answers.variance > (scale.high - scale.low) ** 2 / 25).all()


def test_one_rave_does_not_put_an_item_above_two_hundred_good_ratings():
    dataset = stars(users=300).dataset
    rows = np.column_stack([dataset.ratings.users, dataset.ratings.items, dataset.ratings.values]).tolist()
    rows += [(user, 40, 5 if user % 5 < 3 else 4) for user in range(200)] + [(250, 41, 5)]
    model = train_rating_model(replace(dataset, ratings=ratings_of(rows), features=[*dataset.features, {}, {}]))
    answers = model.posterior(History()).predict(np.array([40, 41]), NOW)
    assert answers.rating[0] > answers.rating[1]
    assert answers.variance[0] < answers.variance[1]


def test_items_beyond_the_anchors_lose_little():
    generated = stars(items=120, each=40)
    exact, low_rank = (
        metrics.rmse(
            generated.test.values, generated.predict(train_rating_model(generated.dataset, recipe=recipe)).rating
        )
        for recipe in (replace(FULL, folds=1), replace(FULL, folds=1, anchors=40, rank=12))
    )
    assert exact < low_rank < exact * 1.15
