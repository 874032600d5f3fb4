"""The kernels that judge an item that came after the training, from a query so small that it can be kept."""

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.compiled import brief, inner
from priorly.model.picks.ranker import CURVE_STEPS
from priorly.model.picks.signals.tables import SparseRows


@inner
def curve_place(tokens: SparseRows, query: Floats, row: int) -> float:
    """Where a row lies on `Ranker.new_item_curve`, from the cosine of its tokens with `FirstStage.query`."""
    cosine = np.float32(0)
    for entry in range(tokens.starts[row], tokens.starts[row + 1]):
        token, weight = np.float32(tokens.columns[entry]), np.float32(0)
        for place in range(query.shape[1]):
            weight += query[1, place] if query[0, place] == token else np.float32(0)
        cosine += weight * tokens.values[entry]
    return float(CURVE_STEPS * np.sqrt(min(max(float(cosine), 0.0), 0.999999)))


@inner
def new_item_chance(tokens: SparseRows, curve: Floats, query: Floats, row: int) -> float:
    place = curve_place(tokens, query, row)
    below = int(place)
    return float(np.exp(curve[below] + (place - below) * (curve[below + 1] - curve[below])))


@brief
def new_item_chances(tokens: SparseRows, curve: Floats, query: Floats, first: int) -> Floats:
    """Of the rows of `tokens`, from `first` on."""
    chances = np.empty(len(tokens.starts) - 1 - first, np.float32)
    for row in range(len(chances)):
        chances[row] = new_item_chance(tokens, curve, query, first + row)
    return chances
