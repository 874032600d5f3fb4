"""What a process keeps for each user: their shortlist, for exactly as long as it would be worked out the same again."""

import threading
from collections import OrderedDict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly.model.data import History, Ints, Seen
from priorly.model.lists.shortlist import Shortlist
from priorly.model.model import Model
from priorly.service.store import users
from priorly.service.store.database import Database
from priorly.service.store.state import UserRevision

_USERS_AT_ONCE = 5_000
_BYTES_A_MOVABLE_ROW = 130


class KeptList(NamedTuple):
    """A shortlist, with all that it depends on beside the loaded model."""

    shortlist: Shortlist
    revision: UserRevision
    at: float
    latest: float
    """The time of the user's last event, from which their present follows."""
    ratings: int
    movable: tuple[tuple[int, int], ...]
    """The row and id of each item of the history that nobody had picked. A change of its features moves it."""

    @property
    def bytes(self) -> int:
        return self.shortlist.bytes + _BYTES_A_MOVABLE_ROW * len(self.movable)


def movable_items(model: Model, history: History, ids: Ints) -> tuple[tuple[int, int], ...]:
    """`ids` has the item's id of each row."""
    rows, counts = np.concatenate([history.items, history.interactions.items]), model.picks.counts
    rows = rows[(rows >= len(counts)) | (counts.take(rows, mode="clip") == 0)]
    return tuple(dict.fromkeys(zip(rows.tolist(), ids[rows].tolist(), strict=True)))


class ShortlistCache:
    """Those that were used last under one loaded model, up to a number of bytes. Safe across threads.

    A price, a hidden item, a new item and whatever other users do all leave a user's entry as it is.
    """

    def __init__(self, size: int) -> None:
        self.size, self._free = size, size
        self._entries: OrderedDict[tuple[str, Seen], KeptList] = OrderedDict()
        self._lock, self._erased = threading.Lock(), 0

    def has(self, name: str) -> bool:
        """Whether anything is kept for the user, which may no longer hold."""
        return (name, Seen.EXCLUDE) in self._entries or (name, Seen.INCLUDE) in self._entries

    def get(self, name: str, seen: Seen, revision: UserRevision, ids: Ints) -> KeptList | None:
        with self._lock:
            if (kept := self._entries.get((name, seen))) is None or kept.revision != revision:
                return None
            self._entries.move_to_end((name, seen))
        if kept.movable and not all(row < len(ids) and ids[row] == id_ for row, id_ in kept.movable):
            return None
        return kept

    def put(self, name: str, seen: Seen, kept: KeptList, erased: int) -> None:
        """`erased` is the revision of erasures at which the user was read."""
        with self._lock:
            if erased >= self._erased:
                self._remove((name, seen))
                self._entries[name, seen] = kept
                self._free -= kept.bytes
                while self._free < 0:
                    self._remove(next(iter(self._entries)))

    def of_first_rows(self, size: int) -> ShortlistCache:
        """A cache for a model that has the same first rows and other later ones, with the entries that hold there."""
        with self._lock:
            entries = list(self._entries.items())
        cache = ShortlistCache(self.size)
        for (name, seen), kept in entries:
            if kept.shortlist.entries["row"].max(initial=0) < size and all(row < size for row, _ in kept.movable):
                cache.put(name, seen, kept._replace(shortlist=replace(kept.shortlist, size=size, rivals=(size, ()))), 0)
        return cache

    def is_behind(self, erased: int) -> bool:
        return erased > self._erased

    def forget_erased(self, database: Database, erased: int) -> None:
        """Drop the users who are no longer stored. No request could get their entries, but nothing of them may stay."""
        with self._lock:
            before, self._erased = self._erased, max(erased, self._erased)
            entries = list(self._entries.items())
        try:
            for start in range(0, len(entries), _USERS_AT_ONCE):
                part = entries[start : start + _USERS_AT_ONCE]
                with database.reading() as connection:
                    stored = users.existing(connection, [kept.revision.id for _, kept in part])
                with self._lock:
                    for key in (key for key, kept in part if kept.revision.id not in stored):
                        self._remove(key)
        except BaseException:
            self._erased = before
            raise

    def _remove(self, key: tuple[str, Seen]) -> None:
        if kept := self._entries.pop(key, None):
            self._free += kept.bytes
