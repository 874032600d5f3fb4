"""Users' histories in the rows of a view."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from priorly.model.data import UNKNOWN_ITEM, History, Interactions, Ints
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.recommender import Profile
from priorly.service.store import activity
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
