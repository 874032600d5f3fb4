"""What every learner is: learn what many users share, then fit any one user, whether it was among them or not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from priorly.model.data import Dataset, Floats, History, Ints, ModelError
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.calibration.levels import Levels, Predictions
from priorly.model.ratings.metrics import medians


class NeedsFeatures(ModelError):
    """The learner sees items only through their features, and no two items share one."""


class Estimates(NamedTuple):
    """One entry an item."""

    rating: Floats
    median: Floats
    """The level with the least expected absolute error; `rating` again on a continuous scale."""
    confidence: Predictions | None = None
    """None where the learner has no variance."""

    @classmethod
    def of_means(cls, means: Floats, levels: Levels) -> Estimates:
        values = levels.values
        rating = np.clip(means, values[0], values[-1])
        return cls(rating, rating if levels.continuous else values[np.abs(rating[:, None] - values).argmin(1)])

    @classmethod
    def of_predictions(cls, predictions: Predictions, levels: Floats | None) -> Estimates:
        rating, chances = predictions.rating, predictions.probabilities
        return cls(rating, rating if levels is None or chances is None else medians(chances, levels), predictions)


class UserModel(Protocol):
    """One user's function over the items."""

    def predict(self, items: Ints, at: Floats) -> Estimates:
        """`items` may hold `UNKNOWN_ITEM`; `at` has a time for each."""

    def scores(self, at: float) -> Floats:
        """One number for each item of the catalogue, in the order of the predicted ratings."""


class SharedModel(Protocol):
    """What was learnt from all users. It holds nothing of any one of them."""

    @property
    def settings(self) -> Mapping[str, float]:
        """What was chosen on held-out ratings."""

    def fit_user(self, history: History) -> UserModel: ...


@dataclass(frozen=True)
class Learner:
    name: str
    learn: Callable[[Dataset, Heartbeat], SharedModel]
    """It calls the heartbeat often, which may raise to cancel."""
