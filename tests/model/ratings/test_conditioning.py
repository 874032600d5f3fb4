"""The fast posterior against the textbook one."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.model.data import UNKNOWN_ITEM, History, ModelError, Scale
from priorly.model.ratings.calibration.inputs import FEATURES
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.conditioning.fast import FastPosterior
from priorly.model.ratings.conditioning.textbook import TextbookPosterior
from priorly.model.ratings.time_kernel import SPANS, TimeKernel
from priorly.model.ratings.training import FULL, train_rating_model
from tests.model.ratings import oracle
from tests.model.tastes import NOW, stars

AT = 1.6e9 + 200
ROWS = np.arange(43)


@cache
def model():
    """Anchors, other items and appended ones, with a time kernel."""
    trained = train_rating_model(stars(users=200, mood=0.2).dataset, recipe=replace(FULL, anchors=25, rank=6, folds=1))
    return trained.with_items([{"genre": "a"}, {}]).with_items([{"genre": "b", "year": 1960}])


def history(count):
    rng = np.random.default_rng(count)
    times = np.where(np.arange(count) % 4 == 3, np.nan, 1.6e9 + rng.uniform(0, 3000, count))
    return History(rng.permutation(43)[:count], rng.integers(1, 6, count).astype(float), times)


def time_covariance(time_kernel, left, right):
    decays = np.exp(-np.abs(left[:, None, None] - right[:, None]) / list(SPANS.values()))
    return np.nan_to_num(decays) @ time_kernel.weights


def assert_same_posterior(fast, textbook, rows):
    at = AT + np.arange(len(rows))
    found, expected = fast.moments(rows, at), textbook.moments(rows, at)
    exact_only = ["total_covariance", "item_covariance", "residual_sum", "shift_response"] * (
        not len(fast.solved.older)
    )
    for name in ["mean", "variance", "prior_mean", *exact_only]:
        values = getattr(expected, name)
        assert_allclose(
            getattr(found, name), values[:, fast.solved.order] if values.ndim == 2 else values, atol=1e-4, err_msg=name
        )
    assert_allclose(fast.means(AT)[rows], textbook.means(AT)[rows], atol=1e-4)
    assert_allclose(fast.covariance(rows, rows[::2]), textbook.covariance(rows, rows[::2]), atol=1e-4)
    for row in rows[::5]:
        assert_allclose(np.hstack(fast.effects(row, AT)), np.hstack(textbook.effects(row, AT)), atol=1e-4)


@pytest.mark.parametrize("count", [0, 1, 20, 43])
@pytest.mark.parametrize("timed", [True, False])
def test_the_fast_posterior_equals_the_textbook_one(count, timed):
    prior, past = model().prior, history(count)
    past = past if timed else replace(past, times=np.full(count, np.nan))
    fast, textbook, unrated = (
        FastPosterior.of(prior, past),
        TextbookPosterior.of(prior, past),
        np.setdiff1d(ROWS, past.items),
    )
    assert_same_posterior(fast, textbook, ROWS)
    assert_allclose(fast.unrated_means(unrated, AT), textbook.means(AT)[unrated], atol=1e-4)


def test_the_low_rank_path_is_exact_where_only_the_loadings_relate_the_items():
    prior, past = model().prior, replace(history(30), times=np.full(30, np.nan))
    prior = replace(prior, anchor_residuals=0 * prior.anchor_residuals)
    fast = FastPosterior.of(prior, past, 8)
    assert_same_posterior(fast, TextbookPosterior.of(prior, past), np.setdiff1d(ROWS, past.items))


def test_older_ratings_of_a_long_history_act_through_their_loadings_alone():
    prior, past = model().prior, history(30)
    fast, whole = FastPosterior.of(prior, past, 8), TextbookPosterior.of(prior, past)
    loadings, older = prior.take(ROWS).factors[:, : prior.rank], ~np.isin(past.items, fast.solved.rows)
    shared, moments = loadings @ loadings[past.items].T, whole.moments(ROWS, np.array([AT]))
    cut = (older | older[:, None]) & ~np.eye(30, dtype=bool)
    among = np.where(cut, shared[past.items], np.linalg.inv(whole.precision))
    cross = np.where(older, shared, moments.total_covariance)
    gains = cross @ np.linalg.inv(among)
    found = fast.moments(ROWS, np.array([AT]))
    assert_allclose(found.mean, moments.prior_mean + gains @ whole.residuals, atol=1e-4)
    assert_allclose(found.variance, prior.variances + prior.time_kernel.variance - np.vecdot(gains, cross), atol=1e-4)
    assert_allclose(fast.means(AT), found.mean, atol=1e-4)
    for row in (0, 30, 42):
        assert_allclose(fast.effects(row, AT).by_rating, gains[row] * whole.residuals, atol=1e-4)


def test_the_latest_ratings_are_the_exact_ones():
    past = history(30)
    gaussian = FastPosterior.of(model().prior, past, 8)
    assert set(gaussian.solved.rows) == set(past.items[np.argsort(-past.times)[:8]])


def test_the_stored_covariance_is_positive_definite_and_its_views_agree():
    prior = model().prior
    kernel = prior.covariance(ROWS, ROWS)
    assert np.linalg.eigvalsh(kernel).min() > 0
    assert_allclose(prior.variances, kernel.diagonal(), atol=1e-5)
    for row in ROWS:
        assert_allclose(prior.covariances(row), kernel[row], atol=1e-5)


def test_the_tabulated_time_kernel_is_the_formula():
    time_kernel, times = (
        TimeKernel(np.linspace(0.1, 0.2, len(SPANS))),
        np.array([0, 0, 1, 45, 1e3, 1e5, 1e7, 1e9, -3e10, np.nan]),
    )
    assert_allclose(time_kernel.between(times, times), time_covariance(time_kernel, times, times), atol=5e-4)


def test_untimed_ratings_are_not_one_sitting():
    def after_low_ratings(time):
        past = History(np.arange(6), np.ones(6), np.full(6, time))
        return model().posterior(past).means(NOW, np.array([20]))[0]

    # Ratings of one sitting may be a passing mood, so they say less about another day.
    assert after_low_ratings(np.nan) < after_low_ratings(1.6e9) - 0.05


def test_many_pairs_get_the_answers_that_each_user_gets_alone():
    histories, rng = [history(count) for count in (0, 1, 7, 30)], np.random.default_rng(0)
    users, items, at = rng.integers(4, size=60), rng.integers(UNKNOWN_ITEM, 43, 60), AT + rng.uniform(0, 1e4, 60)
    together = model().predict(histories, users, items, at, distribution=True)
    for pair in range(60):
        alone = model().posterior(histories[users[pair]]).predict(items[[pair]], at[pair], distribution=True)
        for name, value in vars(alone).items():
            assert_allclose(getattr(together[[pair]], name), value, atol=1e-3)


@pytest.mark.parametrize("count", [0, 1, 20, 43])
@pytest.mark.parametrize("scale", ["trained", "wider", "continuous"])
def test_the_compiled_calibration_equals_the_plain_one(count, scale):
    trained, past, rows = model(), history(count), np.append(ROWS, UNKNOWN_ITEM)
    assert trained.calibration.network
    if scale == "wider":
        trained = trained.on_scale(Scale(1, 100))
    if scale == "continuous":
        levels = Levels.of(np.random.default_rng(0).uniform(1, 5, 500), trained.scale)
        trained = replace(trained, calibration=replace(trained.calibration, levels=levels, network=None))
    at = np.where(rows % 3, AT + 100.0 * rows, np.nan)
    found, expected = trained.posterior(past).calibration_inputs(rows, at), oracle.inputs_of(trained, past, rows, at)
    for place, name in enumerate(FEATURES):
        assert_allclose(found.features[:, place], expected.features[:, place], atol=2e-3, rtol=1e-3, err_msg=name)
    for name, values in expected._asdict().items():
        assert_allclose(getattr(found, name), values, atol=2e-3, rtol=1e-3, err_msg=name)
    predicted, chances = trained.posterior(past).predict(rows, at), trained.calibration.probabilities(found)
    assert_allclose(chances, oracle.probabilities(trained.calibration, expected), atol=1e-3)
    for name, values in oracle.fields(trained.calibration.levels, chances).items():
        assert_allclose(getattr(predicted, name), values, atol=1e-6, err_msg=name)


def test_a_row_outside_the_model_is_refused():
    with pytest.raises(ModelError, match="outside the model"):
        model().posterior(history(3)).predict(np.array([43]), AT)


def test_a_history_of_50000_ratings_is_served_in_bounded_memory():
    big = model().with_items([{"genre": "abcd"[item % 4]} for item in range(50_000)])
    items = np.arange(43, 50_043)
    past = History(items, np.where((items - 43) % 4 == 0, 5.0, 2.0), 1.6e9 + 1e3 * items)
    tracemalloc.start()
    liked, disliked = big.posterior(past).predict(np.array([0, 1]), NOW).rating
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert liked > disliked + 1
    assert peak < 150e6
