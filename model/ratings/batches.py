"""Predictions for many users at once: one kernel call for each piece of them, and the pieces on every core."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from priorly.model.data import Floats, History, Ints
from priorly.model.numerics.compiled import compiled
from priorly.model.numerics.threads import on_every_core
from priorly.model.ratings.calibration.distribution import Calibration, CalibrationArrays
from priorly.model.ratings.calibration.features import calibration_inputs
from priorly.model.ratings.calibration.probabilities import probabilities
from priorly.model.ratings.conditioning.interface import EXACT_RATINGS, ITEMS_AT_ONCE
from priorly.model.ratings.conditioning.solve import condition
from priorly.model.ratings.prior import Prior, PriorArrays

_PIECE = 2_000_000
"""The work in a piece, counted in entries of covariances: about ten milliseconds."""
_ENTRIES_A_PAIR = 300


def predict_pairs(
    prior: Prior, calibration: Calibration, histories: Sequence[History], users: Ints, items: Ints, at: Floats
) -> tuple[Floats, Floats]:
    """Each pair's probabilities and share of noise. `at` has one time, or one for each pair."""
    order = np.argsort(users, kind="stable")
    asked, pairs = np.unique(users, return_counts=True)
    chosen = [histories[user] for user in asked.tolist()]
    lengths = np.array([len(history.items) for history in chosen], np.int64)
    rated = np.concatenate([[], *(history.items for history in chosen)], dtype=np.int64, casting="unsafe")
    values = np.concatenate([[], *(history.values for history in chosen)])
    times = np.concatenate([[], *(history.times for history in chosen)])
    each = [prior.shift(history) for history in chosen] if prior.segments else [np.empty(0, np.float32)] * len(chosen)
    shifts, sizes = np.concatenate([[], *filter(len, each)], dtype=np.float32), np.array(list(map(len, each)), np.int64)
    starts = np.pad(np.column_stack([lengths, pairs, sizes]).cumsum(axis=0), ((1, 0), (0, 0)))
    rows, moments = items[order].astype(np.int64), np.broadcast_to(at, order.shape)[order].astype(float)
    chances, noise_share = np.empty((len(order), len(calibration.levels))), np.empty(len(order))

    def work(piece: tuple[int, int]) -> None:
        bounds = starts[piece[0] : piece[1] + 1]
        _predict(
            prior.arrays, calibration.arrays, bounds, rated, values, times, shifts, rows, moments, order, chances,
            noise_share,
        )  # fmt: skip

    costs = np.minimum(lengths, EXACT_RATINGS) * (lengths + pairs) + _ENTRIES_A_PAIR * (pairs + 10)
    cuts = np.flatnonzero(np.diff((costs.cumsum() - costs) // _PIECE, prepend=-1, append=-1))
    on_every_core(work, list(pairwise(cuts.tolist())))
    return chances, noise_share


@compiled
def _predict(
    prior: PriorArrays, calibration: CalibrationArrays, starts: Ints, rated: Ints, values: Floats, times: Floats,
    shifts: Floats, rows: Ints, at: Floats, places: Ints, chances: Floats, noise_share: Floats,
) -> None:  # fmt: skip
    """`starts` has where each user's ratings, pairs and shift begin, and then where the last user's end."""
    for user in range(len(starts) - 1):
        first, stop = starts[user, 0], starts[user + 1, 0]
        shift = shifts[starts[user, 2] : starts[user + 1, 2]]
        solved = condition(prior, rated[first:stop], values[first:stop], times[first:stop], shift, int(EXACT_RATINGS))
        for first in range(starts[user, 1], starts[user + 1, 1], ITEMS_AT_ONCE):
            stop = min(first + ITEMS_AT_ONCE, starts[user + 1, 1])
            inputs = calibration_inputs(prior, calibration.levels, solved, rows[first:stop], at[first:stop])
            found = probabilities(calibration, inputs)
            for pair in range(stop - first):
                noise_share[places[first + pair]] = inputs.noise_share[pair]
                for level in range(found.shape[1]):
                    chances[places[first + pair], level] = found[pair, level]
