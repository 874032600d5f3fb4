"""Which of a user's own ratings moved a prediction."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.ratings.model import Posterior


@dataclass(frozen=True)
class Attribution:
    """`rating` = `baseline` + the `effects` + `other`. The user gave `values` to `items`, largest effect first."""

    rating: float
    baseline: float
    items: Ints
    values: Floats
    effects: Floats
    other: float
    """The effects of the ratings not listed, and what calibration adds."""


def explain(posterior: Posterior, item: int, at: float, n: int) -> Attribution:
    rating = float(posterior.predict(np.array([item]), at).rating[0])
    baseline, effects = posterior.effects(item, at)
    history = posterior.history
    places = np.lexsort((history.items, -np.abs(effects)))[: min(n, np.count_nonzero(effects))]
    listed = effects[places].astype(float)
    other = rating - baseline - float(listed.sum())
    return Attribution(rating, baseline, history.items[places], history.values[places], listed, other)
