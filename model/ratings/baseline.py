"""The baseline: the mean rating, plus an offset for the user and one for the item."""

from functools import partial

import numpy as np

from priorly.model.data import Events, Floats, Interactions, Ints, Ratings, Scale
from priorly.model.numerics.shards import NO_SHARDS, Shards

_PASSES = 4
_SHRINKAGE = 5
"""Each offset is averaged with this many ratings of no offset."""


def predict_baseline(
    ratings: Ratings, scale: Scale, users: Ints, items: Ints, item_count: int = 0, rest: Shards[Events] = NO_SHARDS
) -> Floats:
    """Fit on `ratings` and predict the given pairs. A user or item with no rating has no offset.

    `rest` has other users' ratings to fit on, of items below `item_count`.
    """
    # One spare item at the end, so that `UNKNOWN_ITEM` indexes an offset of zero.
    size = max(int(ratings.items.max()), int(items.max(initial=0)), item_count) + 2
    sample = Events(ratings, Interactions())
    mean, by_item = float(ratings.values.mean()), None
    for _ in range(_PASSES):
        sums, counts = rest.sum_with(sample, partial(_item_sums, mean, by_item, size))
        by_item = sums / (counts + _SHRINKAGE)
    assert by_item is not None
    by_user = _user_offsets(ratings.users, ratings.values - mean - by_item[ratings.items], users.max(initial=0) + 1)
    return np.asarray(np.clip(mean + by_user[users] + by_item[items], scale.low, scale.high))


def _item_sums(mean: float, by_item: Floats | None, size: int, events: Events) -> tuple[Floats, Ints]:
    """For each item, the sum of its ratings less their users' offsets, and their number."""
    ratings = events.ratings
    centred, items = ratings.values - mean, ratings.items.astype(np.intp)
    if by_item is not None and len(ratings):
        users = (ratings.users - ratings.users.min()).astype(np.intp)
        centred = centred - _user_offsets(users, centred - by_item[items], 0)[users]
    return np.bincount(items, centred, size), np.bincount(items, minlength=size)


def _user_offsets(users: Ints, residuals: Floats, size: int) -> Floats:
    return np.bincount(users, residuals, size) / (np.bincount(users, minlength=size) + _SHRINKAGE)
