"""Kernels that condition the prior on one user's ratings: equations (5) and (7) of docs/model.md.

They use the structure of K, single precision and LAPACK, and never form K.
"""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints, ModelError
from priorly.model.numerics.compiled import compiled, dot, inner, stable_order, unsigned
from priorly.model.numerics.lapack import factorise_with_gram, solve_triangular, whiten_rows
from priorly.model.ratings.prior import HALF_WEIGHT_COUNT, REPEATED_NOISE_SHARE, ItemStat, PriorArrays
from priorly.model.ratings.time_kernel import SHIFT

ITEM_STATS = len(ItemStat)


class Conditioned(NamedTuple):
    """One user's ratings, of which the first are conditioned on exactly, and the others through their loadings."""

    order: Ints
    """Where each stands in the history."""
    values: Floats
    times: Floats
    residuals: Floats
    alpha: Floats
    rows: Ints
    """This and the next five are of the exact ratings alone."""
    slots: Ints
    loadings: Floats
    repeated_variances: Floats
    cholesky: Floats
    """The factor L of their covariance."""
    whitened_ones: Floats
    """L⁻¹1, whose square is 1ᵀA1."""
    older: Floats
    """The Cholesky factor of Σ⁻¹ given the other ratings, or empty. `loadings` have been whitened by it."""
    user_vector: Floats
    """The mean of the user's factors, then their covariates. A row of `Prior.factors` multiplies it."""
    factor_shift: Floats
    """The prior mean of the user's factors, or empty where it is zero."""


@inner
def factors_of(prior: PriorArrays, row: int) -> Floats:
    trained = len(prior.factors)
    return prior.factors[row] if 0 <= row < trained else prior.added_factors[max(row - trained + 1, 0)]  # type: ignore[no-any-return]


@inner
def stats_of(prior: PriorArrays, row: int) -> Floats:
    trained = len(prior.stats)
    return prior.stats[row] if 0 <= row < trained else prior.added_stats[max(row - trained + 1, 0)]  # type: ignore[no-any-return]


@inner
def check_rows(prior: PriorArrays, rows: Ints) -> None:
    """A kernel does not check its indices."""
    for row in rows:
        if row >= len(prior.factors) + len(prior.added_factors) - 1:
            raise ModelError("A row lies outside the model's items.")


@inner
def time_covariance(table: Floats, gap: float) -> np.float32:
    """`TimeKernel.between` for one gap, which is NaN where a time is missing."""
    return np.float32(table[unsigned(np.float32(gap).view(np.int32) & 0x7FFFFFFF) >> unsigned(SHIFT)])


@compiled
def condition(
    prior: PriorArrays, items: Ints, values: Floats, times: Floats, shift: Floats, most_exact: int
) -> Conditioned:
    """`shift` is `Prior.shift`."""
    check_rows(prior, items)
    count, exact, rank = len(items), min(len(items), most_exact), prior.rank
    order, user_vector = _order(prior, items, times, exact), np.zeros(prior.factors.shape[1], np.float32)
    _covariates(prior, items, user_vector[rank:])
    for axis in range(rank, len(shift)):
        user_vector[axis] += shift[axis]
    residuals, alpha, own = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    rows, slots, ordered = np.empty(exact, np.int64), np.empty(exact, np.int32), np.empty((2, count))
    loadings, repeated = np.empty((count, rank), np.float32), np.empty(exact, np.float32)
    for rating in range(count):
        row, ordered[0, rating], ordered[1, rating] = items[order[rating]], values[order[rating]], times[order[rating]]
        factors, stats = factors_of(prior, row), stats_of(prior, row)
        for axis in range(rank):
            loadings[rating, axis] = factors[axis]
        mean = dot(factors[rank:], user_vector[rank:]) + dot(shift[:rank], factors)
        alpha[rating] = residuals[rating] = values[order[rating]] - mean
        own[rating] = stats[ItemStat.OWN_VARIANCE] + prior.time_variance
        if rating < exact:
            rows[rating], slots[rating] = row, stats[ItemStat.ANCHOR_SLOT]
            repeated[rating] = (
                stats[ItemStat.OWN_VARIANCE] - (1 - REPEATED_NOISE_SHARE) * stats[ItemStat.NOISE_VARIANCE]
            )

    # The older ratings give the factors a posterior, (7), which then serves the exact ratings as their prior.
    older = np.zeros((rank, rank) if count > exact else (0, 0), np.float32)
    is_definite = _condition_older(loadings[exact:], residuals[exact:], own[exact:], older, user_vector)
    if len(older):
        whiten_rows(older, loadings[:exact])
        for rating in range(exact):
            alpha[rating] -= dot(loadings[rating], user_vector)

    cholesky = _direct_covariance(prior, slots, ordered[1], own)
    if not (factorise_with_gram(loadings[:exact], cholesky) and is_definite):
        raise ModelError("The covariance of a user's ratings is not positive definite; train the model again.")
    whitened_ones = np.empty(exact, np.float32)
    whitened_ones[:] = 1
    for vector, transposed in ((whitened_ones, False), (alpha, False), (alpha, True)):  # (5)
        solve_triangular(cholesky, vector, transposed)
    for rating in range(exact):
        weight = alpha[rating]
        for axis in range(rank):
            user_vector[axis] += weight * loadings[rating, axis]
    solve_triangular(older, user_vector, len(older) > 0)
    for rating in range(exact, count):
        alpha[rating] = (residuals[rating] - dot(loadings[rating], user_vector)) / own[rating]
    for axis in range(min(rank, len(shift))):
        user_vector[axis] += shift[axis]
    return Conditioned(
        order, ordered[0], ordered[1], residuals, alpha, rows, slots, loadings[:exact], repeated, cholesky,
        whitened_ones, older, user_vector, shift[:rank],
    )  # fmt: skip


