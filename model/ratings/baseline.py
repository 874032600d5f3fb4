"""The baseline: the mean rating, plus an offset for the user and one for the item."""

import numpy as np

from priorly.model.data import Floats, Ints, Ratings, Scale

_PASSES = 4
_SHRINKAGE = 5
"""Each offset is averaged with this many ratings of no offset."""


def predict_baseline(ratings: Ratings, scale: Scale, users: Ints, items: Ints) -> Floats:
    """Fit on `ratings` and predict the given pairs. A user or item with no rating has no offset."""
    # One spare item at the end, so that `UNKNOWN_ITEM` indexes an offset of zero.
    by_user = np.zeros(max(ratings.users.max(), users.max(initial=0)) + 1)
    by_item = np.zeros(max(ratings.items.max(), items.max(initial=0)) + 2)
    mean, rated, raters = ratings.values.mean(), ratings.items.astype(np.intp), ratings.users.astype(np.intp)
    centred = ratings.values - mean
    user_counts = np.bincount(raters, minlength=len(by_user)) + _SHRINKAGE
    item_counts = np.bincount(rated, minlength=len(by_item)) + _SHRINKAGE
    for _ in range(_PASSES):
        by_item = np.bincount(rated, centred - by_user[raters], len(by_item)) / item_counts
        by_user = np.bincount(raters, centred - by_item[rated], len(by_user)) / user_counts
    return np.asarray(np.clip(mean + by_user[users] + by_item[items], scale.low, scale.high))
