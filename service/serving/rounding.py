"""The numbers of an answer, with no more digits than they can mean."""

import math

import numpy as np
from numpy.typing import ArrayLike

from priorly.model.data import Floats, Scale

DIGITS = 4
ALMOST_CERTAIN = 1 - 10.0**-DIGITS


def on_scale(values: ArrayLike, scale: Scale) -> Floats:
    """Ratings, or differences of them: three decimals on a scale of stars."""
    factor = 10.0 ** max(DIGITS - math.ceil(math.log10(scale.high - scale.low)), 0)
    return np.asarray(np.rint(np.array(values, float) * factor) / factor)


def significant(values: ArrayLike) -> Floats:
    """Variances, chances and scores, which are never negative and may be very small. No whole number is changed."""
    exact = np.array(values, float)
    factors = 10.0 ** np.maximum(DIGITS - np.ceil(np.log10(exact + 1e-300)), 0)
    return np.asarray(np.rint(exact * factors) / factors)
