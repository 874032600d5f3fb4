"""The largest entries of an array, without sorting it."""

import numpy as np

from priorly.model.data import Floats, Ints

OUT = -np.inf
"""The value of an entry that must not be chosen."""
SAMPLE_FROM, STRIDE = 32_768, 16


def top_set(values: Floats, n: int) -> Ints:
    """The places of the n largest values that are not `OUT`, in no order. The first places win a tie."""
    is_in = values > OUT
    if not 0 < n < (count := np.count_nonzero(is_in)):
        return np.flatnonzero(is_in)[:n]
    if 2 * count < len(values):  # A partition is several times slower where most values are equal.
        places = np.flatnonzero(is_in)
        return places[top_set(values[places], n)]
    # The n-th largest of a sample cannot exceed that of the whole, and is quicker to find.
    sample = values[::STRIDE] if len(values) >= max(SAMPLE_FROM, 2 * STRIDE * n) else values
    bar = np.partition(sample, -n)[-n]
    above: Ints = (values > bar).nonzero()[0]
    if len(above) > n:
        return above[top_set(values[above], n)]
    if bar == OUT:
        return above
    return np.concatenate([above, (values == bar).nonzero()[0][: n - len(above)]])


def top(values: Floats, n: int) -> Ints:
    """`top_set`, largest first."""
    places = top_set(values, n)
    return places[np.lexsort((places, -values[places]))]
