"""Thompson sampling: one plausible taste for a user, and a turn for items that few have seen."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.numerics.top import OUT, top
from priorly.model.ratings.model import Posterior

UNEXPLORED = 8
"""The little-known items that each list gives a chance: a fixed number, so that new items cannot flood the lists."""
LOTS, SPACING = 512, 5
"""So many items are drawn by lot in all, for narrow filters and later pages. They get one place in `SPACING`."""
JOINT = 96
"""The items of the highest priority, which are drawn together under their covariance."""


@dataclass(frozen=True)
class TasteSample:
    """How far one draw from the posterior, free of noise, lies from its mean.

    The `joint` rows are drawn together under their covariance. Any other row seldom reaches a list, and is drawn alone.
    """

    posterior: Posterior
    joint: Bools
    departures: Floats
    """In the ratings' unit for the joint rows, and in standard deviations for the others."""

    @classmethod
    def of(cls, posterior: Posterior, rows: Ints, rng: np.random.Generator) -> TasteSample:
        size = len(posterior.model.prior)
        joint, departures = np.zeros(size, bool), rng.standard_normal(size, np.float32)
        variances, axes = np.linalg.eigh(posterior.covariance(rows, rows) - np.diag(_noise(posterior, rows)))
        # The symmetric root, since the signs of the axes are arbitrary.
        departures[rows] = axes @ (np.sqrt(np.maximum(variances, 0)) * (departures[rows] @ axes))
        joint[rows] = True
        return cls(posterior, joint, departures)

    def ratings(self, rows: Ints, at: float) -> Floats:
        alone = np.sqrt(np.maximum(self.posterior.rough_variances(rows) - _noise(self.posterior, rows), 0))
        # The quick way to a few means holds only for rows that the user has not rated.
        is_any_rated = np.isin(rows, self.posterior.history.items).any()
        means = self.posterior.means(at)[rows] if is_any_rated else self.posterior.means(at, rows)
        return means + np.where(self.joint[rows], 1, alone) * self.departures[rows]

    def p_like(self, rows: Ints, at: float) -> Floats:
        """If the draw were the truth, only noise would be left."""
        return self.posterior.rough_p_like(self.ratings(rows, at), _noise(self.posterior, rows))


def drawn_jointly(chances: Floats, unseen: Bools) -> Ints:
    return top(np.where(unseen, chances, OUT), JOINT)


def raise_unexplored(
    chances: Floats, popularity: Floats, unseen: Bools, rng: np.random.Generator, leading: int = UNEXPLORED
) -> Floats:
    """Raise little-known items, drawn by lot, to the chance of a likelier one: they have not had their turn.

    The first `leading` lots get the chance of the item at that place, and the k-th of the others that at place
    `SPACING` × k. No filter is known here, and yet any part of the catalogue has its share of them.
    """
    leaders = top(np.where(unseen, chances, OUT), SPACING * LOTS)
    lots = -rng.standard_exponential(len(chances), np.float32) * popularity**2
    unexplored = top(np.where(unseen, lots, OUT), LOTS)
    turns = np.arange(len(unexplored)) + 1
    places = np.minimum(np.where(turns <= leading, leading, SPACING * turns), len(leaders))
    raised = chances.copy()
    raised[unexplored] = np.maximum(chances[unexplored], chances[leaders[places - 1]])
    return raised


def _noise(posterior: Posterior, rows: Ints) -> Floats:
    return posterior.model.noise_variances(rows)
