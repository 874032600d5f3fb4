"""The fast E- and M-steps against the textbook forms, which build each user's whole posterior."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.model.data import ModelError
from priorly.model.numerics.shards import NO_SHARDS, Shards
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.time_kernel import SPANS, TimeKernel
from priorly.model.ratings.training import estep
from priorly.model.ratings.training.estep import Covariance, EStepInput
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.mean import MeanFit
from priorly.model.ratings.training.mstep import MStep, em_step, mirrored
from priorly.model.ratings.training.recipe import FULL
from priorly.model.ratings.training.sharded import ShardedRatings
from priorly.model.ratings.training.user_weights import equal_weights

ITEMS, USERS = 14, 60
TIMELESS = TimeKernel(np.zeros(len(SPANS)))


@pytest.fixture
def threads():
    with Threads.start() as started:
        yield started


def kernel_of(seed):
    loadings = np.random.default_rng(seed).normal(0, 0.4, (ITEMS, 3))
    return (loadings @ loadings.T + 0.5 * np.eye(ITEMS)).astype(np.float32)


def table_of():
    rng = np.random.default_rng(0)
    rated = rng.random((USERS, ITEMS)) < rng.random((USERS, 1))
    values = rng.multivariate_normal(np.linspace(-1, 1, ITEMS), kernel_of(1), USERS)[rated].astype(np.float32)
    times = np.where(rng.random(len(values)) < 0.2, np.nan, rng.uniform(0, 2000, len(values)))
    return RatingMatrix(np.r_[0, rated.sum(1).cumsum()], rated.nonzero()[1].astype(np.int32), values, times, ITEMS)


def each_user(matrix):
    return [slice(*ends) for ends in pairwise(matrix.starts)]


def expect(matrix, kernel, mean=None, held_out=None, weights=None, **changes):
    """The sums over two shards, with their users' terms joined."""
    held_out, weights = held_out or matrix.emptied(), np.ones(USERS) if weights is None else weights
    covariance = Covariance(kernel, np.zeros((ITEMS, 0), np.float32), kernel.diagonal().copy())
    mean = np.zeros((ITEMS, 1), np.float32) if mean is None else mean
    given, ones = EStepInput(covariance, TIMELESS, mean, ITEMS, 0)._replace(**changes), np.ones((USERS, 1), np.float32)
    parts = [(matrix.of_users(cut), ones[cut], held_out.of_users(cut), weights[cut]) for cut in matrix.partition(2)]
    terms, sums = estep.expect(Shards(handles=parts), given)
    joined = estep.UserTerms(*map(np.concatenate, zip(*terms.each(tuple), strict=True)))
    return SimpleNamespace(terms=terms, **joined._asdict(), **sums._asdict())


def test_a_step_equals_the_textbook_em(threads):
    matrix, kernel, base = table_of(), kernel_of(2), kernel_of(3)
    scatter = np.zeros((ITEMS, ITEMS))
    for rows in each_user(matrix):
        rated = matrix.items[rows]
        gain = kernel[:, rated] @ np.linalg.inv(kernel[np.ix_(rated, rated)].astype(float))
        posterior_mean = gain @ matrix.values[rows]
        scatter += np.outer(posterior_mean, posterior_mean) + kernel - gain @ kernel[rated]
    sums = expect(matrix, kernel)
    assert_allclose(
        em_step(kernel, base, mirrored(sums.gradient), USERS, 9, threads), (scatter + 9 * base) / 69, atol=1e-5
    )


def objective(sums, kernel, base, strength):
    """Twice the log likelihood plus the log of the inverse-Wishart prior, up to a constant."""
    prior = np.linalg.slogdet(kernel.astype(float))[1] + np.trace(np.linalg.solve(kernel.astype(float), base))
    return -sums.log_determinant - sums.mahalanobis.sum() - strength * prior


def climb(step, count):
    matrix, kernel, heights = table_of(), kernel_of(2), []
    for _ in range(count):
        sums = expect(matrix, kernel)
        heights.append(objective(sums, kernel, kernel_of(2), 10))
        kernel = step(kernel, sums)
    return heights


def test_plain_em_never_lowers_its_objective_and_longer_steps_get_there_sooner(threads):
    plain = climb(
        lambda kernel, sums: em_step(kernel, kernel_of(2), mirrored(sums.gradient), sums.blocks, 10, threads), 30
    )
    assert np.diff(plain).min() > -1e-3
    assert plain[-1] > plain[0] + 50
    mstep = MStep(kernel_of(2), 10, None, FULL, threads)
    longer = climb(lambda kernel, sums: mstep(kernel, sums.gradient, sums.blocks, last=False), 30)
    assert longer[-1] == pytest.approx(plain[-1], abs=0.2)
    assert longer[1] > plain[1]


def test_a_long_step_that_would_leave_the_positive_definite_matrices_is_not_taken(threads):
    kernel = 100 * kernel_of(2)
    gradient = np.tril(-USERS * np.linalg.inv(kernel))  # every user rated everything at its mean
    stepped = MStep(kernel_of(2), 1, None, FULL, threads)(kernel, gradient, USERS, last=False)
    assert_allclose(stepped, em_step(kernel, kernel_of(2), mirrored(gradient), USERS, 1, threads))


