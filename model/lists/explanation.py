"""Which of a user's own ratings moved a prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.lists.tastes import Taste

if TYPE_CHECKING:
    from priorly.model.model import Model


@dataclass(frozen=True)
class Explanation:
    """`rating` = `baseline` + the `effects` + `other`. The user gave `values` to `items`, largest effect first."""

    rating: float
    baseline: float
    items: Ints
    values: Floats
    effects: Floats
    other: float
    """The effects of the ratings not listed, and what calibration adds."""


def explain(model: "Model", taste: Taste, item: int, at: float, n: int) -> Explanation:
    rating = float(taste.posterior.predict(np.array([item]), at).rating[0])
    baseline, effects = taste.posterior.effects(item, at)
    history = taste.history
    places = np.lexsort((history.items, -np.abs(effects)))[: min(n, np.count_nonzero(effects))]
    listed = effects[places].astype(float)
    other = rating - baseline - float(listed.sum())
    return Explanation(rating, baseline, history.items[places], history.values[places], listed, other)
