"""A model as named arrays and back: how it is stored without a pickle."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from priorly.model.arrays import flatten, restore
from priorly.model.model import Model

FORMAT = 1


def encode(model: Model) -> dict[str, NDArray[Any]]:
    return flatten(model)


def decode(arrays: Mapping[str, NDArray[Any]], format: int = FORMAT) -> Model:
    """The arrays are used where they lie, and may be read-only."""
    return restore(Model, {name.replace("predictor.", "ratings.", 1): arrays[name] for name in arrays})
