"""The items most like one item."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.model import Model
from priorly.model.numerics.top import OUT, top

RATING_WEIGHT = 4.0
"""What a perfect correlation of two items' ratings adds to the log of their affinity."""


class ScoredRows(NamedTuple):
    """Best first."""

    rows: Ints
    scores: Floats


def similar(model: Model, item: int, allowed: Bools, n: int) -> ScoredRows:
    """The n allowed rows most like `item`, by picks, features and ratings. The closest of all rows scores 1."""
    likeness = model.picks.affinities(item)
    if model.ratings.is_trained:
        correlation = model.ratings.correlation
        likeness = likeness * np.exp(RATING_WEIGHT * correlation.to(item) * correlation.trust)
    likeness[item] = 0
    scores = np.where(allowed, likeness / likeness.max(initial=1e-30), OUT)
    scores[item] = OUT
    rows = top(scores, n)
    return ScoredRows(rows, scores[rows].astype(float))
