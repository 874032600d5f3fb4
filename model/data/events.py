"""What users have done. Users and items are row numbers, and times are epoch seconds, NaN where there is none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from priorly.model.data.features import Features, FeatureType
from priorly.model.data.scale import Scale
from priorly.model.data.types import Bools, Floats, Ints

_FEW_ROWS = 500


def _no_rows() -> Ints:
    return np.empty(0, np.int32)


def _no_numbers() -> Floats:
    return np.empty(0)


@dataclass(frozen=True)
class Ratings:
    """One entry a rating, in any order, with no pair twice."""

    users: Ints = field(default_factory=_no_rows)
    items: Ints = field(default_factory=_no_rows)
    values: Floats = field(default_factory=_no_numbers)
    times: Floats = field(default_factory=_no_numbers)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools | slice) -> Ratings:
        return Ratings(self.users[rows], self.items[rows], self.values[rows], self.times[rows])

    def joined(self, *others: Ratings) -> Ratings:
        """These rows, and then the others'."""
        columns = zip(*((part.users, part.items, part.values, part.times) for part in (self, *others)), strict=True)
        return Ratings(*map(np.concatenate, columns)) if others else self


class InteractionKind(IntEnum):
    """The numbers are stored."""

    VIEWED = 1
    CONSUMED = 2
    DISMISSED = 3
    WANTED = 4


RECENT_INTERACTIONS = 2000
"""Of a user's interactions, the model reads only the latest so many. Of older ones, lists need only know which items
were consumed or dismissed."""


@dataclass(frozen=True)
class Interactions:
    """Implicit feedback, in any order. A pair may come several times, and may be rated as well."""

    users: Ints = field(default_factory=_no_rows)
    items: Ints = field(default_factory=_no_rows)
    kinds: Ints = field(default_factory=_no_rows)
    """Each is an `InteractionKind`."""
    times: Floats = field(default_factory=_no_numbers)
    amounts: Floats | None = None
    """A quantity, plays or seconds. NaN in a row that has none; None where no row has one."""

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Ints | Bools | slice) -> Interactions:
        amounts = None if self.amounts is None else self.amounts[rows]
        return Interactions(self.users[rows], self.items[rows], self.kinds[rows], self.times[rows], amounts)

    def joined(self, *others: Interactions) -> Interactions:
        """These rows, and then the others'."""
        parts, amounts = (self, *others), None
        if any(part.amounts is not None for part in parts):
            amounts = np.concatenate([np.full(len(p), np.nan) if p.amounts is None else p.amounts for p in parts])
        columns = zip(*((part.users, part.items, part.kinds, part.times) for part in parts), strict=True)
        users, items, kinds, times = map(np.concatenate, columns)
        return Interactions(users, items, kinds, times, amounts)

    def items_of(self, kind: InteractionKind) -> Ints:
        return self.items[np.flatnonzero(self.kinds == kind)]


class Events(NamedTuple):
    """All that some users have done."""

    ratings: Ratings
    interactions: Interactions


def ratings_by_item(size: int, events: Events) -> Ints:
    return np.bincount(events.ratings.items, minlength=size)


def user_lengths(users: Ints) -> Ints:
    """For each entry, how many entries its user has."""
    from_zero = users - users.min() if len(users) else users
    return np.bincount(from_zero)[from_zero]


class _Pairs(Protocol):
    @property
    def users(self) -> Ints: ...

    @property
    def items(self) -> Ints: ...


def packed_pairs(first: Ints, second: Ints) -> Ints:
    """Each pair of 32-bit numbers as one integer, which sorts by the first and then by the second."""
    return np.asarray(first.astype(np.int64) << 32 | second)


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal, non-negative keys begins, and where the last one ends."""
    return np.flatnonzero(np.diff(keys, prepend=-1, append=-1))


def order_in_time(users: Ints, times: Floats, ties: Ints) -> Ints:
    """The stable order by user, then time, then `ties`, which are below 2³⁴. No time may be NaN."""
    if len(users) < _FEW_ROWS:
        return np.lexsort((ties, times, users))
    # Complex numbers sort by both parts at once, and a stable sort gains from the order that rows mostly have already.
    keys = np.empty(len(users), complex)
    keys.real, keys.imag = users, times
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    instants = np.cumsum(np.append(False, keys[1:] != keys[:-1]))
    return np.asarray(order[np.argsort(instants << 34 | ties[order], kind="stable")])


def interaction_order(users: Ints, times: Floats, items: Ints, kinds: Ints) -> Ints:
    """By user, time, item and kind. Those with no time come first."""
    return order_in_time(users, np.fmax(times, -np.inf), 8 * items.astype(np.int64) + kinds)


def pair_keys(events: _Pairs) -> Ints:
    """Each entry's user and item as one integer."""
    return packed_pairs(events.users, events.items)


class HistoryArrays(NamedTuple):
    """A `History` as a kernel takes it: int64 and float64. An amount that is missing is NaN."""

    items: Ints
    values: Floats
    times: Floats
    log_items: Ints
    log_kinds: Ints
    log_times: Floats
    log_amounts: Floats


@dataclass(frozen=True)
class History:
    """All that one user has done: they gave `values` to `items` at `times`, and had these `interactions`."""

    items: Ints = field(default_factory=_no_rows)
    values: Floats = field(default_factory=_no_numbers)
    times: Floats = field(default_factory=_no_numbers)
    interactions: Interactions = Interactions()
    features: Features = field(default_factory=dict)
    """The user's own, such as their age. `user.NAME` in a condition stands for one of them."""

    @classmethod
    def of(
        cls, ratings: Ratings, interactions: Interactions | None = None, features: Features | None = None
    ) -> History:
        """From the rows of a single user."""
        return cls(ratings.items, ratings.values, ratings.times, interactions or cls.interactions, features or {})

    @cached_property
    def arrays(self) -> HistoryArrays:
        log = self.interactions
        amounts = np.full(len(log), np.nan) if log.amounts is None else log.amounts
        columns = self.items, self.values, self.times, log.items, log.kinds, log.times, amounts
        return HistoryArrays(*map(np.array, columns, "qddqqdd", strict=True))


@dataclass(frozen=True)
class Dataset:
    """Everything a training sees. `features` has one entry for each item of the catalogue, rated or not."""

    ratings: Ratings
    scale: Scale
    features: Sequence[Features]
    kinds: Mapping[str, FeatureType] = field(default_factory=dict)
    interactions: Interactions = field(default_factory=Interactions)
    user_features: Mapping[int, Features] = field(default_factory=dict)
    """By user, of those who have any."""
    user_kinds: Mapping[str, FeatureType] = field(default_factory=dict)

    @property
    def events(self) -> Events:
        return Events(self.ratings, self.interactions)

    def with_events(self, events: Events) -> Dataset:
        return replace(self, ratings=events.ratings, interactions=events.interactions)
