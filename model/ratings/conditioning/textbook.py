"""Gaussian process regression as in Rasmussen and Williams (2006), section 2.2: dense, and cubic in the ratings."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, History, Ints
from priorly.model.ratings.conditioning.interface import Effects, Moments
from priorly.model.ratings.prior import ItemStat, Prior


@dataclass(frozen=True)
class TextbookPosterior:
    """A `GaussianPosterior`. The tests hold `FastPosterior` to it."""

    prior: Prior
    history: History
    covariates: Floats
    precision: Floats
    """A."""
    residuals: Floats
    """y − m."""

    @classmethod
    def of(cls, prior: Prior, history: History) -> TextbookPosterior:
        """Equation (5)."""
        rows, rated = history.items, prior.take(history.items)
        covariates = prior.user_covariates(rated)
        in_time = prior.time_kernel.between(history.times, history.times)
        np.fill_diagonal(in_time, prior.time_kernel.variance)  # also for a rating with no time
        precision = np.linalg.inv(prior.covariance(rows, rows).astype(float) + in_time)
        return cls(prior, history, covariates, precision, history.values - prior.means(rated, covariates))

    def moments(self, rows: Ints, at: Floats) -> Moments:
        """Equation (6)."""
        prior, items = self.prior, self.prior.take(rows)
        by_item, in_time = self._cross(rows), prior.time_kernel.between(at, self.history.times)
        gain = (by_item + in_time) @ self.precision
        prior_mean = prior.means(items, self.covariates)
        prior_variance = prior.covariance(rows, rows).diagonal() + prior.time_kernel.variance
        return Moments(
            mean=prior_mean + gain @ self.residuals,
            variance=prior_variance - np.vecdot(gain, by_item + in_time),
            prior_mean=prior_mean,
            stats=items.stats[:, : len(ItemStat)],
            item_covariance=by_item,
            time_covariance=in_time,
            residual_sum=prior.residuals_between(items.slots, prior.take(self.history.items).slots).sum(1),
            shift_response=gain.sum(1),
        )

    def means(self, at: float) -> Floats:
        return self.moments(np.arange(len(self.prior)), np.array([at])).mean

    def covariance(self, left: Ints, right: Ints) -> Floats:
        return self.prior.covariance(left, right) - self._cross(left) @ self.precision @ self._cross(right).T

    def effects(self, row: int, at: float) -> Effects:
        moments = self.moments(np.array([row]), np.array([at]))
        gain = moments.total_covariance[0] @ self.precision
        return Effects(float(moments.prior_mean[0]), gain * self.residuals)

    def _cross(self, rows: Ints) -> Floats:
        """K[rows, S]. A second rating of a rated item would repeat only a part of the first one's noise."""
        items = self.prior.take(rows)
        fresh_noise = items.stats[:, ItemStat.OWN_VARIANCE] - items.repeated_variances
        same = rows[:, None] == self.history.items
        return np.asarray(self.prior.covariance(rows, self.history.items) - same * fresh_noise[:, None])
