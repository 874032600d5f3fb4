"""Ratings and interactions together as implicit feedback: who picked what, how, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import Bools, Floats, History, InteractionKind, Interactions, Ints, Ratings, pair_keys
from priorly.model.data.events import order_in_time

RATED = 0
"""The kind of a pick that is a rating. The others are `InteractionKind`s."""
KINDS = {
    "rated": RATED,
    "viewed": int(InteractionKind.VIEWED),
    "wanted": int(InteractionKind.WANTED),
    "consumed": int(InteractionKind.CONSUMED),
}
NO_TIME = -np.inf
"""A pick without a time comes before all others."""
LARGEST_AMOUNT = 1e9


@dataclass(frozen=True)
class Picks:
    """One entry for each rating, and for each interaction but a dismissal. A pair may come many times."""

    users: Ints
    items: Ints
    times: Floats
    kinds: Ints
    values: Floats
    """The rating, or the interaction's amount, which is 1 where it has none."""

    @classmethod
    def of(cls, ratings: Ratings, interactions: Interactions) -> Picks:
        """A dismissal takes back the other interactions of its pair."""
        if (dismissed := interactions.kinds == InteractionKind.DISMISSED).any():
            keys = pair_keys(interactions)
            interactions = interactions[~np.isin(keys, keys[dismissed])]
        amounts = np.ones(len(interactions)) if interactions.amounts is None else interactions.amounts
        amounts = np.where(np.isnan(amounts), 1, amounts.clip(0, LARGEST_AMOUNT))

        def joined(rated: Ints | Floats, interacted: Ints | Floats, dtype: type) -> np.ndarray:
            return np.concatenate([rated, interacted], dtype=dtype, casting="unsafe")

        return cls(
            joined(ratings.users, interactions.users, np.int32),
            joined(ratings.items, interactions.items, np.int32),
            np.fmax(joined(ratings.times, interactions.times, np.float64), NO_TIME),
            joined(np.full(len(ratings), RATED), interactions.kinds, np.int8),
            joined(ratings.values, amounts, np.float32),
        )

    @classmethod
    def join(cls, parts: Sequence[Picks]) -> Picks:
        """Each part has users of its own, who are numbered after those of the parts before it."""
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(part.users.max(initial=-1) + 1 for part in parts[:-1])], dtype=np.int32)
        columns = (
            (part.users + first, part.items, part.times, part.kinds, part.values)
            for first, part in zip(firsts, parts, strict=True)
        )
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Ints | Bools | slice) -> Picks:
        return Picks(self.users[rows], self.items[rows], self.times[rows], self.kinds[rows], self.values[rows])

    def latest(self, most: int) -> Picks:
        """Of picks in sequence, each user's last so many."""
        is_late = np.ones(len(self), bool)
        is_late[:-most] = self.users[most:] != self.users[:-most]
        return self if is_late.all() else self[is_late]

    def history(self) -> History:
        """Of a single user's picks."""
        times, rated = np.where(self.times > NO_TIME, self.times, np.nan), self.kinds == RATED
        log = Interactions(self.users, self.items, self.kinds, times, self.values)[~rated]
        return History(self.items[rated], self.values[rated], times[rated], log)

    def in_sequence(self, rng: np.random.Generator) -> Picks:
        """By user and then time, with users renumbered from 0.

        Picks of one instant are shuffled, so that a file's order is not read as a sequence.
        """
        turns = np.empty(len(self), np.int64)
        turns[rng.permutation(len(self))] = np.arange(len(self))
        picks = self[order_in_time(self.users, self.times, turns)]
        return replace(picks, users=np.cumsum(np.diff(picks.users, prepend=picks.users[:1]) > 0, dtype=np.int32))
