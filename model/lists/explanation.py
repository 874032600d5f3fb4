"""Which of a user's own ratings moved a prediction."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, History, Ints
from priorly.model.ratings.model import Posterior


@dataclass(frozen=True)
class Attribution:
    """`rating` = `baseline` + the `effects` + `other`. The user gave `values` to `items`, largest effect first."""

    rating: float
    baseline: float
    """The prediction for a user who has the same features, and has rated nothing."""
    items: Ints
    values: Floats
    effects: Floats
    other: float
    """The effects of the ratings not listed, and any part of the calibration that no rating can carry."""


def explain(posterior: Posterior, item: int, at: float, n: int) -> Attribution:
    stranger = posterior.model.posterior(History(features=posterior.history.features))
    rating, baseline = (float(whose.predict(np.array([item]), at).rating[0]) for whose in (posterior, stranger))
    effects = _calibrated(posterior.effects(item, at).by_rating, rating - baseline)
    history = posterior.history
    places = np.lexsort((history.items, -np.abs(effects)))[: min(n, np.count_nonzero(effects))]
    listed = effects[places].astype(float)
    other = rating - baseline - float(listed.sum())
    return Attribution(rating, baseline, history.items[places], history.values[places], listed, other)


def _calibrated(effects: Floats, total: float) -> Floats:
    """Share what calibration adds among the Gaussian effects, by their size. None changes its sign."""
    if not (size := np.abs(effects).sum()):
        return effects
    return np.asarray(effects * np.maximum(1 + np.sign(effects) * (total - effects.sum()) / size, 0))
