"""Bound what one account can teach."""

import numpy as np

from priorly.model.data import Ratings
from priorly.model.ratings.training.recipe import Recipe

_FEWEST_HEAVIER = 3
"""So many of the longest histories never set the bound, however few users there are."""


def bounded(ratings: Ratings, recipe: Recipe) -> Ratings:
    """A history that is several times as long as those of the most active hundredth is cut down to a sample."""
    lengths = np.bincount(ratings.users)
    longest = np.sort(lengths[lengths > 0])[::-1]
    usual = longest[min(max(len(longest) // 100, _FEWEST_HEAVIER), len(longest) - 1)]
    most = max(int(recipe.heavy_user_factor * usual), recipe.always_read)
    if longest[0] <= most:
        return ratings
    # Of items that nobody else has rated, such a user's word would be the only one.
    ratings = ratings[np.isin(ratings.items, ratings.items[lengths[ratings.users] <= most], kind="table")]
    lengths = np.bincount(ratings.users)
    # A hash of the pair stands in for a random number, so that the order of the rows does not matter.
    lots = (ratings.items.astype(np.uint32) + ratings.users.astype(np.uint32)) * np.uint32(0x9E3779B1) / 2**32
    return ratings[lots * lengths[ratings.users] < most]
