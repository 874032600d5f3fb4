"""Users' histories in the rows of a view."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import UNKNOWN_ITEM, History, Interactions, Ints
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.recommender import Profile
from priorly.service.store import activity
from priorly.service.store.activity import Activity
from priorly.service.store.database import Database
from priorly.service.store.state import UserRevision


def read_profiles(
    database: Database, rows: Ints, names: Sequence[str], revisions: Mapping[str, UserRevision]
) -> list[Profile]:
    """The users as they are now. `rows` has the model's row of each item's id. A user with no revision is unknown."""
    checkpoint()
    found = {}
    if known := [name for name in names if name in revisions]:
        ids = np.array([revisions[name].id for name in known])
        stored = activity.of_users(database, [revisions[name] for name in known])
        rated, interacted = (_columns(records, rows) for records in stored)
        bounds = (np.searchsorted(part["user"], [ids, ids + 1]).T.tolist() for part in (rated, interacted))
        for name, (first, stop), logged in zip(known, *bounds, strict=True):
            found[name] = _history(rated, slice(first, stop), interacted, slice(*logged))
    return [Profile(found.get(name) or History(), name) for name in names]


def history_of(stored: Activity, rows: Ints) -> History:
    """From one user's records."""
    interacted = _columns(stored.interactions, rows) if len(stored.interactions) else {}
    return _history(_columns(stored.ratings, rows), slice(None), interacted, slice(len(interacted.get("item", ()))))


def _columns(records: NDArray[np.void], rows: Ints) -> dict[str, NDArray[Any]]:
    """With the items' ids turned into rows. Items that are newer than `rows` are left out."""
    ids = records["item"]
    found = rows.take(ids, mode="clip")
    if not (is_known := (ids < len(rows)) & (found != UNKNOWN_ITEM)).all():
        records, found = records[is_known], found[is_known]
    return {name: records[name] for name in records.dtype.names or ()} | {"item": found}


def _history(rated: Mapping[str, NDArray[Any]], own: slice, log: Mapping[str, NDArray[Any]], logged: slice) -> History:
    ratings = rated["item"][own], rated["rating"][own], rated["at"][own]
    if logged.stop == (logged.start or 0):
        return History(*ratings)
    user, item, kind, at, amounts = (log[name][logged] for name in ("user", "item", "kind", "at", "amount"))
    return History(*ratings, Interactions(user, item, kind, at, None if np.isnan(amounts).all() else amounts))
