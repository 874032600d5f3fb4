"""The items most like one item."""

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.model import Model
from priorly.model.numerics.top import OUT, top


def similar(model: Model, item: int, allowed: Bools, n: int) -> tuple[Ints, Floats]:
    """The n allowed rows most like `item`, and their scores: correlations, shrunk where ratings are few."""
    scores = np.where(allowed, model.ratings.correlation.to(item) * model.ratings.correlation.trust, OUT)
    scores[item] = OUT
    items = top(scores, n)
    return items, scores[items].astype(float)
