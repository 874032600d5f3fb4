"""The kernels that work out the calibration's inputs for one user and some items."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics import vectorised
from priorly.model.numerics.compiled import compiled, dot, highest, inner
from priorly.model.numerics.lapack import add_product
from priorly.model.ratings.calibration.inputs import INPUTS, SCOPES, CalibrationInputs, Input, Scope
from priorly.model.ratings.calibration.levels import LevelTable, PerLevel
from priorly.model.ratings.conditioning.interface import Moments
from priorly.model.ratings.conditioning.moments import moments
from priorly.model.ratings.conditioning.solve import ITEM_STATS, Conditioned, stats_of
from priorly.model.ratings.prior import LIFT_DAMPING, LIFT_WIDTH, ItemStat, PriorArrays

_RESIDUAL, _SQUARED_RESIDUAL = -2, -1
"""What is summed over ratings: a count for each level, and then these."""


class UserSummary(NamedTuple):
    """The part of the inputs that is the same for every item."""

    by_rating: Floats
    """(levels + 2, exact ratings): each rating's part in the sums."""
    sums: Floats
    """Over all ratings."""
    earliest: float
    latest: float
    error_ratio: float
    alpha_squares: float
    outlier_odds: float


@inner
def _summarise_user(levels: LevelTable, user: Conditioned) -> UserSummary:
    nodes, count, exact = levels.columns[PerLevel.VALUE.value], len(user.order), len(user.rows)
    by_rating, sums = np.zeros((len(nodes) + 2, exact), np.float32), np.zeros(len(nodes) + 2, np.float32)
    earliest, latest, alpha_sum = np.nan, np.nan, 0.0
    for rating in range(count):
        value, time, residual, below = user.values[rating], user.times[rating], user.residuals[rating], 0
        earliest, latest = np.fmin(earliest, time), np.fmax(latest, time)
        # A rating is shared between the two levels around it, so as to keep its mean.
        for level in range(1, len(nodes) - 1):
            below += nodes[level] <= value
        upper = min(max((value - nodes[below]) / (nodes[below + 1] - nodes[below]), 0.0), 1.0)
        parts = (1 - upper, upper, np.float64(residual), np.float64(residual * residual))
        for place, column in enumerate((below, below + 1, _RESIDUAL, _SQUARED_RESIDUAL)):
            sums[column] += parts[place]
            if rating < exact:
                by_rating[column, rating] = parts[place]
        alpha_sum += user.alpha[rating] if rating < exact else 0
    error_ratio = (dot(user.residuals, user.alpha) + 4) / (count + 4)
    alpha_squares = (dot(user.alpha, user.alpha) * levels.unit**2 + 4) / (count + 4)
    # The log of equation (19), without the prior odds.
    variance, precision = (nodes[-1] - nodes[0]) ** 2 / 12, dot(user.whitened_ones, user.whitened_ones)
    odds = (alpha_sum**2 / (precision + 1 / variance) - np.log1p(variance * precision)) / 2
    return UserSummary(by_rating, sums, earliest, latest, float(error_ratio), float(alpha_squares), odds)


@inner
def _pick_direction(prior: PriorArrays, rated: Ints) -> Floats:
    """Its product with an item's embedding is the lift of equation (17a)."""
    direction = np.zeros(prior.stats.shape[1] - ITEM_STATS, np.float32)
    for row in rated:
        embedding = stats_of(prior, row)[ITEM_STATS:]
        for axis in range(len(direction)):
            direction[axis] += embedding[axis]
    for axis in range(len(direction)):
        direction[axis] *= prior.rating_count / (len(rated) + LIFT_DAMPING) * LIFT_WIDTH / (LIFT_WIDTH + axis)
    return direction


