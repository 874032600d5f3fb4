"""The kernel for the posterior mean and variance of some items: equation (6) of docs/model.md."""

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import compiled, dot, unsigned
from priorly.model.numerics.lapack import add_product, whiten_rows
from priorly.model.ratings.conditioning.interface import Moments
from priorly.model.ratings.conditioning.solve import (
    ITEM_STATS,
    Conditioned,
    check_rows,
    factors_of,
    stats_of,
    time_covariance,
)
from priorly.model.ratings.prior import REPEATED_NOISE_SHARE, ItemStat, PriorArrays


@compiled
def moments(prior: PriorArrays, user: Conditioned, rows: Ints, at: Floats) -> Moments:
    """`at` has one time, or one for each row. The terms for each rating cover the exact ratings only."""
    check_rows(prior, rows)
    count, exact, rank = len(rows), len(user.rows), prior.rank
    in_time = np.empty((len(at), exact), np.float32)
    for moment in range(len(at)):
        for rating in range(exact):
            in_time[moment, rating] = time_covariance(prior.time_table, at[moment] - user.times[rating])

    by_item, loadings = np.empty((count, exact), np.float32), np.empty((count, rank), np.float32)
    terms, stats = np.empty((5, count), np.float32), np.empty((count, ITEM_STATS), np.float32)
    mean, variance, prior_mean, residual_sum, shift_response = terms[0], terms[1], terms[2], terms[3], terms[4]
    residuals, slots, alpha = prior.anchor_residuals, user.slots, user.alpha
    for item in range(count):
        row = rows[item]
        factors, own_stats, direct = factors_of(prior, row), stats_of(prior, row), by_item[item]
        for stat in range(ITEM_STATS):
            stats[item, stat] = own_stats[stat]
        for axis in range(rank):
            loadings[item, axis] = factors[axis]
        # This is the part of k that does not pass through the loadings. The other part is in `user_vector` already.
        slot, total, is_rated = unsigned(own_stats[ItemStat.ANCHOR_SLOT]), np.float32(0), False
        for rating in range(exact):
            direct[rating] = residuals[slot, unsigned(slots[rating])]
        for rating in range(exact):
            total += direct[rating]
            is_rated |= user.rows[rating] == row
        for rating in range(exact if is_rated else 0):
            direct[rating] += user.repeated_variances[rating] * (user.rows[rating] == row)
        residual_sum[item], prior_mean[item] = total, dot(factors[rank:], user.user_vector[rank:])
        mean[item] = prior_mean[item] + dot(loadings[item], user.user_vector) + dot(direct, alpha)
        mean[item] += dot(in_time[min(item, len(at) - 1)], alpha)
        prior_mean[item] += dot(user.factor_shift, factors)

    if len(user.older):
        whiten_rows(user.older, loadings)
    add_product(loadings, user.loadings, by_item)
    white = np.empty((count, exact), np.float32)
    for item in range(count):
        moment = min(item, len(at) - 1)
        for rating in range(exact):
            white[item, rating] = by_item[item, rating] + in_time[moment, rating]
    whiten_rows(user.cholesky, white)
    for item in range(count):
        left = dot(loadings[item], loadings[item]) - dot(white[item], white[item]) + stats[item, ItemStat.OWN_VARIANCE]
        least = (1 - REPEATED_NOISE_SHARE) * stats[item, ItemStat.NOISE_VARIANCE]
        variance[item], shift_response[item] = (
            max(left + prior.time_variance, least),
            dot(white[item], user.whitened_ones),
        )
    return Moments(mean, variance, prior_mean, stats, by_item, in_time, residual_sum, shift_response)
