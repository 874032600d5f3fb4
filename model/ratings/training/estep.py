"""The E-step: a sum over users, taken a shard at a time. Equations (8) and (9) of docs/model.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from priorly.model.data import Floats, ModelError
from priorly.model.numerics.threads import Executor, Pulse
from priorly.model.ratings.time_kernel import Drift
from priorly.model.ratings.training.table import Table

_SHARD_RATINGS = 250_000
_MAX_SHARDS = 64


class Covariance(NamedTuple):
    """K as the E-step reads it, with the noise on its diagonal. The anchors are the first items."""

    exact: Floats
    loadings: Floats
    variances: Floats


class Question(NamedTuple):
    """What every shard is sent in one step."""

    covariance: Covariance
    drift: Drift
    coefficients: Floats
    """(items, covariates): f0, then W."""
    weights: Floats
    """One a user."""
    block: int
    seed: int


class Shard(NamedTuple):
    users: slice
    ratings: Table
    probes: Table
    """Held-out ratings, to be predicted."""
    covariates: Floats


class Sums(NamedTuple):
    """The answer of one shard, or of all."""

    alpha: Floats
    """One a rating, as is `precision`, the diagonal of A."""
    precision: Floats
    fit: Floats
    """rᵀAr for each user."""
    firmness: Floats
    """1ᵀA1 for each user: how well their ratings tell a shift of their mean from their own offset."""
    errors: Floats
    """Of the probes, each predicted by the average over its user's blocks."""
    log_determinant: float
    blocks: int
    gradient: Floats
    """B = Σ (weight · ααᵀ − A) over the anchors, lower triangle."""


@dataclass(frozen=True)
class EStep:
    executor: Executor
    kept: Sequence[Any]
    pulse: Pulse

    @classmethod
    def over(cls, executor: Executor, ratings: Table, probes: Table, covariates: Floats, pulse: Pulse) -> "EStep":
        pieces = min(2 * -(-len(ratings) // (2 * _SHARD_RATINGS)), _MAX_SHARDS)
        shards = [
            Shard(cut, ratings.of_users(cut), probes.of_users(cut), covariates[cut]) for cut in ratings.cuts(pieces)
        ]
        return cls(executor, executor.keep(shards), pulse)

    def __call__(self, question: Question) -> Sums:
        answers = self.executor.run(answer, self.kept, question, self.pulse)
        gradient, parts = np.zeros(question.covariance.exact.shape, np.float32), []
        for sums in answers:
            gradient += sums.gradient
            parts.append(sums[:-1])
        *listed, log_determinants, blocks = zip(*parts, strict=True)
        alpha, precision, fit, firmness, errors = map(np.concatenate, listed)
        return Sums(alpha, precision, fit, firmness, errors, sum(log_determinants), sum(blocks), gradient)


def answer(shard: Shard, question: Question) -> Sums:
    """One shard's part of the E-step. This is the function that runs on threads or on a cluster."""
    from priorly.model.ratings.training.compiled import solve_blocks  # A quick training never pays for loading Numba.

    ratings, probes, (exact, loadings, variances) = shard.ratings, shard.probes, question.covariance
    residuals, errors = (part.values - part.dots(shard.covariates, question.coefficients) for part in (ratings, probes))
    hands = -(-ratings.lengths // question.block)
    order, starts = ratings.deal(hands, np.random.default_rng([question.seed, shard.users.start]))
    owners = np.repeat(np.arange(ratings.user_count), hands)

    alpha, precision = np.zeros((2, len(ratings)), np.float32)
    totals, probed = np.zeros((len(owners), 3)), np.zeros(len(probes), np.float32)
    gradient = np.zeros(exact.shape, np.float32)
    table = question.drift.table if question.drift.variance else np.empty(0, np.float32)
    largest = int(np.diff(starts).max(initial=0))
    failures = solve_blocks(
        starts, ratings.items[order], ratings.times[order], residuals[order].astype(np.float32),
        question.weights[shard.users][owners].astype(np.float32),
        probes.starts[owners], probes.starts[owners + 1], probes.items, probes.times,
        exact, loadings, variances + np.float32(question.drift.variance), table,
        alpha, precision, totals, probed, gradient,
        np.empty(largest**2, np.float32), np.empty((3, largest), np.float32), np.zeros(5, np.int32),
    )  # fmt: skip
    if failures:
        raise ModelError("The fit went wrong: the covariance of a user's ratings is not positive definite.")
    alpha[order], precision[order] = alpha.copy(), precision.copy()
    fit, firmness = (np.bincount(owners, column, ratings.user_count).astype(float) for column in totals.T[:2])
    errors = errors - probed / probes.each(np.maximum(hands, 1))
    return Sums(alpha, precision, fit, firmness, errors, totals[:, 2].sum(), len(owners), gradient)