def test_the_sums_with_other_items_moods_weights_and_probes_equal_plain_algebra():
    rng, anchors, whole = np.random.default_rng(4), 8, table_of()
    loadings = rng.normal(0, 0.4, (ITEMS, 3)).astype(np.float32)
    kernel = loadings @ loadings.T + np.eye(ITEMS, dtype=np.float32)
    kernel[:anchors, :anchors] += kernel_of(5)[:anchors, :anchors]
    held = rng.random(len(whole)) < 0.2
    matrix, held_out, time_kernel = whole.where(~held), whole.where(held), TimeKernel(np.full(len(SPANS), 0.05))
    mean, weights = rng.standard_normal((ITEMS, 1), np.float32), rng.uniform(0.5, 2, USERS)
    covariance = Covariance(kernel[:anchors, :anchors].copy(), loadings, kernel.diagonal().copy())
    sums = expect(matrix, kernel, mean, held_out, covariance=covariance, time_kernel=time_kernel, weights=weights)

    gradient = np.zeros((anchors, anchors))
    for user, (rows, asked) in enumerate(zip(each_user(matrix), each_user(held_out), strict=True)):
        rated, times = matrix.items[rows], matrix.times[rows]
        among = kernel[np.ix_(rated, rated)] + time_kernel.between(times, times).astype(float)
        np.fill_diagonal(among, kernel.diagonal()[rated] + time_kernel.variance)
        inverse, residuals = np.linalg.inv(among), matrix.values[rows] - mean[rated, 0]
        assert_allclose(sums.alpha[rows], inverse @ residuals, atol=1e-4)
        assert_allclose(sums.precision[rows], inverse.diagonal(), atol=1e-4)
        assert_allclose(
            [sums.mahalanobis[user], sums.offset_precision[user]],
            [residuals @ inverse @ residuals, inverse.sum()],
            1e-4,
        )
        cross = kernel[np.ix_(held_out.items[asked], rated)] + time_kernel.between(held_out.times[asked], times)
        predicted = mean[held_out.items[asked], 0] + cross @ inverse @ residuals
        assert_allclose(sums.errors[asked], held_out.values[asked] - predicted, atol=1e-4)
        count = (rated < anchors).sum()
        inverse = np.linalg.inv(among[:count, :count])
        alpha = inverse @ residuals[:count]
        gradient[np.ix_(rated[:count], rated[:count])] += weights[user] * np.outer(alpha, alpha) - inverse
    assert_allclose(sums.gradient, np.tril(gradient), atol=1e-3)


@pytest.mark.parametrize("block", [1, 3, 5])
def test_blocks_hold_every_rating_once_and_count_as_users(block):
    matrix = table_of()
    order, starts = matrix.random_blocks(-(-matrix.lengths // block), np.random.default_rng([0, 0]))
    assert sorted(order) == list(range(len(matrix)))
    users = matrix.per_rating(np.arange(USERS))
    for start, end in pairwise(starts):
        assert 0 < end - start <= block
        assert len(set(users[order[start:end]])) == 1
        assert (np.diff(order[start:end]) > 0).all()
    sums = expect(matrix, 2 * np.eye(ITEMS, dtype=np.float32), block=block)
    assert sums.blocks == len(starts) - 1
    assert_allclose(sums.alpha, matrix.values / 2, atol=1e-6)


def test_a_covariance_that_is_not_positive_definite_stops_the_fit():
    with pytest.raises(ModelError, match="not positive definite"):
        expect(table_of(), np.ones((ITEMS, ITEMS), np.float32) - np.eye(ITEMS, dtype=np.float32) / 2)


@pytest.mark.parametrize("width", [3, 40])
def test_both_ways_to_take_paired_dots_equal_indexing(width):
    matrix, rng = table_of(), np.random.default_rng(0)
    by_user, by_item = rng.standard_normal((USERS, width), np.float32), rng.standard_normal((ITEMS, width), np.float32)
    expected = (by_user @ by_item.T)[matrix.per_rating(np.arange(USERS)), matrix.items]
    assert_allclose(matrix.dots(by_user, by_item), expected, atol=1e-4)


def test_the_mean_converges_to_generalised_least_squares(threads):
    matrix, kernel = replace(table_of(), times=np.full(len(table_of()), np.nan)), kernel_of(1)
    descriptors = np.column_stack([np.ones(ITEMS), np.linspace(-1, 1, ITEMS)]).astype(np.float32)
    ratings, ones = ShardedRatings.of(matrix, NO_SHARDS), np.ones((USERS, 1), np.float32)
    fit = MeanFit(ratings, NO_SHARDS.like([ones[cut] for cut in ratings.cuts]), ones, [descriptors], FULL, threads)
    for _ in range(40):
        fit.improve(expect(matrix, kernel, fit.coefficients).terms, ratings.shards.map(equal_weights))
    variances = fit.variances[:, 0]
    precision = np.linalg.inv(descriptors * variances[:2] @ descriptors.T + np.diag(variances[2:]))
    pull = np.zeros(ITEMS)
    for rows in each_user(matrix):
        pairs = np.ix_(matrix.items[rows], matrix.items[rows])
        precision[pairs] += np.linalg.inv(kernel[pairs])
        pull[matrix.items[rows]] += np.linalg.solve(kernel[pairs], matrix.values[rows])
    assert_allclose(fit.coefficients[:, 0], np.linalg.solve(precision, pull), atol=0.01)
