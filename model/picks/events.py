"""Ratings and interactions together as implicit feedback: who picked what, and when."""

from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import Bools, Floats, History, InteractionKind, Interactions, Ints, Ratings, pair_keys


@dataclass(frozen=True)
class Picks:
    """One entry for each pair of user and item that was rated, viewed or consumed."""

    users: Ints
    items: Ints
    times: Floats
    rated: Bools
    ratings: Floats
    """0 where the pick was not rated."""

    @classmethod
    def of(cls, ratings: Ratings, interactions: Interactions) -> "Picks":
        """A pair that comes several times keeps its rating and its latest time."""
        if not len(interactions):
            return cls(ratings.users, ratings.items, ratings.times, np.ones(len(ratings), bool), ratings.values)
        # A dismissal is no pick, and takes back a view or a purchase of that item.
        keys = pair_keys(interactions)
        interactions = interactions[~np.isin(keys, keys[interactions.kinds == InteractionKind.DISMISSED])]
        keys = np.concatenate([pair_keys(ratings), pair_keys(interactions)])
        order = np.argsort(keys)
        starts = run_starts(keys[order])[:-1]
        # The ratings lead the joined rows, so the first row of a pair is its rating, if it has one.
        first = np.minimum.reduceat(order, starts)
        return cls(
            users=np.concatenate([ratings.users, interactions.users])[first],
            items=np.concatenate([ratings.items, interactions.items])[first],
            times=np.fmax.reduceat(np.concatenate([ratings.times, interactions.times])[order], starts),
            rated=first < len(ratings),
            ratings=np.append(ratings.values, 0).take(first, mode="clip"),
        )

    @classmethod
    def of_history(cls, history: History) -> "Picks":
        """One user's picks, in no particular order."""
        ratings = Ratings(np.zeros(len(history.items), np.int32), history.items, history.values, history.times)
        return cls.of(ratings, replace(history.interactions, users=np.zeros(len(history.interactions), np.int32)))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Picks":
        return Picks(self.users[rows], self.items[rows], self.times[rows], self.rated[rows], self.ratings[rows])

    def in_sequence(self, rng: np.random.Generator) -> "Picks":
        """By user and then time, with users renumbered from 0.

        Picks without a time come first. They and ties are shuffled, so that a file's order is not read as a sequence.
        """
        within_user = rng.random(len(self)) / 2
        timed = ~np.isnan(self.times)
        if timed.any():
            seconds = self.times[timed] - self.times[timed].min()
            within_user[timed] = 0.5 + 0.49 * (seconds + within_user[timed]) / (seconds.max() + 1)
        picks = self[np.argsort(self.users + within_user)]
        users = np.cumsum(np.diff(picks.users, prepend=picks.users[:1]) > 0, dtype=np.int32)
        return replace(picks, users=users, items=picks.items.astype(np.int32, copy=False))


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal, non-negative keys begins, and where the last one ends."""
    return np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
