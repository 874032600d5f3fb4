"""How alike items are: the correlation under K of ratings measured from each user's own average.

Plain K would relate all items, because a generous user rates everything higher.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.lists.top import OUT, top
from priorly.model.predictor import Predictor
from priorly.model.prior import Prior

if TYPE_CHECKING:
    from priorly.model.model import Model

DISCOUNT = 0.25
"""How strongly few ratings count against a similar item; 0 would leave the correlation as it is."""


@dataclass(frozen=True)
class Likeness:
    """With ū the mean loading over all ratings, the covariance of i and j is K[i,j] − shifts[i] − shifts[j]."""

    prior: Prior
    shifts: Floats
    deviations: Floats
    trust: Floats
    """Near 1 for an item with many ratings, whose place in K is well known."""

    @classmethod
    def of(cls, predictor: Predictor) -> "Likeness":
        prior, counts = predictor.prior, predictor.item_counts.astype(np.float32)
        centre = (counts[: len(prior.factors)] / max(counts.sum(), 1)) @ prior.factors[:, : prior.rank]
        shifts = prior.project(centre) - centre @ centre / 2
        typical = counts @ counts / max(counts.sum(), 1)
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


def similar(model: "Model", item: int, allowed: Bools, n: int) -> tuple[Ints, Floats]:
    """The n allowed rows most like `item`, and their scores: correlations, shrunk where ratings are few."""
    scores = np.where(allowed, model.likeness.to(item) * model.likeness.trust, OUT)
    scores[item] = OUT
    items = top(scores, n)
    return items, scores[items].astype(float)
