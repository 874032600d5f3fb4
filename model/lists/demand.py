"""What is known of everyone's picks without a training: the latest ones, and how many each item has."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from priorly.model.data import Bools, Floats, InteractionKind, Interactions, Ints, Ratings
from priorly.model.model import Model

UNPICKED = 0.5
"""Added to every stored count, so that an item that nobody has picked has a chance."""
MOST_READ = 200_000
"""The most picks that are read to count them, or to look for an audience."""


class PickSample(NamedTuple):
    """One entry for each rating, and for each interaction that is no dismissal. A pair may come several times."""

    users: Ints
    items: Ints
    times: Floats

    def take(self, rows: Ints | Bools | slice) -> PickSample:
        return PickSample(self.users[rows], self.items[rows], self.times[rows])

    def distinct_items(self, periods: Floats | float = 0) -> Ints:
        """The items, once for each user who picked them, or for each user and period."""
        keys = np.array(np.broadcast_arrays(self.items, self.users, periods), np.int64)
        keys = keys[:, np.lexsort(keys)]
        return np.asarray(keys[0, np.diff(keys, prepend=-1).any(axis=0)])

    @classmethod
    def of(cls, ratings: Ratings, interactions: Interactions) -> PickSample:
        picked = interactions[interactions.kinds != InteractionKind.DISMISSED]
        return cls.joined(*(cls(part.users, part.items, part.times) for part in (ratings, picked)))

    @classmethod
    def joined(cls, *parts: PickSample) -> PickSample:
        """Latest first, and those with no time last."""
        picks = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return picks.take(np.argsort(-picks.times, kind="stable"))


class PickSource(Protocol):
    """Everyone's picks, of which only a bounded number is ever read."""

    def latest(self, before: float, limit: int) -> PickSample:
        """The `limit` latest picks whose time is less than `before`, latest first."""

    def untimed(self, limit: int) -> PickSample:
        """Any `limit` picks that have no time."""


class PicksInMemory:
    """A `PickSource` over arrays."""

    def __init__(self, ratings: Ratings, interactions: Interactions) -> None:
        picks = PickSample.of(ratings, interactions)
        timed = np.count_nonzero(~np.isnan(picks.times))
        self._timed, self._untimed = picks.take(slice(timed)), picks.take(slice(timed, None))

    def latest(self, before: float, limit: int) -> PickSample:
        start = np.count_nonzero(self._timed.times >= before)
        return self._timed.take(slice(start, start + limit))

    def untimed(self, limit: int) -> PickSample:
        return self._untimed.take(slice(limit))


def sample_picks(source: PickSource) -> PickSample:
    """The latest `MOST_READ`, made up with picks that have no time."""
    picks = source.latest(np.inf, MOST_READ)
    room = MOST_READ - len(picks.times)
    return PickSample.joined(picks, source.untimed(room)) if room else picks


class PickCounts(NamedTuple):
    items: Ints
    users: Ints
    """How many picked each of the items."""
    picks: int
    """How many were read."""


def count_picks(source: PickSource) -> PickCounts:
    picks = sample_picks(source)
    return PickCounts(*np.unique(picks.distinct_items(), return_counts=True), len(picks.times))


class Pace(NamedTuple):
    """The items that were picked lately. `trending.measure_pace` makes it."""

    items: Ints
    users: Ints
    """How many picked each lately."""
    usual_shares: Floats
    """Each item's share of the picks before then."""


@dataclass(frozen=True)
class Demand:
    """In the model's rows. The caller keeps it fresh, and may leave out what a list does not need."""

    counts: Floats | None = None
    """The users who have picked each row. It is read only while there is no model."""
    pace: Pace | None = None
    """Read only by `trending`."""

    def popularity(self, model: Model) -> Floats:
        if model.picks.trained or self.counts is None:
            return model.picks.popularity()
        return self.counts + UNPICKED
