"""What every learner promises."""

from dataclasses import replace

import numpy as np
import pytest

from priorly.model.data import UNKNOWN_ITEM, History, ModelError, Scale
from priorly.model.learners import LEARNERS, NeedsFeatures
from tests.model.learners.worlds import history, predict, quiet, world

STARS, CONTINUOUS = world(), world(users=60, stars=False)
EVERY_ITEM = np.arange(32)
FROM_RATINGS_ALONE = {"Hierarchical GP", "Trace-norm kernel", "Max-margin factorisation"}


@pytest.fixture(scope="module", params=LEARNERS, ids=lambda learner: learner.name)
def learner(request):
    return request.param


@pytest.fixture(scope="module")
def shared(learner):
    return learner.learn(STARS.dataset, quiet)


def test_users_it_learnt_from_are_predicted_far_better_than_by_the_mean(shared):
    assert STARS.error(shared, range(40)) < 0.75 * STARS.ratings.std()


def test_so_are_users_it_has_never_seen(shared):
    assert STARS.error(shared, STARS.strangers[:40]) < 0.75 * STARS.ratings.std()


def test_predictions_follow_the_users_own_ratings(shared):
    fan, critic = (history([0, 4, 8, 1, 5, 9], [a] * 3 + [6 - a] * 3) for a in (5, 1))
    gaps = predict(shared, fan, [12, 13]).rating - predict(shared, critic, [12, 13]).rating
    assert gaps[0] > 1
    assert gaps[1] < -1


@pytest.mark.parametrize("known", [History(), history([3], [5]), history(EVERY_ITEM, [1] * 32)])
def test_any_history_and_an_unknown_item_get_answers_on_the_scale(shared, known):
    estimates = predict(shared, known, [*EVERY_ITEM, UNKNOWN_ITEM])
    assert estimates.rating.shape == (33,)
    assert ((estimates.rating >= 1) & (estimates.rating <= 5)).all()
    assert set(estimates.median) <= {1, 2, 3, 4, 5}
    if stated := estimates.confidence:
        assert (stated.variance > 0).all()
        assert ((stated.low <= stated.rating) & (stated.rating <= stated.high)).all()
        assert stated.probabilities.sum(1) == pytest.approx(1, abs=1e-5)


def test_a_stated_variance_is_about_the_real_error(shared):
    stated = [predict(shared, STARS.history(user), np.flatnonzero(~STARS.rated[user])) for user in STARS.strangers]
    if stated[0].confidence is None:
        assert all(estimates.confidence is None for estimates in stated)
    else:
        variance = np.concatenate([estimates.confidence.variance for estimates in stated]).mean()
        assert 0.6 < STARS.error(shared, STARS.strangers) ** 2 / variance < 1.25


def test_scores_order_the_catalogue_as_the_predictions_do(shared):
    personal = shared.fit_user(STARS.history(0))
    unrated = np.flatnonzero(~STARS.rated[0])
    assert personal.scores(0).shape == (32,)
    predicted = personal.predict(unrated, np.zeros(len(unrated))).rating
    assert np.ptp(predicted) > 0.5
    # A calibration may swap close neighbours.
    assert np.diff(predicted[np.argsort(personal.scores(0)[unrated])]).min() > -0.15


def test_the_order_of_a_history_does_not_matter(shared):
    known = STARS.history(1)
    turned = history(known.items[::-1], known.values[::-1])
    assert predict(shared, turned, EVERY_ITEM).rating == pytest.approx(
        predict(shared, known, EVERY_ITEM).rating, abs=2e-3
    )


def test_it_names_what_it_chose(shared):
    assert shared.settings
    assert all(np.isfinite(value) for value in shared.settings.values())


def test_a_continuous_scale_works(learner):
    shared = learner.learn(CONTINUOUS.dataset, quiet)
    assert CONTINUOUS.error(shared, CONTINUOUS.strangers[:30]) < 0.75 * CONTINUOUS.ratings.std()


def test_thumbs_work(learner):
    ratings = STARS.dataset.ratings[:600]
    thumbs = replace(STARS.dataset, ratings=replace(ratings, values=(ratings.values > 3) * 1.0), scale=Scale(0, 1))
    estimates = predict(learner.learn(thumbs, quiet), history([3, 7, 11, 15, 0, 4, 8], [1] * 4 + [0] * 3), [19, 12])
    assert list(estimates.median) == [1, 0]


@pytest.mark.parametrize("count", [1, 40])
def test_ratings_that_are_few_and_all_alike_are_no_trouble(learner, count):
    ratings = replace(STARS.dataset.ratings[:count], values=np.full(count, 4.0))
    shared = learner.learn(replace(STARS.dataset, ratings=ratings), quiet)
    assert predict(shared, history([0], [4]), EVERY_ITEM).rating == pytest.approx(4, abs=0.9 if count == 1 else 0.6)


def test_without_features_it_learns_from_ratings_or_says_that_it_cannot(learner):
    bare = replace(STARS.dataset, features=[{}] * 32, kinds={})
    if learner.name in FROM_RATINGS_ALONE:
        assert STARS.error(learner.learn(bare, quiet), STARS.strangers[:30]) < 0.9 * STARS.ratings.std()
    else:
        with pytest.raises(NeedsFeatures, match="features are needed"):
            learner.learn(bare, quiet)


def test_no_ratings_are_an_error(learner):
    with pytest.raises(ModelError, match="no ratings"):
        learner.learn(replace(STARS.dataset, ratings=STARS.dataset.ratings[:0]), quiet)


def test_the_pulse_can_cancel(learner):
    def cancel():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        learner.learn(STARS.dataset, cancel)
