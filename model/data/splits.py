"""Ways to hold data out. A split is a mask that is true for the held-out entries."""

from typing import NamedTuple

import numpy as np

from priorly.model.data.events import History, Ratings
from priorly.model.data.types import Bools, Floats, Ints

VALIDATION_SHARE = 0.1


class Fold(NamedTuple):
    held: Bools
    by_time: Bools
    """For each user, whether it is their latest entries that are held out."""


def random_split(ratings: Ratings, share: float, seed: int = 0) -> Bools:
    """A share of the ratings, rounded down."""
    held = np.zeros(len(ratings), bool)
    held[np.random.default_rng(seed).choice(len(ratings), int(share * len(ratings)), replace=False)] = True
    return held


def time_split(ratings: Ratings, share: float, seed: int = 0) -> Bools:
    """Each user's latest ratings. Those with no time are never held out, nor is a user's earliest.

    A user's count is rounded up or down at random, so that users with few ratings are held out in proportion.
    """
    return _latest(ratings.users, ratings.times, share, seed)


def validation_folds(
    users: Ints, times: Floats, user_share: float, folds: int = 1, most_each: int | None = None, seed: int = 0
) -> list[Fold]:
    """What a training holds out from itself: a tenth of the ratings or picks of `user_share` of the users.

    A user gives up their latest entries in one fold, as a live request would ask, and a random tenth in the others.
    With a single fold, half of the users do each. No entry is in two folds, and no user gives more than `most_each`.
    """
    rng, lengths = np.random.default_rng(seed), np.bincount(users)
    # Users are taken evenly along the order of activity, so that light and heavy ones have their shares.
    chosen = np.zeros(len(lengths), bool)
    chosen[np.argsort(lengths, kind="stable")] = np.diff(np.ceil(np.arange(len(lengths) + 1) * min(user_share, 1))) > 0
    rows = np.flatnonzero(chosen[users])
    owners, timed = users[rows], ~np.isnan(times[rows])
    lots, time_fold = rng.random(len(rows)) / VALIDATION_SHARE, rng.integers(max(folds, 2), size=len(lengths))
    latest = _latest(owners, times[rows], VALIDATION_SHARE, seed)
    result = []
    for fold in range(folds):
        by_time = timed & (time_fold[owners] == fold)
        held = np.flatnonzero(np.where(by_time, latest, (lots.astype(int) == fold) & (~latest | (folds == 1))))
        if most_each is not None:
            held = held[np.lexsort((np.where(by_time, -times[rows], lots)[held], owners[held]))]
            held = held[np.arange(len(held)) - np.searchsorted(owners[held], owners[held]) < most_each]
        mask = np.zeros(len(users), bool)
        mask[rows[held]] = True
        result.append(Fold(mask, np.bincount(owners[by_time], minlength=len(lengths)) > 0))
    return result


def _latest(users: Ints, times: Floats, share: float, seed: int) -> Bools:
    rng = np.random.default_rng(seed)
    timed = np.flatnonzero(~np.isnan(times))
    timed = rng.permutation(timed)  # so that the order of storage does not break ties
    timed = timed[np.lexsort((-times[timed], users[timed]))]
    _, starts, counts = np.unique(users[timed], return_index=True, return_counts=True)
    wanted = np.minimum((share * counts + rng.random(len(counts))).astype(int), counts - 1)
    held = np.zeros(len(users), bool)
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
