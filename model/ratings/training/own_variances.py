"""How far items' own parts of W spread, by marginal likelihood. Equation (15a) of docs/model.md."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.scoring import scoring_step
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe

_BANDS = 1, 2, 8, 20
"""Where a new band of covariates starts. After the constant come the log count, and then z from coarse to fine."""
_PASSES = 3
_LEAST_F0, _LEAST_W, _LEAST_NOISE = 1e-3, 1e-5, 0.1


class Regressions(NamedTuple):
    """For a sample of items, the weighted regression of each one's ratings on its raters' covariates."""

    grams: Floats
    """(items, covariates, covariates)."""
    moments: Floats
    squares: float
    """Of all the weighted targets."""
    ratings: int

    @classmethod
    def of(
        cls, ratings: RatingMatrix, covariates: Floats, own: Floats, alpha: Floats, precision: Floats, recipe: Recipe
    ) -> Regressions:
        """A target is a rating's leave-one-out error, with the item's `own` part of the mean added back."""
        products, count = [], 0
        for item, rows, users in _sample(ratings, recipe):
            root = np.sqrt(precision[rows])
            design = covariates[users] * root[:, None]
            both = np.column_stack([design, alpha[rows] / root + design @ own[item]])
            products.append(both.T @ both)
            count += len(rows)
        stacked = np.array(products, float)
        return cls(stacked[:, :-1, :-1], stacked[:, :-1, -1], stacked[:, -1, -1].sum(), count)

    def slopes(self, variances: Floats, noise: float) -> tuple[Floats, Floats]:
        """The log marginal likelihood's gradient and Fisher information, in each variance and last in the noise."""
        grams, width = self.grams, len(variances)
        posterior = np.linalg.inv(grams + np.diag(noise / variances))
        explained, fitted = grams @ posterior, np.matvec(posterior, self.moments)
        left = np.eye(width) - explained
        precision, pull, spent = (
            left @ grams / noise,
            np.matvec(left, self.moments) / noise,
            np.einsum("ijj", explained).sum(),
        )
        squares = self.squares - np.vdot(fitted, 2 * self.moments - np.matvec(grams, fitted))
        gradient = np.append(
            (pull**2).sum(0) - np.einsum("ijj->j", precision), squares / noise**2 - (self.ratings - spent) / noise
        )
        information = np.empty((width + 1, width + 1))
        information[:-1, :-1] = (precision**2).sum(0)
        information[-1, :-1] = information[:-1, -1] = (precision * left).sum((0, 2)) / noise
        information[-1, -1] = (self.ratings - 2 * spent + np.vdot(explained, explained.mT)) / noise**2
        return gradient / 2, information / 2


def learn_own_variances(regressions: Regressions, f0_variance: float, recipe: Recipe) -> Floats:
    """One variance for each column of W. A band of z that tells nothing goes to nearly zero, which narrows z."""
    bands = np.searchsorted(_BANDS, np.arange(regressions.moments.shape[1]), "right")
    count = bands[-1]
    members = np.eye(count + 2)[np.append(bands, count + 1)]
    # f0's variance and the noise are free too, so that W is not credited with what they explain.
    now = first = np.array([f0_variance, *[recipe.own_w] * count, 1])
    prior_precision = np.array([0.1, *[recipe.own_w_doubt] * count, 0.3]) ** -2
    least = np.array([_LEAST_F0, *[_LEAST_W] * count, _LEAST_NOISE])
    for _ in range(_PASSES):
        gradient, information = regressions.slopes(now[bands], now[-1])
        gradient, information = gradient @ members, members.T @ information @ members
        now = scoring_step(
            now, gradient + prior_precision * (first - now), information + np.diag(prior_precision), least
        )
    return now[bands[1:]]


def _sample(ratings: RatingMatrix, recipe: Recipe) -> Iterator[tuple[int, Ints, Ints]]:
    """Items that are drawn in step with their ratings, each with the rows and the users of some of those."""
    counts = ratings.popularity
    reach = np.minimum(counts, recipe.sampled_raters).cumsum()
    items = np.unique(np.searchsorted(reach, np.linspace(0.5, reach[-1] - 0.5, recipe.sampled_items)))
    chances = np.zeros(len(counts), np.float32)
    chances[items] = recipe.sampled_raters / counts[items]
    rows = np.flatnonzero(np.random.default_rng(0).random(len(ratings), np.float32) < chances[ratings.items])
    rows = rows[np.argsort(ratings.items[rows], kind="stable")]
    users, cuts = np.searchsorted(ratings.starts, rows, "right") - 1, np.searchsorted(ratings.items[rows], items[1:])
    return zip(items.tolist(), np.split(rows, cuts), np.split(users, cuts), strict=True)
