"""The items most like one item."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.model import Model
from priorly.model.numerics.top import OUT, top


class ScoredRows(NamedTuple):
    """Best first."""

    rows: Ints
    scores: Floats


def similar(model: Model, item: int, allowed: Bools, n: int) -> ScoredRows:
    """The n allowed rows most like `item`. A score is a correlation, shrunk where ratings are few."""
    correlation = model.ratings.correlation
    scores = np.where(allowed, correlation.to(item) * correlation.trust, OUT)
    scores[item] = OUT
    rows = top(scores, n)
    return ScoredRows(rows, scores[rows].astype(float))