@inner
def _order(prior: PriorArrays, items: Ints, times: Floats, exact: int) -> Ints:
    """The exact ratings are the latest, and among those of one time the most rated items.

    They go by anchor slot, so that R is read from left to right.
    """
    count = len(items)
    keys, order = np.empty(count), np.arange(count)
    for step in range(0 if count > exact else 2, 3):
        size = exact if step == 2 else count
        for place in range(size):
            row, time = items[order[place]], times[order[place]]
            if step == 1:
                keys[place] = np.inf if np.isnan(time) else -time
            else:
                stats = stats_of(prior, row)
                keys[place] = row / 2**31 + (stats[ItemStat.ANCHOR_SLOT] if step else -stats[ItemStat.RATING_COUNT])
        moved = stable_order(keys[:size])
        for place in range(size):
            moved[place] = order[moved[place]]
        for place in range(size):
            order[place] = moved[place]
    return order


@inner
def _covariates(prior: PriorArrays, items: Ints, out: Floats) -> None:
    """`Covariates` of one user, into zeros."""
    out[0], count, sums = 1, len(items), out[2:]
    if len(out) == 1:
        return
    for row in items:
        embedding = stats_of(prior, row)[ITEM_STATS:]
        for axis in range(len(sums)):
            sums[axis] += embedding[axis]
    length = np.sqrt(dot(sums, sums) + 1e-12)
    for axis in range(len(sums)):
        sums[axis] /= length
    out[1] = np.log(min(max(count, prior.fewest), prior.most))
    weight = np.sqrt(count / (count + HALF_WEIGHT_COUNT)) * min(count / prior.fewest, 1)
    for axis in range(len(out) - 1):
        out[axis + 1] = (out[axis + 1] - prior.covariate_scaling[0, axis]) * prior.covariate_scaling[1, axis] * weight


@inner
def _condition_older(loadings: Floats, residuals: Floats, noise: Floats, cholesky: Floats, mean: Floats) -> bool:
    """Equation (7), into zeros: the factor of Σ⁻¹, and μ times its transpose."""
    rank, scaled = len(cholesky), np.empty((len(cholesky), len(loadings)), np.float32)
    for rating in range(len(loadings)):
        weight, pull = 1 / np.sqrt(noise[rating]), residuals[rating] / noise[rating]
        for axis in range(rank):
            scaled[axis, rating] = weight * loadings[rating, axis]
            mean[axis] += pull * loadings[rating, axis]
    for axis in range(rank):
        cholesky[axis, axis] = 1
    is_definite = factorise_with_gram(scaled, cholesky)
    solve_triangular(cholesky, mean, rank < 0)
    return is_definite


@inner
def _direct_covariance(prior: PriorArrays, slots: Ints, times: Floats, own: Floats) -> Floats:
    """The upper triangle of the exact ratings' covariance, but for the part that passes through the loadings."""
    count, table, residuals = len(slots), prior.time_table, prior.anchor_residuals
    covariance = np.empty((count, count), np.float32)
    for rating in range(count):
        slot, time = unsigned(slots[rating]), times[rating]
        covariance[rating, rating] = own[rating]
        for other in range(unsigned(rating + 1), unsigned(count)):
            covariance[rating, other] = residuals[slot, unsigned(slots[other])] + time_covariance(
                table, time - times[other]
            )
    return covariance
