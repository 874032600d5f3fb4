"""Users' histories in the rows of a view, and the posteriors that are kept for them between requests."""

import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from sqlalchemy import Connection

from priorly.model.data import UNKNOWN_ITEM, History, Interactions, Ints
from priorly.model.model import Model
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.recommender import Profile
from priorly.service.store import activity, users
from priorly.service.store.database import Database
from priorly.service.store.state import UserRevision


def present(group: Sequence[Profile]) -> float:
    """The time to predict for when none is given: the start of this minute, or the last event if that is later.

    An event is a rating or an interaction. Whole minutes make the answers of separate requests agree.
    """
    now = time.time()
    events = (times for user in group for times in (user.history.times, user.history.interactions.times))
    latest = max(float(np.fmax.reduce(times, initial=0)) for times in events)
    return max(now // 60 * 60, min(latest, now))


def time_for(group: Sequence[Profile], at: float | None) -> float:
    return present(group) if at is None else at


def read_profiles(
    database: Database, rows: Ints, names: Sequence[str], revisions: Mapping[str, UserRevision]
) -> list[Profile]:
    """The users as they are now. `rows` has the model's row of each item's id. A user with no revision is unknown."""
    checkpoint()
    found = {}
    if known := [name for name in names if name in revisions]:
        ids = np.array([revisions[name].id for name in known])
        stored = activity.of_users(database, [revisions[name] for name in known])
        by_user = zip(known, *(_by_user(records, rows, ids) for records in stored), strict=True)
        found = {name: _history(rated, interacted) for name, rated, interacted in by_user}
    return [Profile(found.get(name) or History(), name) for name in names]


def _by_user(records: NDArray[np.void], rows: Ints, ids: Ints) -> list[NDArray[np.void]]:
    """Each user's records, with the items' ids turned into rows. Items that are newer than `rows` are left out."""
    if not len(records):
        return [records] * len(ids)
    records["item"] = rows[np.where(records["item"] < len(rows), records["item"], 0)]
    records = records[records["item"] != UNKNOWN_ITEM]
    starts, ends = np.searchsorted(records["user"], [ids, ids + 1]).tolist()
    return [records[start:end] for start, end in zip(starts, ends, strict=True)]


def _history(rated: NDArray[np.void], interacted: NDArray[np.void]) -> History:
    ratings = (rated["item"].astype(np.int64), rated["rating"].copy(), rated["at"].copy())
    if not len(interacted):
        return History(*ratings)
    user, item, kind, at = (interacted[name].copy() for name in ("user", "item", "kind", "at"))
    return History(*ratings, Interactions(user, item, kind, at, activity.amounts_of(interacted)))


class _CachedProfile(NamedTuple):
    revision: UserRevision
    profile: Profile
    rows: Ints
    item_ids: Ints
    """The items that the history's `rows` stood for."""

    @property
    def bytes(self) -> int:
        """About what it holds: a few matrices with a row a rating, and the interactions."""
        ratings = len(self.profile.history.items)
        return 20_000 + 4 * ratings * (min(ratings, 2_000) + 1_000) + 40 * len(self.rows)


class ProfileCache:
    """The profiles that were used last under one loaded model, up to a number of bytes. Safe across threads.

    A profile holds until its user writes, or an item of their history moves to another row. No other change of the
    catalogue touches it, and nothing that other users do.
    """

    def __init__(self, model: Model, size: int) -> None:
        self._model = model
        self._entries: LRUCache[int, _CachedProfile] = LRUCache(size, getsizeof=lambda entry: entry.bytes)
        self._lock, self._erased = threading.Lock(), 0

    def get(self, revision: UserRevision, ids: Ints) -> Profile | None:
        """`ids` has the item's id of each row."""
        with self._lock:
            entry = self._entries.get(revision.id)
        if entry is None or entry.revision != revision:
            return None
        is_in_place = entry.rows.max(initial=-1) < len(ids) and (ids[entry.rows] == entry.item_ids).all()
        return entry.profile if is_in_place else None

    def put(self, revision: UserRevision, profile: Profile, ids: Ints, erased: int) -> None:
        """`erased` is the revision of erasures at which the user was read."""
        # Under the model as it was loaded, the posterior keeps no earlier catalogue's appended items alive.
        profile = profile._replace(posterior=profile.posterior and profile.posterior.under(self._model.ratings))
        rows = np.concatenate([profile.history.items, profile.history.interactions.items])
        entry = _CachedProfile(revision, profile, rows, ids[rows])
        with self._lock:
            if erased >= self._erased and entry.bytes <= self._entries.maxsize:
                self._entries[revision.id] = entry

    def forget_erased(self, connection: Connection, erased: int) -> None:
        """Drop the users who are no longer stored, if `erased` is a later revision of erasures."""
        with self._lock:
            cached, self._erased = list(self._entries) if erased > self._erased else [], max(erased, self._erased)
        gone = set(cached) - users.existing(connection, cached) if cached else set()
        with self._lock:
            for id_ in gone:
                self._entries.pop(id_, None)
