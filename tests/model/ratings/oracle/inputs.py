"""What the calibration reads: the Gaussian posterior, and features of the user, the item and the time."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.calibration.summaries import (
    LEVEL_COUNTS,
    RESIDUAL,
    SQUARED_RESIDUAL,
    PairSummary,
    PairTerms,
    Scope,
    UserTerms,
)
from priorly.model.ratings.prior import ItemStat, Prior

_SCOPES = {Scope.ALL: "all", Scope.SIMILAR_ITEMS: "similar_items", Scope.NEAR_IN_TIME: "near_in_time"}


def _scoped(name: str) -> list[str]:
    return [f"{name}/{scope}" for scope in _SCOPES.values()]


FEATURES = (
    "mean", "mean_squared", "mean_cubed", "is_future", "prior_mean", "max_covariance", "time_effect",
    "item_log_error_ratio", "item_error_skew", "item_is_new", "residual_sum", "mean_covariance",
    *_scoped("mean_rating"), *_scoped("mean_residual"), "lowest_level_share", "highest_level_share",
    "log_variance", "log_error_ratio", "log_alpha_squares", "log_item_ratings", "log_item_mean_variance",
    "log_item_noise", "log_minutes_idle", "log_user_age", "log_item_age",
    *_scoped("log_ratings"), *_scoped("log_rating_variance"), *_scoped("log_residual_variance"),
)  # fmt: skip
"""The network's inputs, in order. The names are stored with a model."""
MEAN_POWERS = [FEATURES.index(name) for name in ("mean", "mean_squared", "mean_cubed")]
IS_FUTURE = FEATURES.index("is_future")

_in_order = itemgetter(*FEATURES)
_SCOPED = {name: _scoped(name) for name in {feature.split("/")[0] for feature in FEATURES if "/" in feature}}


class CalibrationInputs(NamedTuple):
    """One row a pair, in the standard units of `Levels`."""

    mean: Floats
    variance: Floats
    noise_share: Floats
    history_weight: Floats
    """Near 1, but less for a history much shorter than any that was trained on."""
    features: Floats
    """(pairs, `FEATURES`)."""
    level_usage: Floats
    """(pairs, `Scope`, levels): the log of how much more often than others the user gives each level."""
    error_ratio: Floats
    """The user's squared errors over what the prior expects of them: near 1 for a typical user."""
    outlier_odds: Floats
    """The log of how much likelier the user's ratings are if their average may lie anywhere on the scale."""
    shift_response: Floats
    """How far the Gaussian mean moves if all the user's ratings move by one."""
    level_counts: Floats
    """(pairs, levels): how often the user gave each level."""

    @classmethod
    def of(cls, summaries: Sequence[PairSummary], levels: Levels, prior: Prior) -> "CalibrationInputs":
        """From the summaries of any number of users."""
        users, pairs, item_stats, by_scope = zip(*summaries, strict=True)
        user = UserTerms(*np.array(users).repeat([len(part) for part in by_scope], 0).T)
        pair = PairTerms(*np.concatenate(pairs, 1))
        item, sums = np.concatenate(item_stats, dtype=float).T, np.concatenate(by_scope)
        unit, squared_unit = levels.unit, levels.unit**2
        mean, variance = (pair.mean - levels.centre) / unit, pair.variance / squared_unit
        error_ratio, idle = (user.mahalanobis + 4) / (user.ratings + 4), np.fmax(pair.at - user.latest, 0)
        shares, features = _rating_features(sums, levels)
        features |= _item_features(item, pair.at, prior.latest_time, squared_unit)
        features |= {
            "mean": mean,
            "mean_squared": mean * mean,
            "mean_cubed": mean * mean * mean,
            "prior_mean": (pair.prior_mean - levels.centre) / unit,
            "log_variance": np.log(variance),
            "max_covariance": pair.max_covariance / squared_unit,
            "mean_covariance": pair.mean_covariance / squared_unit,
            "residual_sum": pair.residual_sum / np.sqrt(user.ratings + 4) / squared_unit,
            "time_effect": pair.time_effect / unit,
            "log_error_ratio": np.log(error_ratio),
            "log_alpha_squares": np.log((user.alpha_squares * squared_unit + 4) / (user.ratings + 4)),
            "is_future": np.sign(idle),
            "log_minutes_idle": np.log(idle / 60 + 1),
            "log_user_age": np.log(np.fmax(pair.at - user.earliest, 0) / 600 + 1),
        }
        return cls(
            mean=mean,
            variance=variance,
            noise_share=np.minimum(item[ItemStat.NOISE_VARIANCE] / pair.variance, 1),
            history_weight=(user.ratings + 1) / (user.ratings + prior.covariates.fewest),
            features=np.concatenate(_in_order(features), dtype=np.float32).reshape(len(FEATURES), -1).T.copy(),
            level_usage=np.log(shares / levels.shares, dtype=np.float32),
            error_ratio=error_ratio,
            outlier_odds=_outlier_odds(user, levels),
            shift_response=pair.shift_response,
            level_counts=sums[:, Scope.ALL, LEVEL_COUNTS],
        )

    @classmethod
    def join(cls, parts: "Sequence[CalibrationInputs]") -> "CalibrationInputs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, rows: Ints | slice) -> "CalibrationInputs":
        return CalibrationInputs(*(part[rows] for part in self))


