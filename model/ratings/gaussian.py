"""One user's Gaussian posterior: equations (5) to (7) of docs/model.md."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import strsm
from scipy.linalg.lapack import spotrf, spotrs

from priorly.model.data import Floats, History, Ints, ModelError
from priorly.model.ratings.prior import LASTING_SHARE, Items, Prior, Trait

EXACT_RATINGS = 1536
"""A longer history is conditioned on exactly for this many latest ratings, and through the loadings for the rest."""


class Moments(NamedTuple):
    """The Gaussian answer for some items, with what it was made from."""

    mean: Floats
    variance: Floats
    baseline: Floats
    """The mean before the user's ratings are read."""
    items: Items
    cross: Floats
    """(items, exact ratings): their covariance, mood aside."""
    kinship: Floats
    """The sum of the exact rest over the rated items: high for an item that those who chose them choose too."""
    mood: Floats | None
    """The same for the mood; None where no rating has a time."""
    followed: Floats
    """k A 1: how far the mean moves if all the user's ratings move by one."""


@dataclass(frozen=True)
class Belief:
    """The prior conditioned on one history. The exact ratings come first in each array of ratings."""

    prior: Prior
    order: Ints
    """Where each rating stands in the history."""
    rows: Ints
    values: Floats
    times: Floats
    timed: bool
    rated: Items
    slots: Ints
    """Of the exact ratings, as are `loadings` and `cholesky`."""
    loadings: Floats
    cholesky: Floats
    root: Floats | None
    """A square root of the factors' covariance given the inexact ratings; None where there are none."""
    residuals: Floats
    alpha: Floats
    taste: Floats
    """The factors' posterior mean, then the covariates: what an item's factors multiply."""

    @classmethod
    def of(cls, prior: Prior, history: History, exact: int = EXACT_RATINGS) -> "Belief":
        rank, count = prior.rank, len(history.items)
        rows, values, times = history.items, history.values, history.times
        order = np.arange(count)
        if count > exact:
            popularity = prior.take(rows).traits[:, Trait.COUNT]
            order = np.lexsort((rows, -popularity, -np.nan_to_num(times, nan=-np.inf)))
            rows, values, times = rows[order], values[order], times[order]
        rated = prior.take(rows)
        covariates = prior.covariates(rated.traits[:, len(Trait) :].sum(0, keepdims=True), np.array([count]))[0]
        residuals = values.astype(np.float32) - rated.factors[:, rank:] @ covariates
        own = rated.traits[:, Trait.OWN] + prior.drift.variance
        loadings, slots, targets = rated.factors[:exact, :rank], rated.slots[:exact], residuals[:exact]

        root = None
        if count > exact:  # (7)
            others = rated.factors[exact:, :rank]
            weighted = others / own[exact:, None]
            root = np.linalg.inv(np.linalg.cholesky(np.eye(rank) + weighted.T @ others)).T.astype(np.float32)
            start = root @ (residuals[exact:] @ weighted @ root)
            targets, loadings = targets - loadings @ start, loadings @ root

        covariance = prior.rest_between(slots, slots)
        covariance += loadings @ loadings.T
        timed = prior.drift.variance > 0 and not np.isnan(times[:exact]).all()
        if timed:
            covariance += prior.drift.between(times[:exact], times[:exact])
        covariance.reshape(-1)[:: len(slots) + 1] = np.vecdot(loadings, loadings) + own[:exact]
        cholesky, failed = spotrf(covariance.T, lower=1, clean=0, overwrite_a=1)
        if failed:
            raise ModelError("The covariance of a user's ratings is not positive definite; train the model again.")
        alpha = spotrs(cholesky, targets, lower=1)[0] if count else targets  # (5)

        factors = alpha @ loadings
        if root is not None:
            factors = start + root @ factors
            alpha = np.concatenate([alpha, (residuals[exact:] - others @ factors) / own[exact:]])
        taste = np.concatenate([factors, covariates])
        return cls(
            prior, order, rows, values, times, timed, rated, slots, loadings, cholesky, root, residuals, alpha, taste
        )

    def moments(self, rows: Ints, at: Floats) -> Moments:
        """Equation (6). `at` has one time, or one for each row."""
        prior, rank, exact = self.prior, self.prior.rank, len(self.slots)
        items = prior.take(rows)
        loadings = self._loadings(items)
        local = prior.rest_between(items.slots, self.slots)
        kinship = local.sum(1)
        same = rows[:, None] == self.rows[:exact]
        if same.any():
            local += same * _lasting(items)[:, None]
        cross = loadings @ self.loadings.T + local
        mood, total = None, cross
        if self.timed:
            mood = prior.drift.between(at, self.times[:exact])
            local, total = local + mood, cross + mood
        baseline = items.factors[:, rank:] @ self.taste[rank:]
        mean = baseline + items.factors[:, :rank] @ self.taste[:rank] + local @ self.alpha[:exact]
        white = self._whiten(total)
        variance = np.vecdot(loadings, loadings) - np.vecdot(white, white) + items.traits[:, Trait.OWN]
        variance = np.maximum(variance + prior.drift.variance, (1 - LASTING_SHARE) * items.traits[:, Trait.NOISE])
        return Moments(mean, variance, baseline, items, cross, kinship, mood, white @ self.white_ones)

    @cached_property
    def white_ones(self) -> Floats:
        """L⁻¹1 over the exact ratings, whose square is 1ᵀA1."""
        return self._whiten(np.ones((1, len(self.slots)), np.float32)).reshape(-1)

    def means(self, at: float) -> Floats:
        """The mean of every row of the catalogue."""
        return self._lasting_means + self._mood(at)

    def rough_means(self, rows: Ints, at: float) -> Floats:
        """The means of some rows that the user has not rated, at a cost that does not grow with the catalogue."""
        items = self.prior.take(rows)
        return np.asarray(items.factors @ self.taste + self._anchor_means[items.slots] + self._mood(at))

    def covariance(self, left: Ints, right: Ints) -> Floats:
        """The posterior's counterpart of `Prior.covariance`, mood aside."""
        never = np.array([np.nan])
        a, b = self.moments(left, never), self.moments(right, never)
        shared = self._loadings(a.items) @ self._loadings(b.items).T
        own = (left[:, None] == right) * a.items.traits[:, Trait.OWN, None]
        rest = self.prior.rest_between(a.items.slots, b.items.slots)
        return np.asarray(shared + rest + own - self._whiten(a.cross) @ self._whiten(b.cross).T)

    def effects(self, row: int, at: float) -> tuple[float, Floats]:
        """A baseline, and what each rating adds to it, in the history's order. They sum to the row's mean.

        A rating's effect is its weight in the mean times how far it lies from what was expected of it.
        """
        moments = self.moments(np.array([row]), np.array([at], float))
        if not len(self.rows):
            return float(moments.baseline[0]), np.empty(0)
        total = moments.cross if moments.mood is None else moments.cross + moments.mood
        weights = spotrs(self.cholesky, total[0], lower=1)[0]
        if self.root is not None:
            others = slice(len(self.slots), None)
            through = self.root @ (self._loadings(moments.items)[0] - weights @ self.loadings)
            own = self.rated.traits[others, Trait.OWN] + self.prior.drift.variance
            weights = np.concatenate([weights, self.rated.factors[others, : self.prior.rank] @ through / own])
        effects = np.empty(len(self.rows))
        effects[self.order] = weights * self.residuals
        return float(moments.baseline[0]), effects

    @cached_property
    def _anchor_means(self) -> Floats:
        return self.alpha[: len(self.slots)] @ self.prior.rest.take(self.slots, 0)

    @property
    def _lasting_means(self) -> Floats:
        exact = len(self.slots)
        means = self.prior.project(self.taste)
        means[self.prior.anchors] += self._anchor_means[1:]
        means[self.rows[:exact]] += (_lasting(self.rated) * self.alpha)[:exact]
        return means

    def _mood(self, at: float) -> float:
        exact = len(self.slots)
        if not self.timed:
            return 0.0
        return float(self.prior.drift.between(np.array([at], float), self.times[:exact])[0] @ self.alpha[:exact])

    def _loadings(self, items: Items) -> Floats:
        loadings = items.factors[:, : self.prior.rank]
        return loadings if self.root is None else loadings @ self.root

    def _whiten(self, cross: Floats) -> Floats:
        return strsm(1.0, self.cholesky, cross.T, lower=1).T if cross.size else cross


def _lasting(items: Items) -> Floats:
    """The covariance of two ratings of one item by one user that the loadings leave out."""
    return items.traits[:, Trait.OWN] - (1 - LASTING_SHARE) * items.traits[:, Trait.NOISE]
