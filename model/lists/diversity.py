"""Spread a list out, by maximal marginal relevance (Carbonell and Goldstein 1998).

Each next item has the highest (1 − d) · relevance − d · (its largest correlation with an item already listed).
"""

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.ratings.correlation import ItemCorrelation

POOL = 200
"""Only the best this many change places, so a varied list is still a good one, and does not depend on its length."""


def pool_size(n: int) -> int:
    return max(n, POOL)


def diversify(
    correlation: ItemCorrelation, rows: Ints, relevance: Floats, diversity: float, n: int
) -> tuple[Ints, Floats]:
    """The first n of a new order of `rows` (given best first), as places in it, with descending scores."""
    pool = min(len(rows), POOL)
    relevance = (1 - diversity) * (relevance - relevance[pool - 1]) / (relevance[0] - relevance[pool - 1] or 1)
    correlations = correlation.among(rows[:pool])
    np.fill_diagonal(correlations, 0)
    # Against the pool's own closest pair, so that a setting means the same on any data.
    penalties = diversity * correlations / correlations.max(initial=1e-9)
    # The rest keep their order, below anything that the pool can score.
    places, scores = np.arange(len(rows)), relevance - 1
    gains = relevance[:pool].copy()
    for position in range(min(n, pool)):
        chosen = gains.argmax()
        places[position], scores[position] = chosen, gains[chosen]
        np.minimum(gains, relevance[:pool] - penalties[chosen], out=gains)
        gains[chosen] = -np.inf
    return places[:n], scores[:n]
