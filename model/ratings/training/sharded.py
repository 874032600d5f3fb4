"""All the ratings of a fit: a sample of users in memory, and the other users in shards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.numerics.shards import Shards
from priorly.model.ratings.training.matrix import RatingMatrix

_PIECE_RATINGS = 250_000


class Census(NamedTuple):
    """What some users' ratings add up to."""

    users: int
    popularity: Ints
    first_times: Floats
    """For each item. This and the next are NaN where no rating has a time."""
    latest_time: float

    @classmethod
    def of(cls, ratings: RatingMatrix) -> Census:
        first, latest = np.full(ratings.item_count, np.nan), float(np.fmax.reduce(ratings.times, initial=np.nan))
        if not np.isnan(latest):
            np.fmin.at(first, ratings.items, ratings.times)
        return cls(ratings.user_count, ratings.popularity, first, latest)

    def joined(self, other: Census) -> Census:
        first, latest = np.fmin(self.first_times, other.first_times), np.fmax(self.latest_time, other.latest_time)
        return Census(self.users + other.users, self.popularity + other.popularity, first, float(latest))


@dataclass(frozen=True)
class ShardedRatings:
    """Only the sample's ratings are ever held out. Where the data is not large, the sample is all of it."""

    sample: RatingMatrix
    cuts: list[slice]
    """The users of each piece of the sample. The pieces are the first of `shards`."""
    rest: Shards[RatingMatrix]
    _of_rest: Census | None

    @classmethod
    def of(cls, sample: RatingMatrix, rest: Shards[RatingMatrix]) -> ShardedRatings:
        cuts = sample.partition(2 * -(-len(sample) // (2 * _PIECE_RATINGS)))
        return cls(sample, cuts, rest, reduce(Census.joined, rest.each(Census.of)) if len(rest) else None)

    def __len__(self) -> int:
        return int(self.popularity.sum())

    @property
    def item_count(self) -> int:
        return self.sample.item_count

    @cached_property
    def census(self) -> Census:
        own = Census.of(self.sample)
        return own if self._of_rest is None else own.joined(self._of_rest)

    @property
    def popularity(self) -> Ints:
        return self.census.popularity

    @cached_property
    def shards(self) -> Shards[RatingMatrix]:
        return self.rest.like([self.sample.of_users(cut) for cut in self.cuts]) + self.rest

    def where(self, keep: Bools) -> ShardedRatings:
        """With only some of the sample's ratings. Each user stays in their shard."""
        return replace(self, sample=self.sample.where(keep))

    def only(self, chosen: Bools) -> Shards[RatingMatrix]:
        """For each of `shards`, just these ratings of the sample."""
        some = self.sample.where(chosen)
        return self.rest.like([some.of_users(cut) for cut in self.cuts]) + self.rest.map(RatingMatrix.emptied)

    def of_sample[T](self, values: Shards[T], part: Callable[[T], Floats]) -> Floats:
        """The sample's entries of something that has a value for each of `shards`."""
        return np.concatenate(list(values.take(range(len(self.cuts))).each(part)))

    def of_rest[*Values](self, values: Shards[*Values]) -> Shards[*Values]:
        return values.take(range(len(self.cuts), len(values)))
