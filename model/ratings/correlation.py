"""How alike items are: the correlation under K of ratings measured from each user's own average.

Plain K would relate all items, because a generous user rates everything higher.
"""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.ratings.prior import ItemStat, Prior

DISCOUNT = 0.25
"""How strongly few ratings count against a similar item; 0 would leave the correlation as it is."""


@dataclass(frozen=True)
class ItemCorrelation:
    """With ū the mean loading over all ratings, the covariance of i and j is K[i,j] − shifts[i] − shifts[j]."""

    prior: Prior
    shifts: Floats
    deviations: Floats
    trust: Floats
    """Near 1 for an item with many ratings, whose place in K is well known."""

    @classmethod
    def of(cls, prior: Prior) -> ItemCorrelation:
        counts = prior.column(ItemStat.RATING_COUNT)
        total = max(float(counts.sum()), 1.0)
        centre = (counts[: len(prior.factors)] / total) @ prior.factors[:, : prior.rank]
        shifts = prior.project(centre) - centre @ centre / 2
        typical = counts @ counts / total
        trust = ((counts + 1) / (counts + 1 + typical / 4)) ** DISCOUNT
        return cls(prior, shifts, np.sqrt(prior.variances - 2 * shifts), trust)

    def among(self, rows: Ints) -> Floats:
        shifts, deviations = self.shifts[rows], self.deviations[rows]
        return (self.prior.covariance(rows, rows) - shifts - shifts[:, None]) / np.outer(deviations, deviations)

    def to(self, row: int) -> Floats:
        """For the whole catalogue."""
        covariances = self.prior.covariances(row) - self.shifts - self.shifts[row]
        correlations: Floats = covariances / (self.deviations * self.deviations[row])
        return correlations
