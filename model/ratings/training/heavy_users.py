"""Bound what one account can teach."""

from functools import partial

import numpy as np

from priorly.model.data import Bools, Dataset, Events, Interactions, Ints
from priorly.model.data.events import user_lengths
from priorly.model.numerics.shards import Shards
from priorly.model.ratings.training.recipe import Recipe

_FEWEST_HEAVIER = 3
"""So many of the longest histories never set the bound, however few users there are."""


def bounded(dataset: Dataset, rest: Shards[Events], recipe: Recipe) -> tuple[Dataset, Shards[Events]]:
    """A history that is several times as long as those of the most active hundredth is cut down to a sample."""
    lengths = np.bincount(dataset.ratings.users)
    longest = np.sort(lengths[lengths > 0])[::-1]
    usual = longest[min(max(len(longest) // 100, _FEWEST_HEAVIER), len(longest) - 1)]
    most = max(int(recipe.heavy_user_factor * usual), recipe.always_read)
    by_others, by_heavy_users = rest.sum_with(dataset.events, partial(_count, most, len(dataset.features)))
    if not by_heavy_users:
        return dataset, rest
    cut = partial(_cut, most, by_others > 0)
    return dataset.with_events(cut(dataset.events)), rest.map(cut)


def _count(most: int, size: int, events: Events) -> tuple[Ints, int]:
    """Each item's ratings by users with at most so many, and the number of all other ratings."""
    is_usual = user_lengths(events.ratings.users) <= most
    return np.bincount(events.ratings.items[is_usual], minlength=size), int(np.count_nonzero(~is_usual))


def _cut(most: int, is_common: Bools, events: Events) -> Events:
    # Of items that nobody else has rated, such a user's word would be the only one.
    ratings = events.ratings[is_common[events.ratings.items]]
    # A hash of the pair stands in for a random number, so that the order of the rows does not matter.
    lots = (ratings.items.astype(np.uint32) + ratings.users.astype(np.uint32)) * np.uint32(0x9E3779B1) / 2**32
    return Events(ratings[lots * user_lengths(ratings.users) < most], Interactions())
