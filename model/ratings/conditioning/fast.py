"""The posterior that is served. Kernels solve it, and this adds what explanations and searches ask of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import strsm

from priorly.model.data import Floats, History, Ints
from priorly.model.ratings.conditioning.interface import EXACT_RATINGS, Effects, Moments
from priorly.model.ratings.conditioning.moments import moments
from priorly.model.ratings.conditioning.solve import Conditioned, condition
from priorly.model.ratings.prior import ItemStat, Prior


@dataclass(frozen=True)
class FastPosterior:
    """A `GaussianPosterior`. Its terms for each rating, in `Moments`, cover the exact ratings only."""

    prior: Prior
    history: History
    solved: Conditioned

    @classmethod
    def of(
        cls, prior: Prior, history: History, exact: int = EXACT_RATINGS, shift: Floats | None = None
    ) -> FastPosterior:
        """`shift` stands in for the one that the user's features give."""
        shift = prior.shift(history) if shift is None else shift
        return cls(prior, history, condition(prior.arrays, *history.arrays[:3], shift, exact))

    def moments(self, rows: Ints, at: Floats) -> Moments:
        return moments(self.prior.arrays, self.solved, np.array(rows, np.int64), np.array(at, float))

    def means(self, at: float) -> Floats:
        means, solved = self.prior.project(self.solved.user_vector), self.solved
        means[self.prior.anchors] += self._anchor_means[1:]
        means[solved.rows] += solved.repeated_variances * self._exact_alpha
        return means + self._time_effect(at)

    def unrated_means(self, rows: Ints, at: float) -> Floats:
        """The means of some rows that the user has not rated, at a cost that does not grow with the catalogue."""
        items, user_vector = self.prior.take(rows), self.solved.user_vector
        return np.asarray(items.factors @ user_vector + self._anchor_means[items.slots] + self._time_effect(at))

    def covariance(self, left: Ints, right: Ints) -> Floats:
        a, b = self.prior.take(left), self.prior.take(right)
        shared = self._loadings(left) @ self._loadings(right).T
        own = (left[:, None] == right) * a.stats[:, ItemStat.OWN_VARIANCE, None]
        white_left, white_right = (
            _whitened(self.solved.cholesky, self.moments(rows, np.array([np.nan])).item_covariance)
            for rows in (left, right)
        )
        return np.asarray(shared + self.prior.residuals_between(a.slots, b.slots) + own - white_left @ white_right.T)

    def effects(self, row: int, at: float) -> Effects:
        solved, prior, rows = self.solved, self.prior, np.array([row])
        found = self.moments(rows, np.array([at]))
        gains = _whitened(solved.cholesky, _whitened(solved.cholesky, found.total_covariance), transposed=True)
        if len(solved.older):
            # The older ratings explain what the exact ones leave of the item's loadings.
            unexplained = _whitened(solved.older, self._loadings(rows) - gains @ solved.loadings, transposed=True)
            older = prior.take(self.history.items[solved.order[len(solved.rows) :]])
            noise = older.stats[:, ItemStat.OWN_VARIANCE] + prior.time_kernel.variance
            gains = np.hstack([gains, unexplained @ older.factors[:, : prior.rank].T / noise])
        effects = np.empty(len(solved.order))
        effects[solved.order] = gains[0] * solved.residuals
        return Effects(float(found.prior_mean[0]), effects)

    @property
    def _exact_alpha(self) -> Floats:
        return self.solved.alpha[: len(self.solved.rows)]

    @cached_property
    def _anchor_means(self) -> Floats:
        """What R adds to the mean, by anchor slot."""
        return self._exact_alpha @ self.prior.anchor_residuals.take(self.solved.slots, 0)

    def _time_effect(self, at: float) -> float:
        """What the time kernel adds to every item's mean."""
        times = self.solved.times[: len(self.solved.rows)]
        return float(self.prior.time_kernel.between(np.array([at], float), times)[0] @ self._exact_alpha)

    def _loadings(self, rows: Ints) -> Floats:
        return _whitened(self.solved.older, self.prior.take(rows).factors[:, : self.prior.rank])


def _whitened(cholesky: Floats, rows: Floats, *, transposed: bool = False) -> Floats:
    """L⁻¹, or its transpose, times each row. An empty factor changes nothing."""
    return strsm(1.0, cholesky.T, rows.T, lower=1, trans_a=int(transposed)).T if rows.size and len(cholesky) else rows