@compiled
def calibration_inputs(
    prior: PriorArrays, levels: LevelTable, user: Conditioned, rows: Ints, at: Floats
) -> CalibrationInputs:
    """`at` has one time, or one for each row."""
    summary, found = _summarise_user(levels, user), moments(prior, user, rows, at)
    count, size, ratings = len(found.mean), levels.columns.shape[1], len(user.order)
    unit, squared_unit = levels.unit, levels.unit**2
    features, usage = np.empty((count, INPUTS), np.float32), np.empty((count, SCOPES, size), np.float32)
    terms, level_counts = np.empty((7, count)), np.empty((count, size))
    mean, variance, noise_share, history_weight = terms[0], terms[1], terms[2], terms[3]
    error_ratio, outlier_odds, shift_response = terms[4], terms[5], terms[6]
    sums = _weighted_sums(prior, summary, found, features, squared_unit)
    direction = _pick_direction(prior, user.rows)
    for item in range(count):
        moment, stats, row = min(item, len(at) - 1), found.stats[item], features[item]
        mean[item], variance[item] = (found.mean[item] - levels.centre) / unit, found.variance[item] / squared_unit
        noise_share[item] = min(stats[ItemStat.NOISE_VARIANCE] / found.variance[item], 1)
        history_weight[item], shift_response[item] = (
            (ratings + 1) / (ratings + prior.fewest),
            found.shift_response[item],
        )
        error_ratio[item], outlier_odds[item] = summary.error_ratio, summary.outlier_odds
        for level in range(size):
            level_counts[item, level] = summary.sums[level]
        for scope in range(SCOPES):
            case = item if scope == Scope.SIMILAR_ITEMS else count + moment if scope == Scope.NEAR_IN_TIME else -1
            _rating_features(levels, sums, case, scope, item, features, usage)

        idle, first_rated = np.fmax(at[moment] - summary.latest, 0.0), stats[ItemStat.FIRST_RATED]
        # Items stop ageing at the end of the training data, or later on they would all look older than any seen in it.
        age = np.fmax(np.minimum(at[moment], prior.latest_time) - first_rated, 0.0) * (first_rated != 0)
        row[Input.MEAN], row[Input.MEAN_SQUARED], row[Input.MEAN_CUBED] = mean[item], mean[item] ** 2, mean[item] ** 3
        row[Input.IS_FUTURE] = idle > 0
        row[Input.PRIOR_MEAN] = (found.prior_mean[item] - levels.centre) / unit
        row[Input.TIME_EFFECT] = dot(found.time_covariance[moment], user.alpha) / unit
        row[Input.ITEM_LOG_ERROR_RATIO] = stats[ItemStat.LOG_ERROR_RATIO]
        row[Input.ITEM_ERROR_SKEW] = stats[ItemStat.ERROR_SKEW]
        row[Input.ITEM_IS_NEW] = stats[ItemStat.RATING_COUNT] == 0
        row[Input.RESIDUAL_SUM] = found.residual_sum[item] / np.sqrt(ratings + 4) / squared_unit
        row[Input.PICK_LIFT] = np.arcsinh(dot(direction, stats_of(prior, rows[item])[ITEM_STATS:]))
        row[Input.LOG_VARIANCE] = variance[item]
        row[Input.LOG_ERROR_RATIO] = summary.error_ratio
        row[Input.LOG_ALPHA_SQUARES] = summary.alpha_squares
        row[Input.LOG_ITEM_RATINGS] = stats[ItemStat.RATING_COUNT] + 1
        row[Input.LOG_ITEM_MEAN_VARIANCE] = stats[ItemStat.MEAN_VARIANCE] / squared_unit + 0.01
        row[Input.LOG_ITEM_NOISE] = stats[ItemStat.NOISE_VARIANCE] / squared_unit
        row[Input.LOG_MINUTES_IDLE] = idle / 60 + 1
        row[Input.LOG_USER_AGE] = np.fmax(at[moment] - summary.earliest, 0.0) / 600 + 1
        row[Input.LOG_ITEM_AGE] = age / 86_400 + 1
        _take_logs(row[Input.LOG_VARIANCE.value :])
    _take_logs(usage.ravel())
    return CalibrationInputs(
        mean, variance, noise_share, history_weight, features, usage, error_ratio, outlier_odds, shift_response,
        level_counts,
    )  # fmt: skip


@inner
def _take_logs(values: Floats) -> None:
    for place in range(len(values)):
        values[place] = vectorised.log(values[place])


@inner
def _weighted_sums(
    prior: PriorArrays, summary: UserSummary, found: Moments, features: Floats, squared_unit: float
) -> Floats:
    """The sums over similar items for each item, then over near times for each time, and last over all ratings.

    Weights are fourth powers, so that only the most similar items and the nearest times count. It fills two features.
    """
    (count, exact), times = found.item_covariance.shape, len(found.time_covariance)
    weights, sums = (
        np.empty((count + times, exact), np.float32),
        np.zeros((count + times + 1, len(summary.sums)), np.float32),
    )
    for case in range(count + times):
        covariances = found.item_covariance[case] if case < count else found.time_covariance[case - count]
        largest = np.float32(prior.time_variance)
        if case < count:
            largest, total = highest(covariances), np.float32(0)
            for rating in range(exact):
                total += covariances[rating]
            for rating in range(0 if largest else exact):
                largest = max(largest, covariances[rating]) if rating else covariances[0]
            features[case, Input.MAX_COVARIANCE] = largest / squared_unit
            features[case, Input.MEAN_COVARIANCE] = total / max(exact, 1) / squared_unit
        factor = np.float32(1 / (abs(largest) + 1e-12))
        for rating in range(exact):
            share = max(covariances[rating], np.float32(0)) * factor
            # A smaller weight would be a subnormal number, which slows every product that it enters.
            weights[case, rating] = (share * share) * (share * share) if share > np.float32(1e-4) else np.float32(0)
    add_product(weights, summary.by_rating, sums)
    for column in range(len(summary.sums)):
        sums[-1, column] = summary.sums[column]
    return sums


@inner
def _rating_features(
    levels: LevelTable, sums: Floats, case: int, scope: int, item: int, features: Floats, usage: Floats
) -> None:
    """From the user's share of each level in one scope, smoothed with two ratings like everyone's. No log is taken."""
    columns, size, ratings, first, second = levels.columns, usage.shape[2], 2.0, 0.0, 0.0
    for level in range(size):
        ratings += sums[case, level]
    each = 1 / ratings
    for level in range(size):
        usual, standard = columns[PerLevel.SHARE, level], columns[PerLevel.STANDARD, level]
        share = (sums[case, level] + 2 * usual) * each
        usage[item, scope, level], first, second = share / usual, first + share * standard, second + share * standard**2
    if scope == Scope.ALL:
        features[item, Input.LOWEST_LEVEL_SHARE] = usage[item, scope, 0] * columns[PerLevel.SHARE, 0]
        features[item, Input.HIGHEST_LEVEL_SHARE] = usage[item, scope, -1] * columns[PerLevel.SHARE, -1]
    residual, squares = sums[case, _RESIDUAL] * each / levels.unit, sums[case, _SQUARED_RESIDUAL] / levels.unit**2
    features[item, Input.MEAN_RATING + scope] = first
    features[item, Input.MEAN_RESIDUAL + scope] = residual
    features[item, Input.LOG_RATINGS + scope] = ratings
    features[item, Input.LOG_RATING_VARIANCE + scope] = second - first**2
    features[item, Input.LOG_RESIDUAL_VARIANCE + scope] = (squares + 1) * each - residual**2
