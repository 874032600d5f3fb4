"""The sums over one user's ratings that the calibration's inputs are made from.

Only this much is worked out user by user. `inputs.py` does the rest for any number of users at once.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.conditioning.fast import FastPosterior
from priorly.model.ratings.prior import ItemStat

LEVEL_COUNTS, RESIDUAL, SQUARED_RESIDUAL = slice(-2), -2, -1
"""What is summed over ratings: a count for each level, the residual, and its square."""

_CHUNK = 1024


class Scope(IntEnum):
    """Three ways to weigh a user's ratings for one prediction."""

    ALL = 0
    SIMILAR_ITEMS = 1
    NEAR_IN_TIME = 2


class UserTerms(NamedTuple):
    """Numbers for one user, or arrays with an entry for each pair. r is y − m of equation (5)."""

    ratings: Floats
    mahalanobis: Floats
    """rᵀAr."""
    alpha_squares: Floats
    alpha_sum: Floats
    offset_precision: Floats
    """1ᵀA1."""
    earliest: Floats
    latest: Floats


class PairTerms(NamedTuple):
    """One entry a pair of user and item. Those that `Moments` has too are the same."""

    at: Floats
    mean: Floats
    variance: Floats
    prior_mean: Floats
    residual_sum: Floats
    shift_response: Floats
    max_covariance: Floats
    """Between the item and those that the user rated, as is `mean_covariance`."""
    mean_covariance: Floats
    time_effect: Floats
    """What the time kernel adds to the mean."""


class PairSummary(NamedTuple):
    """For one user and some items."""

    user: UserTerms
    pairs: PairTerms
    item_stats: Floats
    """(items, `ItemStat`)."""
    sums: Floats
    """(items, `Scope`, levels + 2)."""


@dataclass(frozen=True)
class UserSummary:
    """The part of a `PairSummary` that is the same for every item."""

    terms: UserTerms
    by_rating: Floats
    """(exact ratings, levels + 2): each rating's part in the sums."""
    sums: Floats
    """Over all ratings."""

    @classmethod
    def of(cls, gaussian: FastPosterior, levels: Levels) -> "UserSummary":
        residuals, ratings, alpha = gaussian.residuals, gaussian.ratings, gaussian.alpha
        by_rating = np.empty((len(residuals), len(levels) + 2), np.float32)
        by_rating[:, LEVEL_COUNTS] = levels.one_hot(ratings.values)
        by_rating[:, RESIDUAL], by_rating[:, SQUARED_RESIDUAL] = residuals, residuals * residuals
        terms = UserTerms(
            ratings=np.array(len(residuals), float),
            mahalanobis=residuals @ alpha,
            alpha_squares=alpha @ alpha,
            alpha_sum=np.add.reduce(gaussian.exact_alpha),
            offset_precision=gaussian.whitened_ones @ gaussian.whitened_ones,
            earliest=np.fmin.reduce(ratings.times, initial=np.nan),
            latest=np.fmax.reduce(ratings.times, initial=np.nan),
        )
        return cls(terms, by_rating[: len(gaussian.exact.rows)], by_rating.sum(0))

    def with_items(self, gaussian: FastPosterior, rows: Ints, at: Floats) -> list[PairSummary]:
        """In chunks, which bound the size of the covariances. `at` has one time, or one for each row."""
        parts = (slice(start, start + _CHUNK) for start in range(0, max(len(rows), 1), _CHUNK))
        return [self._chunk(gaussian, rows[part], at if len(at) == 1 else at[part]) for part in parts]

    def _chunk(self, gaussian: FastPosterior, rows: Ints, at: Floats) -> PairSummary:
        checkpoint()
        moments, zeros = gaussian.moments(rows, at), np.zeros(len(rows))
        sums = np.zeros((len(rows), len(Scope), len(self.sums)))
        sums[:, Scope.ALL] = self.sums
        largest, average, time_effect = zeros, zeros, zeros
        # Weights are fourth powers, so that only the most similar items and the nearest times count.
        if len(self.by_rating):
            largest, average = moments.item_covariance.max(1), moments.item_covariance.sum(1) / len(self.by_rating)
            similarity = np.maximum(moments.item_covariance, 0) / (np.abs(largest[:, None]) + 1e-12)
            sums[:, Scope.SIMILAR_ITEMS] = np.square(np.square(similarity)) @ self.by_rating
        if moments.time_covariance is not None:
            time_effect = zeros + moments.time_covariance @ gaussian.exact_alpha
            nearness = moments.time_covariance / gaussian.prior.time_kernel.variance
            sums[:, Scope.NEAR_IN_TIME] = np.square(np.square(nearness)) @ self.by_rating
        pairs = PairTerms(
            at=zeros + at,
            mean=moments.mean,
            variance=moments.variance,
            prior_mean=moments.prior_mean,
            residual_sum=moments.residual_sum,
            shift_response=moments.shift_response,
            max_covariance=largest,
            mean_covariance=average,
            time_effect=time_effect,
        )
        return PairSummary(self.terms, pairs, moments.items.stats[:, : len(ItemStat)], sums)
