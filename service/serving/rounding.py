"""The numbers of an answer, with no more digits than they can mean."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from priorly.model.data import Floats, Scale

DIGITS = 4
ALMOST_CERTAIN = 1 - 10.0**-DIGITS
_POWERS = 10.0 ** np.arange(-40, DIGITS)
_FACTORS = 10.0 ** np.arange(40 + DIGITS, -1, -1)
"""For a value that is at most the power in the same place: what makes a whole number of its significant digits."""


def on_scale(values: ArrayLike, scale: Scale) -> Floats:
    """Ratings, or differences of them: three decimals on a scale of stars."""
    return _rounded(np.array(values, float), _factor_of(scale))


def significant(values: ArrayLike) -> Floats:
    """Variances, chances and scores, which are never negative and may be very small. No whole number is changed."""
    exact = np.array(values, float)
    return _rounded(exact, _significant_factors(exact))


def columns(ratings: Sequence[Floats], others: Sequence[Floats], scale: Scale) -> Floats:
    """The rows of `on_scale(ratings)` and then those of `significant(others)`, in half the time for a short list."""
    exact = np.array((*ratings, *others), float)
    factors = _significant_factors(exact)
    factors[: len(ratings)] = _factor_of(scale)
    return _rounded(exact, factors)


def _significant_factors(exact: Floats) -> Floats:
    return _FACTORS[_POWERS.searchsorted(exact)]


def _factor_of(scale: Scale) -> float:
    return 10.0 ** max(DIGITS - math.ceil(math.log10(scale.high - scale.low)), 0)


def _rounded(exact: Floats, factors: Floats | float) -> Floats:
    return np.asarray(np.rint(exact * factors) / factors)
