"""Fits a new item's chance to its likeness to the user's picks. Any item can stand in: only its features are read."""

import numpy as np
from scipy.optimize import minimize

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import compiled
from priorly.model.picks.new_items import curve_place
from priorly.model.picks.ranker import CURVE_STEPS
from priorly.model.picks.signals.tables import SparseRows

COMPARED = 100
"""So many items, drawn at random, are compared with each request's query."""
_SMOOTHNESS, _CAUTION = 300.0, 3.0
"""The penalties on changes of the curve's slope, and on slopes that differ from the usual curve's."""
_LARGEST_CHANCE = 0.2


@compiled
def tally(
    tokens: SparseRows, query: Floats, drawn: Ints, next_items: Ints, places: Ints, own: int, out: Floats
) -> None:
    """Add one request to `out`, which has for each point of the curve the items on offer, and then those picked.

    The user's own items, whose `places` are from 1 to `own`, count for neither.
    """
    for part, rows in enumerate((drawn, next_items)):
        share = (1 if part else len(tokens.starts) - 1) / len(rows)
        for row in rows:
            if not 0 < places[row] <= own:
                place = curve_place(tokens, query, row)
                out[part, int(place)] += share * (int(place) + 1 - place)
                out[part, int(place) + 1] += share * (place - int(place))


def fit_curve(tallies: Floats, usual: Floats) -> Floats:
    """A smooth Poisson regression that never falls. With few picks it stays near the `usual` curve."""
    offered, picked = tallies
    start = np.diff(usual.astype(float), prepend=0)

    def loss(steps: Floats) -> tuple[float, Floats]:
        curve, away, bends = steps.cumsum(), steps - start, np.diff(steps[1:])
        expected, cautions = offered * np.exp(np.minimum(curve, 10)), np.append(0.05, np.full(CURVE_STEPS, _CAUTION))
        slopes = (expected - picked)[::-1].cumsum()[::-1] + 2 * cautions * away
        slopes[1:] -= 2 * _SMOOTHNESS * np.diff(bends, prepend=0, append=0)
        return expected.sum() - picked @ curve + cautions @ away**2 + _SMOOTHNESS * bends @ bends, slopes

    steps = minimize(loss, start, jac=True, bounds=[(-30, 0)] + [(0.01, 1)] * CURVE_STEPS).x
    return np.asarray(-np.logaddexp(-steps.cumsum(), -np.log(_LARGEST_CHANCE)), np.float32)
