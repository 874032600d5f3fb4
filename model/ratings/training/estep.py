"""The E-step: a sum over users, taken a shard at a time. Equations (8) and (9) of docs/model.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorly.model.data import Floats, ModelError
from priorly.model.numerics.threads import Executor, Heartbeat
from priorly.model.ratings.time_kernel import TimeKernel
from priorly.model.ratings.training.matrix import RatingMatrix

_SHARD_RATINGS = 250_000
_MAX_SHARDS = 64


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
    weights: Floats
    """One a user."""
    block: int
    seed: int


class Shard(NamedTuple):
    users: slice
    ratings: RatingMatrix
    held_out: RatingMatrix
    """Held-out ratings, to be predicted."""
    covariates: Floats


class SufficientStatistics(NamedTuple):
    """The result for one shard, or for all."""

    alpha: Floats
    """One a rating, as is `precision`, the diagonal of A."""
    precision: Floats
    mahalanobis: Floats
    """rᵀAr for each user."""
    offset_precision: Floats
    """1ᵀA1 for each user: the precision with which their ratings measure a shift of all their means."""
    errors: Floats
    """Of the held-out ratings, each predicted by the average over its user's blocks."""
    log_determinant: float
    blocks: int
    gradient: Floats
    """B = Σ (weight · ααᵀ − A) over the anchors, lower triangle."""


@dataclass(frozen=True)
class EStep:
    executor: Executor
    kept: Sequence[Any]
    heartbeat: Heartbeat

    @classmethod
    def over(
        cls, executor: Executor, ratings: RatingMatrix, held_out: RatingMatrix, covariates: Floats, heartbeat: Heartbeat
    ) -> EStep:
        pieces = min(2 * -(-len(ratings) // (2 * _SHARD_RATINGS)), _MAX_SHARDS)
        shards = [
            Shard(cut, ratings.of_users(cut), held_out.of_users(cut), covariates[cut])
            for cut in ratings.partition(pieces)
        ]
        return cls(executor, executor.keep(shards), heartbeat)

    def __call__(self, given: EStepInput) -> SufficientStatistics:
        results = self.executor.run(shard_statistics, self.kept, given, self.heartbeat)
        gradient, parts = np.zeros(given.covariance.exact.shape, np.float32), []
        for sums in results:
            gradient += sums.gradient
            parts.append(sums[:-1])
        *listed, log_determinants, blocks = zip(*parts, strict=True)
        alpha, precision, mahalanobis, offset_precision, errors = map(np.concatenate, listed)
        return SufficientStatistics(
            alpha, precision, mahalanobis, offset_precision, errors, sum(log_determinants), sum(blocks), gradient
        )


def shard_statistics(shard: Shard, given: EStepInput) -> SufficientStatistics:
    """One shard's part of the E-step. This is the function that runs on threads or on a cluster."""
    from priorly.model.ratings.training.compiled import solve_blocks  # Only now, since Numba is slow to import.

    ratings, held_out, (exact, loadings, variances) = shard.ratings, shard.held_out, given.covariance
    residuals, errors = (part.values - part.dots(shard.covariates, given.coefficients) for part in (ratings, held_out))
    block_counts = -(-ratings.lengths // given.block)
    order, starts = ratings.random_blocks(block_counts, np.random.default_rng([given.seed, shard.users.start]))
    owners = np.repeat(np.arange(ratings.user_count), block_counts)

    alpha, precision = np.zeros((2, len(ratings)), np.float32)
    totals, predicted = np.zeros((len(owners), 3)), np.zeros(len(held_out), np.float32)
    gradient = np.zeros(exact.shape, np.float32)
    table = given.time_kernel.table if given.time_kernel.variance else np.empty(0, np.float32)
    largest = int(np.diff(starts).max(initial=0))
    failures = solve_blocks(
        starts, ratings.items[order], ratings.times[order], residuals[order].astype(np.float32),
        given.weights[shard.users][owners].astype(np.float32),
        held_out.starts[owners], held_out.starts[owners + 1], held_out.items, held_out.times,
        exact, loadings, variances + np.float32(given.time_kernel.variance), table,
        alpha, precision, totals, predicted, gradient,
        np.empty(largest**2, np.float32), np.empty((3, largest), np.float32), np.zeros(5, np.int32),
    )  # fmt: skip
    if failures:
        raise ModelError("The fit went wrong: the covariance of a user's ratings is not positive definite.")
    alpha[order], precision[order] = alpha.copy(), precision.copy()
    mahalanobis, offset_precision = (
        np.bincount(owners, column, ratings.user_count).astype(float) for column in totals.T[:2]
    )
    errors = errors - predicted / held_out.per_rating(np.maximum(block_counts, 1))
    return SufficientStatistics(
        alpha, precision, mahalanobis, offset_precision, errors, totals[:, 2].sum(), len(owners), gradient
    )
