"""The posterior that is served. It uses the structure of K, single precision and LAPACK, and never forms K."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import strsm
from scipy.linalg.lapack import spotrf, spotrs

from priorly.model.data import Floats, History, Ints, ModelError
from priorly.model.data.lazy import lazy
from priorly.model.ratings.conditioning.interface import Effects, Moments
from priorly.model.ratings.conditioning.low_rank import LowRankPosterior
from priorly.model.ratings.prior import REPEATED_NOISE_SHARE, ItemRows, ItemStat, Prior

EXACT_RATINGS = 1536
"""A longer history is conditioned on exactly for this many latest ratings, and through the loadings for the rest."""


class OrderedRatings(NamedTuple):
    """One user's ratings, with those that are conditioned on exactly first."""

    order: Ints
    """Where each stands in the history."""
    rows: Ints
    values: Floats
    times: Floats

    @classmethod
    def of(cls, prior: Prior, history: History, exact: int) -> "OrderedRatings":
        """The latest ratings come first, and among those of one time the most rated items."""
        rows, values, times = history.items, history.values, history.times
        if len(rows) <= exact:
            return cls(np.arange(len(rows)), rows, values, times)
        popularity = prior.take(rows).stats[:, ItemStat.RATING_COUNT]
        order = np.lexsort((rows, -popularity, -np.nan_to_num(times, nan=-np.inf)))
        return cls(order, rows[order], values[order], times[order])


