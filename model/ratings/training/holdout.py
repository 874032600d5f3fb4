"""The ratings that a training keeps from itself, to stop on and to calibrate on."""

import numpy as np

from priorly.model.data import Bools, Ratings
from priorly.model.data.splits import time_split
from priorly.model.ratings.training.recipe import Recipe
from priorly.model.ratings.training.table import Table

_SHARE = 0.1
_FEWEST = 100
"""With fewer ratings than this, all are needed to learn from."""


def folds(table: Table, recipe: Recipe) -> list[Bools]:
    """Masks of held-out ratings: some at random and some that are a user's latest, as live requests are.

    Small data gets several folds, for enough ratings to calibrate on. On large data only some users take part,
    since each costs a posterior.
    """
    if len(table) < _FEWEST:
        return [np.zeros(len(table), bool)]
    rng = np.random.default_rng(0)
    wanted = recipe.held_out / (_SHARE * len(table))
    count = int(np.clip(wanted, 1, recipe.folds))
    # Users are taken evenly along the order of activity, so that light and heavy ones have their shares.
    turns = np.arange(table.user_count + 1) * min(wanted, 1)
    asked = np.zeros(table.user_count, bool)
    asked[np.argsort(table.lengths, kind="stable")] = np.diff(np.ceil(turns)) > 0
    rows = np.flatnonzero(table.each(asked))
    users = table.each(np.arange(table.user_count))[rows]
    ratings = Ratings(users, table.items[rows], table.values[rows], table.times[rows])
    timed = ~np.isnan(ratings.times)
    lots, turn = rng.random(len(rows)) / _SHARE, rng.integers(max(count, 2), size=table.user_count)[users]
    latest = time_split(ratings, _SHARE)
    masks = np.zeros((count, len(table)), bool)
    for fold, mask in enumerate(masks):
        # In one fold a user gives up their latest ratings, and in the others a random tenth.
        mask[rows] = np.where(timed & (turn == fold), latest, (lots.astype(int) == fold) & (~latest | (count == 1)))
    return list(masks)
