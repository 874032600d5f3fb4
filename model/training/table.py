"""Ratings as the training works on them: standardised, by user, with items numbered from the most rated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, Floats, Ints
from priorly.model.training.compiled import paired_dots


@dataclass(frozen=True)
class Table:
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

    def where(self, keep: Bools) -> "Table":
        """The same users and items, with some of the ratings."""
        rows = np.flatnonzero(keep)
        return Table(
            np.searchsorted(rows, self.starts), self.items[rows], self.values[rows], self.times[rows], self.item_count
        )

    def span(self, users: slice) -> slice:
        return slice(self.starts[users.start], self.starts[users.stop])

    def of_users(self, users: slice) -> "Table":
        rows = self.span(users)
        starts = self.starts[users.start : users.stop + 1] - rows.start
        return Table(starts, self.items[rows], self.values[rows], self.times[rows], self.item_count)

    def cuts(self, pieces: int) -> list[slice]:
        """Runs of users with about as many ratings each."""
        inner = np.searchsorted(self.starts, np.arange(1, pieces) * len(self) / pieces)
        ends = np.unique([0, *inner, self.user_count])
        return [slice(int(start), int(stop)) for start, stop in zip(ends[:-1], ends[1:], strict=True)]

    def matrix(self, entries: Floats | None = None) -> csr_array:
        """Users × items, sparse; 1 for each rating unless `entries` are given."""
        entries = np.ones(len(self), np.float32) if entries is None else entries
        starts = self.starts.astype(self.items.dtype)
        return csr_array((entries, self.items, starts), shape=(self.user_count, self.item_count))

    def each(self, by_user: Floats) -> Floats:
        """A user's value for each of their ratings."""
        return np.repeat(by_user, self.lengths)

    def by_user(self, entries: Floats) -> Floats:
        sums = np.zeros(self.user_count, entries.dtype)
        rated = self.lengths > 0
        sums[rated] = np.add.reduceat(entries, self.starts[:-1][rated])
        return sums

    def by_item(self, entries: Floats) -> Floats:
        return np.bincount(self.items, entries, self.item_count)

    def dots(self, by_user: Floats, by_item: Floats) -> Floats:
        out = np.empty(len(self), np.float32)
        paired_dots(
            self.starts,
            self.items,
            np.ascontiguousarray(by_user, np.float32),
            np.ascontiguousarray(by_item, np.float32),
            out,
        )
        return out