class ExactBlock(NamedTuple):
    """The ratings that are conditioned on exactly, with the Cholesky factor L of their covariance."""

    rows: Ints
    slots: Ints
    times: Floats | None
    """None where the time kernel plays no part."""
    loadings: Floats
    repeated_variances: Floats
    cholesky: Floats

    @classmethod
    def of(cls, prior: Prior, ratings: OrderedRatings, rated: ItemRows, loadings: Floats) -> "ExactBlock":
        """Of the first ratings, one for each row of `loadings`."""
        count = len(loadings)
        items, times = ItemRows(rated.factors[:count], rated.stats[:count]), ratings.times[:count]
        slots, timed = items.slots, prior.time_kernel.variance > 0 and not np.isnan(times).all()
        covariance = prior.residuals_between(slots, slots)
        covariance += loadings @ loadings.T
        if timed:
            covariance += prior.time_kernel.between(times, times)
        covariance.reshape(-1)[:: count + 1] = np.vecdot(loadings, loadings) + _own_variances(prior, items.stats)
        cholesky, failed = spotrf(covariance.T, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise ModelError("The covariance of a user's ratings is not positive definite; train the model again.")
        return cls(ratings.rows[:count], slots, times if timed else None, loadings, items.repeated_variances, cholesky)

    def solve(self, vector: Floats) -> Floats:
        """A times `vector`."""
        return spotrs(self.cholesky, vector, lower=1)[0] if len(vector) else vector

    def whiten(self, cross: Floats) -> Floats:
        """L⁻¹ times each row."""
        return strsm(1.0, self.cholesky, cross.T, lower=1).T if cross.size else cross


@dataclass(frozen=True)
class FastPosterior:
    """A `GaussianPosterior`. Its terms for each rating, in `Moments`, cover the exact ratings only."""

    prior: Prior
    ratings: OrderedRatings
    exact: ExactBlock
    older: LowRankPosterior | None
    """Given the ratings beyond the exact ones, if there are any. It then serves the exact ones as their prior."""
    residuals: Floats
    alpha: Floats
    user_vector: Floats
    """The mean of the user's factors, then their covariates. A row of `Prior.factors` multiplies it."""

    @classmethod
    def of(cls, prior: Prior, history: History, exact: int = EXACT_RATINGS) -> "FastPosterior":
        ratings = OrderedRatings.of(prior, history, exact)
        rated = prior.take(ratings.rows)
        covariates = prior.user_covariates(rated)
        residuals = ratings.values.astype(np.float32) - prior.means(rated, covariates)
        loadings, older = rated.factors[:, : prior.rank], None
        if len(residuals) <= exact:  # (5)
            block = ExactBlock.of(prior, ratings, rated, loadings)
            alpha = block.solve(residuals)
            factors = alpha @ loadings
        else:  # (7), then (5)
            older = LowRankPosterior.of(loadings[exact:], residuals[exact:], _own_variances(prior, rated.stats[exact:]))
            block = ExactBlock.of(prior, ratings, rated, loadings[:exact] @ older.root)
            alpha = block.solve(residuals[:exact] - loadings[:exact] @ older.mean)
            factors = older.mean + older.root @ (alpha @ block.loadings)
            alpha = np.concatenate([alpha, older.alpha(factors)])
        return cls(prior, ratings, block, older, residuals, alpha, np.concatenate([factors, covariates]))

    def moments(self, rows: Ints, at: Floats) -> Moments:
        prior, exact, rank = self.prior, self.exact, self.prior.rank
        items = prior.take(rows)
        loadings = self._loadings(items)
        # The part of k that does not pass through the loadings. The other part is in `user_vector` already.
        direct = prior.residuals_between(items.slots, exact.slots)
        residual_sum = direct.sum(1)
        same = rows[:, None] == exact.rows
        if same.any():
            direct += same * exact.repeated_variances
        by_item = loadings @ exact.loadings.T + direct
        in_time, total = None, by_item
        if exact.times is not None:
            in_time = prior.time_kernel.between(at, exact.times)
            direct, total = direct + in_time, by_item + in_time
        prior_mean = prior.means(items, self.user_vector[rank:])
        mean = prior_mean + items.factors[:, :rank] @ self.user_vector[:rank] + direct @ self.exact_alpha
        white = exact.whiten(total)
        variance = np.vecdot(loadings, loadings) - np.vecdot(white, white) + items.stats[:, ItemStat.OWN_VARIANCE]
        least = (1 - REPEATED_NOISE_SHARE) * items.stats[:, ItemStat.NOISE_VARIANCE]
        variance = np.maximum(variance + prior.time_kernel.variance, least)
        return Moments(mean, variance, prior_mean, items, by_item, in_time, residual_sum, white @ self.whitened_ones)

    def means(self, at: float) -> Floats:
        means = self.prior.project(self.user_vector)
        means[self.prior.anchors] += self._anchor_means[1:]
        means[self.exact.rows] += self.exact.repeated_variances * self.exact_alpha
        return means + self._time_effect(at)

    def unrated_means(self, rows: Ints, at: float) -> Floats:
        """The means of some rows that the user has not rated, at a cost that does not grow with the catalogue."""
        items = self.prior.take(rows)
        return np.asarray(items.factors @ self.user_vector + self._anchor_means[items.slots] + self._time_effect(at))

    def covariance(self, left: Ints, right: Ints) -> Floats:
        no_time, whiten = np.array([np.nan]), self.exact.whiten
        a, b = self.moments(left, no_time), self.moments(right, no_time)
        shared = self._loadings(a.items) @ self._loadings(b.items).T
        own = (left[:, None] == right) * a.items.stats[:, ItemStat.OWN_VARIANCE, None]
        residuals = self.prior.residuals_between(a.items.slots, b.items.slots)
        return np.asarray(shared + residuals + own - whiten(a.item_covariance) @ whiten(b.item_covariance).T)

    def effects(self, row: int, at: float) -> Effects:
        moments = self.moments(np.array([row]), np.array([at], float))
        gains = self.exact.solve(moments.total_covariance[0])
        if self.older is not None:
            unexplained = self._loadings(moments.items)[0] - gains @ self.exact.loadings
            gains = np.concatenate([gains, self.older.gains(unexplained)])
        effects = np.empty(len(gains))
        effects[self.ratings.order] = gains * self.residuals
        return Effects(float(moments.prior_mean[0]), effects)

    @property
    def exact_alpha(self) -> Floats:
        return self.alpha[: len(self.exact.rows)]

    @lazy
    def whitened_ones(self) -> Floats:
        """L⁻¹1 over the exact ratings, whose square is 1ᵀA1."""
        return self.exact.whiten(np.ones((1, len(self.exact.rows)), np.float32)).reshape(-1)

    @lazy
    def _anchor_means(self) -> Floats:
        """What R adds to the mean, by anchor slot."""
        return self.exact_alpha @ self.prior.anchor_residuals.take(self.exact.slots, 0)

    def _time_effect(self, at: float) -> float:
        """What the time kernel adds to every item's mean."""
        if self.exact.times is None:
            return 0.0
        return float(self.prior.time_kernel.between(np.array([at], float), self.exact.times)[0] @ self.exact_alpha)

    def _loadings(self, items: ItemRows) -> Floats:
        loadings = items.factors[:, : self.prior.rank]
        return loadings if self.older is None else loadings @ self.older.root


def _own_variances(prior: Prior, stats: Floats) -> Floats:
    """The variance of each item's rating that the loadings leave out, with that of the time kernel."""
    return stats[:, ItemStat.OWN_VARIANCE] + prior.time_kernel.variance
