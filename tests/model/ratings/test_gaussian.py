"""The posterior in its stored form against plain Gaussian conditioning on the dense covariance."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.model.data import UNKNOWN_ITEM, History
from priorly.model.ratings.gaussian import Belief
from priorly.model.ratings.prior import LASTING_SHARE, Trait
from priorly.model.ratings.time_kernel import SPANS, Drift
from priorly.model.ratings.training import FULL, train_rating_model
from tests.model.tastes import NOW, stars

AT = 1.6e9 + 200
ROWS = np.arange(43)


@cache
def predictor():
    """Anchors, other items and appended ones, with a mood."""
    trained = train_rating_model(stars(users=200, mood=0.2).dataset, recipe=replace(FULL, anchors=25, rank=6, folds=1))
    return trained.with_items([{"genre": "a"}, {}]).with_items([{"genre": "b", "year": 1960}])


def history(count):
    rng = np.random.default_rng(count)
    times = np.where(np.arange(count) % 4 == 3, np.nan, 1.6e9 + rng.uniform(0, 3000, count))
    return History(rng.permutation(43)[:count], rng.integers(1, 6, count).astype(float), times)


def mood(drift, left, right):
    decays = np.exp(-np.abs(left[:, None, None] - right[:, None]) / list(SPANS.values()))
    return np.nan_to_num(decays) @ drift.weights


def dense(prior, past, inexact=()):
    """Means, covariance and each rating's weight. An inexact rating is tied to others by its loadings alone."""
    items, rated = prior.take(ROWS), past.items
    loadings = items.factors[:, : prior.rank].astype(float)
    shared, kernel = loadings @ loadings.T, prior.covariance(ROWS, ROWS).astype(float)
    covariates = prior.covariates(items.traits[rated, len(Trait) :].sum(0, keepdims=True), np.array([len(rated)]))
    baseline = items.factors[:, prior.rank :] @ covariates[0]
    repeat = kernel - np.diag((1 - LASTING_SHARE) * items.traits[:, Trait.NOISE])
    loose = np.isin(rated, inexact)
    cross = np.where(loose, shared[:, rated], repeat[:, rated] + mood(prior.drift, np.array([AT]), past.times))
    among = kernel[np.ix_(rated, rated)] + mood(prior.drift, past.times, past.times)
    among = np.where(loose | loose[:, None], shared[np.ix_(rated, rated)], among)
    np.fill_diagonal(among, kernel.diagonal()[rated] + prior.drift.variance)
    weights = cross @ np.linalg.inv(among)
    effects = weights * (past.values - baseline[rated])
    return baseline, effects, kernel.diagonal() + prior.drift.variance - (weights * cross).sum(1)


@pytest.mark.parametrize(("count", "exact"), [(0, 50), (1, 50), (20, 50), (43, 50), (30, 8)])
def test_means_variances_and_effects_equal_plain_conditioning(count, exact):
    prior, past = predictor().prior, history(count)
    belief = Belief.of(prior, past, exact)
    baseline, effects, variance = dense(prior, past, belief.rows[exact:])
    moments = belief.moments(ROWS, np.array([AT]))
    assert_allclose(moments.mean, baseline + effects.sum(1), atol=3e-3)
    assert_allclose(moments.variance, variance, atol=3e-3)
    assert_allclose(belief.means(AT), moments.mean, atol=1e-4)
    unrated = np.setdiff1d(ROWS, past.items)
    assert_allclose(belief.rough_means(unrated, AT), moments.mean[unrated], atol=1e-4)
    for row in (0, 30, 42):
        start, parts = belief.effects(row, AT)
        assert_allclose(parts, effects[row], atol=3e-3)
        assert start + parts.sum() == pytest.approx(moments.mean[row], abs=1e-4)


def test_the_latest_ratings_are_the_exact_ones():
    past = history(30)
    belief = Belief.of(predictor().prior, past, 8)
    assert set(belief.rows[:8]) == set(past.items[np.argsort(-past.times)[:8]])


def test_the_covariance_between_unrated_items_equals_plain_conditioning():
    prior, past = predictor().prior, replace(history(12), times=np.full(12, np.nan))
    kernel, rated, unrated = prior.covariance(ROWS, ROWS), past.items, np.setdiff1d(ROWS, past.items)
    cross = kernel[np.ix_(unrated, rated)]
    among = kernel[np.ix_(rated, rated)] + prior.drift.variance * np.eye(12)
    expected = kernel[np.ix_(unrated, unrated)] - cross @ np.linalg.solve(among, cross.T)
    assert_allclose(Belief.of(prior, past).covariance(unrated, unrated), expected, atol=1e-4)


def test_the_stored_covariance_is_positive_definite_and_its_views_agree():
    prior = predictor().prior
    kernel = prior.covariance(ROWS, ROWS)
    assert np.linalg.eigvalsh(kernel).min() > 0
    assert_allclose(prior.variances, kernel.diagonal(), atol=1e-5)
    for row in ROWS:
        assert_allclose(prior.covariances(row), kernel[row], atol=1e-5)


def test_the_tabulated_time_kernel_is_the_formula():
    drift, times = Drift(np.linspace(0.1, 0.2, len(SPANS))), np.array([0, 0, 1, 45, 1e3, 1e5, 1e7, 1e9, -3e10, np.nan])
    assert_allclose(drift.between(times, times), mood(drift, times, times), atol=5e-4)


def test_untimed_ratings_are_not_one_sitting():
    def after_low_ratings(time):
        past = History(np.arange(6), np.ones(6), np.full(6, time))
        return predictor().posterior(past).means(NOW, np.array([20]))[0]

    # Ratings of one sitting may be a passing mood, so they say less about another day.
    assert after_low_ratings(np.nan) < after_low_ratings(1.6e9) - 0.05


def test_many_pairs_get_the_answers_that_each_user_gets_alone():
    histories, rng = [history(count) for count in (0, 1, 7, 30)], np.random.default_rng(0)
    users, items, at = rng.integers(4, size=60), rng.integers(UNKNOWN_ITEM, 43, 60), AT + rng.uniform(0, 1e4, 60)
    together = predictor().predict(histories, users, items, at, distribution=True)
    for pair in range(60):
        alone = predictor().posterior(histories[users[pair]]).predict(items[[pair]], at[pair], distribution=True)
        for name, value in vars(alone).items():
            assert_allclose(getattr(together[[pair]], name), value, atol=1e-3)


def test_a_history_of_50000_ratings_is_served_in_bounded_memory():
    big = predictor().with_items([{"genre": "abcd"[item % 4]} for item in range(50_000)])
    items = np.arange(43, 50_043)
    past = History(items, np.where((items - 43) % 4 == 0, 5.0, 2.0), 1.6e9 + 1e3 * items)
    tracemalloc.start()
    liked, disliked = big.posterior(past).predict(np.array([0, 1]), NOW).rating
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert liked > disliked + 1
    assert peak < 150e6
