"""A model as named arrays and back: how it is stored without a pickle.

Every key is written out, in `ratings.py` and `picks.py`, so no rename in the code changes the format. To change the
keys or their meaning, raise `FORMAT` and add a migration like `format1.py`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import ModelError, Scale
from priorly.model.model import Model
from priorly.model.picks.model import PickModel
from priorly.model.storage import format1, picks, ratings
from priorly.model.storage.values import Reader

FORMAT = 2


def encode(model: Model) -> dict[str, NDArray[Any]]:
    """A part of the model that was never trained is left out."""
    scale = model.ratings.scale
    arrays = {"scale": np.array([scale.low, scale.high], float), "item_count": np.array(len(model))}
    if model.ratings.is_trained:
        arrays |= ratings.encode(model.ratings)
    if len(model.picks.counts):
        arrays |= picks.encode(model.picks)
    return arrays


def decode(arrays: Mapping[str, NDArray[Any]], format: int) -> Model:
    """The arrays are used where they lie, and may be read-only."""
    if format == 1:
        arrays = format1.migrate(Reader(arrays))
    elif format != FORMAT:
        raise ModelError(f"The model is stored in format {format}, and this release reads formats 1 to {FORMAT}.")
    stored = Reader(arrays)
    scale, size = Scale(*stored.array("scale").tolist()), int(stored.array("item_count"))
    chosen = picks.decode(stored) if stored.has("picks/") else PickModel.untrained()
    rated = ratings.decode(stored, scale) if stored.has("ratings/") else None
    return Model.of(scale, rated, chosen.with_items([{}] * (size - len(chosen))))