def _rating_features(sums: Floats, levels: Levels) -> tuple[Floats, dict[str, Floats]]:
    """The user's share of each level in each scope, smoothed with two ratings like everyone's, and its features."""
    ratings = sums[:, :, LEVEL_COUNTS].sum(2) + 2
    shares = (sums[:, :, LEVEL_COUNTS] + 2 * levels.shares) / ratings[:, :, None]
    rating, residual = shares @ levels.standard, sums[:, :, RESIDUAL] / (ratings * levels.unit)
    by_scope = {
        "mean_rating": rating,
        "mean_residual": residual,
        "log_ratings": np.log(ratings),
        "log_rating_variance": np.log(shares @ levels.standard**2 - rating**2),
        "log_residual_variance": np.log((sums[:, :, SQUARED_RESIDUAL] / levels.unit**2 + 1) / ratings - residual**2),
    }
    features = {"lowest_level_share": shares[:, Scope.ALL, 0], "highest_level_share": shares[:, Scope.ALL, -1]}
    for name, values in by_scope.items():
        features.update(zip(_SCOPED[name], values.T, strict=True))
    return shares, features


def _item_features(item: Floats, at: Floats, latest_time: float, squared_unit: float) -> dict[str, Floats]:
    # Items stop ageing at the end of the training data, or later on they would all look older than any seen in it.
    age = np.fmax(np.minimum(at, latest_time) - item[ItemStat.FIRST_RATED], 0) * (item[ItemStat.FIRST_RATED] != 0)
    return {
        "item_is_new": item[ItemStat.RATING_COUNT] == 0,
        "item_log_error_ratio": item[ItemStat.LOG_ERROR_RATIO],
        "item_error_skew": item[ItemStat.ERROR_SKEW],
        "log_item_ratings": np.log(item[ItemStat.RATING_COUNT] + 1),
        "log_item_mean_variance": np.log(item[ItemStat.MEAN_VARIANCE] / squared_unit + 0.01),
        "log_item_noise": np.log(item[ItemStat.NOISE_VARIANCE] / squared_unit),
        "log_item_age": np.log(age / 86400 + 1),
    }


def _outlier_odds(user: UserTerms, levels: Levels) -> Floats:
    """The log of equation (19), without the prior odds."""
    variance, precision = (levels.values[-1] - levels.values[0]) ** 2 / 12, user.offset_precision
    return np.asarray((user.alpha_sum**2 / (precision + 1 / variance) - np.log1p(variance * precision)) / 2)
