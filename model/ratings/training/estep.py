"""The E-step: a sum over users, taken a shard at a time. Equations (8) and (9) of docs/model.md."""

from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, ModelError
from priorly.model.numerics.shards import Shards
from priorly.model.ratings.time_kernel import TimeKernel
from priorly.model.ratings.training.matrix import RatingMatrix


class Covariance(NamedTuple):
    """K as the E-step reads it, with the noise on its diagonal. The anchors are the first items."""

    exact: Floats
    loadings: Floats
    variances: Floats


class EStepInput(NamedTuple):
    """What every shard is sent in one step."""

    covariance: Covariance
    time_kernel: TimeKernel
    coefficients: Floats
    """(items, covariates): f0, then W."""
    block: int
    seed: int


class UserTerms(NamedTuple):
    """What an E-step finds for one shard's users. It stays with the shard."""

    alpha: Floats
    """One a rating, as is `precision`, the diagonal of A."""
    precision: Floats
    offset_precision: Floats
    """1ᵀA1 for each user: the precision with which their ratings measure a shift of all their means."""
    mahalanobis: Floats = np.empty(0)
    """rᵀAr for each user."""
    errors: Floats = np.empty(0)
    """Of the held-out ratings, each predicted by the average over its user's blocks."""


class SufficientStatistics(NamedTuple):
    """The sums over one shard's users, or over all."""

    log_determinant: float
    blocks: int
    gradient: Floats
    """B = Σ (weight · ααᵀ − A) over the anchors, lower triangle."""


def expect(
    shards: Shards[RatingMatrix, Floats, RatingMatrix, Floats], given: EStepInput
) -> tuple[Shards[UserTerms], SufficientStatistics]:
    """Each shard has its ratings, its users' covariates, its held-out ratings and its users' weights."""
    return shards.map_and_sum(partial(shard_statistics, given))


def shard_statistics(
    given: EStepInput, ratings: RatingMatrix, covariates: Floats, held_out: RatingMatrix, weights: Floats
) -> tuple[UserTerms, SufficientStatistics]:
    from priorly.model.ratings.training.compiled import solve_blocks  # Only now, since Numba is slow to import.

    exact, loadings, variances = given.covariance
    residuals, errors = (part.values - part.dots(covariates, given.coefficients) for part in (ratings, held_out))
    block_counts = -(-ratings.lengths // given.block)
    order, starts = ratings.random_blocks(block_counts, np.random.default_rng([given.seed, len(ratings)]))
    owners = np.repeat(np.arange(ratings.user_count), block_counts)

    alpha, precision = np.zeros((2, len(ratings)), np.float32)
    totals, predicted = np.zeros((len(owners), 3)), np.zeros(len(held_out), np.float32)
    gradient = np.zeros(exact.shape, np.float32)
    table = given.time_kernel.table if given.time_kernel.variance else np.empty(0, np.float32)
    failures = solve_blocks(
        starts, ratings.items[order], ratings.times[order], residuals[order].astype(np.float32),
        weights[owners].astype(np.float32),
        held_out.starts[owners], held_out.starts[owners + 1], held_out.items, held_out.times,
        exact, loadings, variances + np.float32(given.time_kernel.variance), table,
        alpha, precision, totals, predicted, gradient,
    )  # fmt: skip
    if failures:
        raise ModelError("The fit went wrong: the covariance of a user's ratings is not positive definite.")
    alpha[order], precision[order] = alpha.copy(), precision.copy()
    mahalanobis, offset_precision = (
        np.bincount(owners, column, ratings.user_count).astype(float) for column in totals.T[:2]
    )
    errors = errors - predicted / held_out.per_rating(np.maximum(block_counts, 1))
    terms = UserTerms(alpha, precision, offset_precision, mahalanobis, errors)
    return terms, SufficientStatistics(totals[:, 2].sum(), len(owners), gradient)
