"""The names that all of the model uses for arrays, rows and failure."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Ints = NDArray[np.integer]
type Bools = NDArray[np.bool_]

UNKNOWN_ITEM = -1
"""The row to ask about for an item of which nothing is known."""


class ModelError(ValueError):
    """The data cannot be learnt from, or the fit went wrong."""
