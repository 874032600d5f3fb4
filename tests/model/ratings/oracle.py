"""The calibration, worked out plainly with NumPy from the textbook posterior."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, logsumexp, softmax

from priorly.model.ratings.calibration.inputs import FEATURES, CalibrationInputs
from priorly.model.ratings.conditioning.textbook import TextbookPosterior
from priorly.model.ratings.prior import ItemStat

SCOPES = "all", "similar_items", "near_in_time"


def inputs_of(model, history, rows, at):
    prior, levels, count = model.prior, model.calibration.levels, len(history.items)
    posterior, unit = TextbookPosterior.of(prior, history), levels.unit
    moments, residuals = posterior.moments(rows, at), posterior.residuals
    alpha, item, covariance = posterior.precision @ residuals, moments.stats.T.astype(float), moments.item_covariance
    largest = covariance.max(1) if count else np.zeros(len(rows))
    weights = np.stack(
        [
            np.ones_like(covariance),
            (np.maximum(covariance, 0) / (np.abs(largest[:, None]) + 1e-12)) ** 4,
            (moments.time_covariance / (prior.time_kernel.variance + 1e-12)) ** 4,
        ],
        axis=1,
    )
    ratings = weights.sum(2) + 2
    shares = (weights @ levels.one_hot(history.values) + 2 * levels.shares) / ratings[:, :, None]
    rating, residual = shares @ levels.standard, weights @ residuals / (ratings * unit)
    by_scope = {
        "mean_rating": rating,
        "mean_residual": residual,
        "log_ratings": np.log(ratings),
        "log_rating_variance": np.log(shares @ levels.standard**2 - rating**2),
        "log_residual_variance": np.log((weights @ residuals**2 / unit**2 + 1) / ratings - residual**2),
    }
    mean, variance = (moments.mean - levels.centre) / unit, moments.variance / unit**2
    error_ratio = (residuals @ alpha + 4) / (count + 4)
    idle = np.fmax(at - np.fmax.reduce(history.times, initial=np.nan), 0)
    direction = prior.take(history.items).embeddings.sum(0) * prior.column(ItemStat.RATING_COUNT).sum() / (count + 3)
    direction = direction / (1 + np.arange(len(direction)) / 4)
    first_rated = item[ItemStat.FIRST_RATED]
    features = {
        f"{name}/{scope}": by_scope[name][:, place] for name in by_scope for place, scope in enumerate(SCOPES)
    } | {
        "mean": mean,
        "mean_squared": mean**2,
        "mean_cubed": mean**3,
        "prior_mean": (moments.prior_mean - levels.centre) / unit,
        "log_variance": np.log(variance),
        "max_covariance": largest / unit**2,
        "mean_covariance": covariance.sum(1) / max(count, 1) / unit**2,
        "residual_sum": moments.residual_sum / np.sqrt(count + 4) / unit**2,
        "time_effect": moments.time_covariance @ alpha / unit,
        "lowest_level_share": shares[:, 0, 0],
        "highest_level_share": shares[:, 0, -1],
        "pick_lift": np.arcsinh(prior.take(rows).embeddings @ direction),
        "log_error_ratio": np.log(error_ratio),
        "log_alpha_squares": np.log((alpha @ alpha * unit**2 + 4) / (count + 4)),
        "is_future": np.sign(idle),
        "log_minutes_idle": np.log(idle / 60 + 1),
        "log_user_age": np.log(np.fmax(at - np.fmin.reduce(history.times, initial=np.nan), 0) / 600 + 1),
        "item_is_new": item[ItemStat.RATING_COUNT] == 0,
        "item_log_error_ratio": item[ItemStat.LOG_ERROR_RATIO],
        "item_error_skew": item[ItemStat.ERROR_SKEW],
        "log_item_ratings": np.log(item[ItemStat.RATING_COUNT] + 1),
        "log_item_mean_variance": np.log(item[ItemStat.MEAN_VARIANCE] / unit**2 + 0.01),
        "log_item_noise": np.log(item[ItemStat.NOISE_VARIANCE] / unit**2),
        "log_item_age": np.log(
            np.fmax(np.minimum(at, prior.latest_time) - first_rated, 0) * (first_rated != 0) / 86_400 + 1
        ),
    }
    spread, precision, ones = np.ptp(levels.values) ** 2 / 12, posterior.precision.sum(), np.ones(len(rows))
    return CalibrationInputs(
        mean=mean,
        variance=variance,
        noise_share=np.minimum(item[ItemStat.NOISE_VARIANCE] / moments.variance, 1),
        history_weight=ones * (count + 1) / (count + prior.covariates.fewest),
        features=np.column_stack([ones * features[name] for name in FEATURES]),
        level_usage=np.log(shares / levels.shares),
        error_ratio=ones * error_ratio,
        outlier_odds=ones * (alpha.sum() ** 2 / (precision + 1 / spread) - np.log1p(spread * precision)) / 2,
        shift_response=moments.shift_response,
        level_counts=weights[:, 0] @ levels.one_hot(history.values),
    )


def tilted(logits, gaps):
    def imbalance(slope):
        return logsumexp(logits + slope * gaps, b=gaps.clip(0)) - logsumexp(logits + slope * gaps, b=(-gaps).clip(0))

    return softmax(logits + brentq(imbalance, -1e4, 1e4, xtol=1e-13) * gaps)


def distribution(calibration, inputs, outputs):
    """Equations (17) and (18). `outputs` are the network's, or None."""
    levels, table = calibration.levels, calibration.levels.table
    factor = calibration.variance_factor * np.maximum(inputs.error_ratio / calibration.largest_error_ratio, 1)
    mean, variance = inputs.mean, inputs.variance * factor + table.rounding_variance
    if outputs is not None:
        mean, variance = mean + outputs[:, 1] + inputs.history_weight * outputs[:, 0], variance * np.exp(-outputs[:, 2])
    gaps = levels.standard - mean.clip(table.lowest_mean, table.highest_mean)[:, None]
    if outputs is None:
        logits = gaps**2 * np.minimum(1 - 1 / variance, 0)[:, None] / 2 + np.log(levels.shares)
    else:
        logits = gaps**2 / (-2 * variance[:, None]) + levels.continuous * np.log(np.gradient(levels.standard))
        logits += outputs[:, 6:] + np.vecmat(outputs[:, 3:6], inputs.level_usage)
    logits -= logits.max(1, keepdims=True)
    around = np.diff(levels.standard)[(gaps[:, 1:-1] < 0).sum(1)]
    beyond = np.maximum(np.abs(gaps) - np.maximum(around, 3)[:, None], 0) * (
        0 if levels.outer is None else levels.outer
    )
    logits = np.maximum(logits, np.where(beyond > 0, -np.inf, -16)) - beyond**2
    return np.array([tilted(*pair) for pair in zip(logits, gaps, strict=True)])


def probabilities(calibration, inputs):
    outputs = calibration.network and calibration.network(inputs.features)
    if outputs is not None and calibration.spares_newcomers:
        outputs[:, :2] *= np.interp(inputs.history_weight, [0.4, 0.5], [0, 1])[:, None]
    found = distribution(calibration, inputs, outputs)
    weight = expit(logit(calibration.outlier_share) + inputs.outlier_odds) * (1 - inputs.shift_response.clip(0, 1) ** 4)
    own = inputs.level_counts + 2 * calibration.levels.outlier_shares
    return found + weight[:, None] * (own / own.sum(1, keepdims=True) - found)


def fields(levels, chances):
    rating, below = chances @ levels.values, chances.cumsum(1)
    edges = np.r_[levels.values[0], (levels.values[1:] + levels.values[:-1]) / 2, levels.values[-1]]
    low, high = (
        [np.interp(share, np.r_[0, row], edges) for row in below]
        if levels.continuous
        else levels.values[(below >= share).argmax(1)]
        for share in (0.05, 0.95)
    )
    return {
        "rating": rating,
        "variance": chances @ levels.values**2 - rating**2,
        "low": np.minimum(low, rating),
        "high": np.maximum(high, rating),
        "p_like": chances @ levels.liked,
    }
