"""Ratings as the training works on them: standardised, by user, with items numbered from the most rated."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from priorly.model.data import Bools, Floats, Ints

_NARROW, _CACHED_RATINGS = 20, 8_000


@dataclass(frozen=True)
class RatingMatrix:
    """User `j` has the ratings `starts[j]:starts[j + 1]`, by ascending item. A user may have none."""

    starts: Ints
    items: Ints
    values: Floats
    times: Floats
    item_count: int

    def __len__(self) -> int:
        return len(self.items)

    @property
    def user_count(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def popularity(self) -> Ints:
        return np.bincount(self.items, minlength=self.item_count)

    def where(self, keep: Bools) -> RatingMatrix:
        """The same users and items, with some of the ratings."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return RatingMatrix(
            np.searchsorted(rows, self.starts), self.items[rows], self.values[rows], self.times[rows], self.item_count
        )

    def emptied(self) -> RatingMatrix:
        return self.where(np.zeros(len(self), bool))

    def span(self, users: slice) -> slice:
        return slice(self.starts[users.start], self.starts[users.stop])

    def of_users(self, users: slice) -> RatingMatrix:
        rows = self.span(users)
        starts = self.starts[users.start : users.stop + 1] - rows.start
        return RatingMatrix(starts, self.items[rows], self.values[rows], self.times[rows], self.item_count)

    def partition(self, pieces: int) -> list[slice]:
        """Consecutive ranges of users with about as many ratings each."""
        inner = np.searchsorted(self.starts, np.arange(1, pieces) * len(self) / pieces)
        ends = np.unique([0, *inner, self.user_count])
        return [slice(int(start), int(stop)) for start, stop in pairwise(ends)]

    def sparse(self, entries: Floats | None = None) -> csr_array:
        """Users × items, sparse; 1 for each rating unless `entries` are given."""
        entries = np.ones(len(self), np.float32) if entries is None else entries
        starts = self.starts.astype(self.items.dtype)
        return csr_array((entries, self.items, starts), shape=(self.user_count, self.item_count))

    def per_rating(self, by_user: NDArray[Any]) -> NDArray[Any]:
        """A user's value for each of their ratings."""
        return np.repeat(by_user, self.lengths, 0)

    def user_sums(self, entries: Floats) -> Floats:
        sums = np.zeros(self.user_count, entries.dtype)
        rated = self.lengths > 0
        sums[rated] = np.add.reduceat(entries, self.starts[:-1][rated])
        return sums

    def item_sums(self, entries: Floats) -> Floats:
        return np.bincount(self.items, entries, self.item_count).astype(float, copy=False)

    def dots(self, by_user: Floats, by_item: Floats) -> Floats:
        """For each rating, its user's row of `by_user` times its item's row of `by_item`."""
        if by_user.shape[1] <= _NARROW:
            pieces = [(users, self.of_users(users)) for users in self.partition(1 + len(self) // _CACHED_RATINGS)]
            return np.concatenate(
                [
                    np.einsum("ij,ij->i", part.per_rating(by_user[users]), by_item.take(part.items, 0))
                    for users, part in pieces
                ]
            )
        from priorly.model.ratings.training.compiled import (
            paired_dots,  # Only now, since Numba is slow to import.
        )

        out = np.empty(len(self), np.float32)
        paired_dots(
            self.starts,
            self.items,
            np.ascontiguousarray(by_user, np.float32),
            np.ascontiguousarray(by_item, np.float32),
            out,
        )
        return out

    def random_blocks(self, block_counts: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Split each user's ratings into blocks, round-robin from a random block in each round.

        Returns the ratings' order, block after block, and where each block starts. Items still ascend within a block.
        """
        lengths, divisor = self.lengths, np.maximum(block_counts, 1)
        rounds, spare = np.divmod(lengths, divisor)
        owners = np.repeat(np.arange(len(block_counts)), block_counts)
        place = np.arange(len(owners)) - (block_counts.cumsum() - block_counts)[owners]
        sizes = rounds[owners] + (place < spare[owners])
        starts = np.concatenate([[0], sizes.cumsum()])
        turn = np.arange(len(self)) - np.repeat(starts[:-1], sizes)
        width, first = np.repeat(block_counts[owners], sizes), np.repeat(self.starts[owners], sizes)
        first += turn * width
        # The last round may be short, so it starts from the first block.
        shift = rng.integers(1 << 15, size=len(self), dtype=np.int16)[first] * (turn < np.repeat(rounds[owners], sizes))
        return first + (np.repeat(place, sizes) + shift) % width, starts
