"""How a user's features raise and lower their chances to pick."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, History, Ints
from priorly.model.features.segments import Segments

_LARGEST_LOG_LIFT = 3


@dataclass(frozen=True)
class PickSegments:
    """The log of an item's lift is its axes times the user's vector, as in linear discriminant analysis."""

    segments: Segments
    axes: Floats
    """By rank of popularity: the audience embedding, centred and whitened over all picks."""

    def lifts(self, history: History, rows: Ints, size: int) -> Floats | None:
        """For each of `size` rows. `rows` has the row of each rank."""
        vector = self.segments.vector(history.features, len(history.items) + len(history.interactions))
        return None if vector is None else np.exp(log_lifts(self.axes, vector, rows, size))


def log_lifts(axes: Floats, vector: Floats, rows: Ints, size: int) -> Floats:
    found = np.zeros(size, np.float32)
    found[rows[: len(axes)]] = (axes @ vector).clip(-_LARGEST_LOG_LIFT, _LARGEST_LOG_LIFT)
    return found
