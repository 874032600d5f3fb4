"""The regression from features to factors that places new items. Equation (14) of docs/model.md."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from priorly.model.content import Vocabulary
from priorly.model.data import Floats
from priorly.model.prior import Placement, Trait


@dataclass(frozen=True)
class Regression:
    tokens: csr_array
    factors: Floats
    traits: Floats
    rank: int

    def placement(self, vocabulary: Vocabulary) -> Placement:
        counts = self.traits[:, Trait.COUNT]
        weights = (counts / (counts + 30)).astype(np.float32)
        weights /= weights.mean()
        centre = np.average(self.factors, 0, weights)
        targets = self.factors - centre
        coefficients = ridge(self.tokens, targets, weights, 5)
        traits = np.zeros((2, self.traits.shape[1]), np.float32)
        for row, misses in zip(traits, (targets, targets - self.tokens @ coefficients), strict=True):
            row[Trait.DOUBT] = np.average(misses[:, self.rank] ** 2 + self.traits[:, Trait.DOUBT], 0, weights)
            row[Trait.OWN] = np.average(
                np.vecdot(misses, misses) + self.traits[:, Trait.OWN] + self.traits[:, Trait.DOUBT], 0, weights
            )
            row[Trait.NOISE] = np.average(self.traits[:, Trait.NOISE], 0, weights)
        return Placement(vocabulary, coefficients, centre, traits)


def ridge(tokens: csr_array, targets: Floats, weights: Floats, penalty: float, steps: int = 15) -> Floats:
    """Weighted ridge regression of every column at once, by conjugate gradients."""
    weighted = csr_array(tokens.T * weights)
    diagonal = ((tokens * tokens).T @ weights + penalty)[:, None]
    solution = np.zeros((tokens.shape[1], targets.shape[1]), np.float32)
    gradient = weighted @ targets
    direction = gradient / diagonal
    size = (gradient * direction).sum(0) + 1e-30
    for _ in range(steps):
        curved = weighted @ (tokens @ direction) + penalty * direction
        length = size / ((direction * curved).sum(0) + 1e-20)
        solution += length * direction
        gradient -= length * curved
        steepest, last = gradient / diagonal, size
        size = (gradient * steepest).sum(0) + 1e-30
        direction = steepest + size / last * direction
    return solution
