"""What a process keeps of everyone's latest picks, for `trending` and for lists before the first model."""

import threading
import time
from collections.abc import Callable

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Ints
from priorly.model.lists.demand import Demand, Pace, PickCounts, PickSample, count_picks
from priorly.model.lists.trending import measure_pace
from priorly.service.store.database import Database
from priorly.service.store.picks import StoredPicks

_KEPT_FOR = 50
"""A value is kept this many times as long as it took to read, so that reading takes 2% of the time."""
_LONGEST_KEPT, _OLDEST_USED = 30.0, 50.0
"""Seconds. Between the two, one request reads a value again, and the others do not wait for it."""
_FEW_PICKS = 2_000
"""So few cost no more than one long history, and are counted anew for every list."""


class _TimedValue[T]:
    """A value that is read when a request first needs it, and again once it is old. Safe across threads."""

    def __init__(self, read: Callable[[], T], is_cheap: Callable[[T], bool] = lambda value: False) -> None:
        self._read, self._is_cheap, self._lock = read, is_cheap, threading.Lock()
        self._latest: tuple[T, float, float] | None = None
        """The value, when its reading began, and for how long it is kept."""

    def get(self) -> T:
        if latest := self._latest:
            value, began, kept_for = latest
            if self._is_cheap(value):
                return self._renew()
            age = time.monotonic() - began
            if age < kept_for or (age < _OLDEST_USED and self._lock.locked()):
                return value
        with self._lock:
            return self._latest[0] if self._latest and self._latest is not latest else self._renew()

    def _renew(self) -> T:
        began = time.monotonic()
        value = self._read()
        self._latest = value, began, min(_KEPT_FOR * (time.monotonic() - began), _LONGEST_KEPT)
        return value


class DemandCache:
    """It holds figures by item id and nothing by user, so neither a new model nor an erasure touches it."""

    def __init__(self, database: Database) -> None:
        picks = StoredPicks(database)
        self._counts: _TimedValue[PickCounts] = _TimedValue(
            lambda: count_picks(picks), lambda counts: counts.picks < _FEW_PICKS
        )
        self._pace: _TimedValue[Pace] = _TimedValue(lambda: measure_pace(picks))

    def in_rows(self, rows: Ints, size: int, *, counts: bool, pace: bool) -> Demand:
        """The parts that are asked for. `rows` has the row of each item's id, and `size` is the number of rows."""
        by_row, lately = None, None
        if counts:
            counted = self._counts.get()
            by_row = np.zeros(size + 1)  # the last entry takes the items that have no row
            by_row[_rows_at(rows, counted.items)] = counted.users
            by_row = by_row[:-1]
        if pace:
            ids, users, shares = self._pace.get()
            known = (found := _rows_at(rows, ids)) != UNKNOWN_ITEM
            lately = Pace(found[known], users[known], shares[known])
        return Demand(by_row, lately)


class PicksInRows:
    """A `PickSource` whose items are a view's rows. Its users are the stored ids."""

    def __init__(self, database: Database, rows: Ints) -> None:
        self._stored, self._rows = StoredPicks(database), rows

    def latest(self, before: float, limit: int) -> PickSample:
        return self._in_rows(self._stored.latest(before, limit))

    def untimed(self, limit: int) -> PickSample:
        return self._in_rows(self._stored.untimed(limit))

    def _in_rows(self, picks: PickSample) -> PickSample:
        rows = _rows_at(self._rows, picks.items)
        return picks._replace(items=rows).take(rows != UNKNOWN_ITEM)


def _rows_at(rows: Ints, ids: Ints) -> Ints:
    """An item that is newer than the view has no row."""
    return rows[np.where(ids < len(rows), ids, 0)]
