"""Ways to hold ratings out. A split is a mask that is true for the held-out ratings."""

import numpy as np

from priorly.model.data.events import History, Ratings
from priorly.model.data.types import Bools, Floats, Ints


def random_split(ratings: Ratings, share: float, seed: int = 0) -> Bools:
    """A share of the ratings, rounded down."""
    held = np.zeros(len(ratings), bool)
    held[np.random.default_rng(seed).choice(len(ratings), int(share * len(ratings)), replace=False)] = True
    return held


def time_split(ratings: Ratings, share: float, seed: int = 0) -> Bools:
    """Each user's latest ratings. Those with no time are never held out, nor is a user's earliest.

    A user's count is rounded up or down at random, so that users with few ratings are held out in proportion.
    """
    rng = np.random.default_rng(seed)
    timed = np.flatnonzero(~np.isnan(ratings.times))
    timed = rng.permutation(timed)  # so that the order of storage does not break ties
    timed = timed[np.lexsort((-ratings.times[timed], ratings.users[timed]))]
    _, starts, counts = np.unique(ratings.users[timed], return_index=True, return_counts=True)
    wanted = np.minimum((share * counts + rng.random(len(counts))).astype(int), counts - 1)
    held = np.zeros(len(ratings), bool)
    held[timed] = np.arange(len(timed)) < np.repeat(starts + wanted, counts)
    return held


def histories_of(ratings: Ratings, users: int) -> list[History]:
    """The history of each of the users 0 to `users` − 1, for `RatingModel.predict`."""
    ratings = ratings[np.argsort(ratings.users, kind="stable")]
    starts: Ints = np.searchsorted(ratings.users, np.arange(users + 1))
    return [
        History(ratings.items[a:b], ratings.values[a:b], ratings.times[a:b])
        for a, b in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)
    ]


def prediction_times(held: Ratings, known: Ratings) -> Floats:
    """When to predict held-out ratings for: their own time, or else long after every known one."""
    return np.where(np.isnan(held.times), np.fmax.reduce(known.times, initial=0) + 1e9, held.times)
