"""Spread a list out, by maximal marginal relevance (Carbonell and Goldstein 1998).

Each next item has the highest (1 − d) · relevance − d · (its largest correlation with an item already listed).
"""

from collections.abc import Callable

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.lists.similar import similar
from priorly.model.model import Model

POOL = 200
"""Only the best this many change places, so a varied list is still a good one, and does not depend on its length."""


def pool_size(n: int) -> int:
    return max(n, POOL)


def diversify(model: Model, rows: Ints, relevance: Floats, diversity: float, n: int) -> tuple[Ints, Floats]:
    """The first n of a new order of `rows` (given best first), as places in it, with descending scores from 1 to 0."""
    pool = min(len(rows), POOL)
    relevance = (1 - diversity) * (relevance - relevance[pool - 1]) / (relevance[0] - relevance[pool - 1] or 1)
    likeness = _likeness(model, rows[:pool])
    # The rest keep their order, below anything that the pool can score.
    places, scores = np.arange(len(rows)), relevance - 1
    gains = relevance[:pool].copy()
    for position in range(min(n, pool)):
        chosen = int(gains.argmax())
        places[position], scores[position] = chosen, gains[chosen]
        np.minimum(gains, relevance[:pool] - diversity * likeness(chosen), out=gains)
        gains[chosen] = -np.inf
    return places[:n], 1 / (2 - scores[:n])


def _likeness(model: Model, pool: Ints) -> Callable[[int], Floats]:
    """How like the item at a place each item of the pool is. The closest count 1, so a setting suits any data."""
    if model.ratings.is_trained:
        correlations = model.ratings.correlation.among(pool)
        np.fill_diagonal(correlations, 0)
        correlations /= correlations.max(initial=1e-9)
        return lambda place: correlations[place]
    in_pool = np.zeros(len(model), bool)
    in_pool[pool] = True

    def by_picks(place: int) -> Floats:
        rows, scores = similar(model, int(pool[place]), in_pool, len(pool))
        by_row = np.zeros(len(model))
        by_row[rows] = scores / scores.max(initial=1e-9)
        return by_row[pool]

    return by_picks
