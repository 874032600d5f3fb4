"""Read all that a training learns from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from priorly.model.data import Dataset, Features, FeatureType, Interactions, Ints, Ratings, packed_pairs
from priorly.model.numerics.threads import slices
from priorly.service.store import activity, features, items, state, user_features, users

_USERS_AT_ONCE = 5_000


@dataclass(frozen=True)
class DatasetSnapshot:
    """The stored data at one moment: a dataset, and the users and items that its row numbers stand for."""

    dataset: Dataset
    user_names: list[str]
    item_names: list[str]
    item_ids: Ints
    item_editions: Ints
    erasures: int
    """How many erasures and purges there had been when it was read."""


def _rows_by_id(ids: list[int]) -> Ints:
    rows = np.full(max(ids, default=0) + 1, -1, np.int32)
    rows[ids] = np.arange(len(ids))
    return rows


def _user_features(
    connection: Connection, ids: list[int], declared: Mapping[str, features.FeatureRow]
) -> tuple[dict[int, Features], dict[str, FeatureType]]:
    """By place in `ids`, and their types. A name that is marked for filters only is so for users as for items."""
    marked = {name for name, feature in declared.items() if feature.filter_only}
    kinds, found = {name: kind for name, kind in user_features.kinds(connection).items() if name not in marked}, {}
    for part in slices(len(ids) if kinds else 0, _USERS_AT_ONCE):
        held = user_features.of_users(connection, ids[part])
        for row, id_ in enumerate(ids[part], part.start):
            if learnt := {name: value for name, value in held.get(id_, {}).items() if name in kinds}:
                found[row] = learnt
    return dict(found), kinds


def load(connection: Connection) -> DatasetSnapshot:
    """Read from a snapshot. Rows are sorted by name, so the same data gives the same model however it arrived."""
    stored_features = features.every(connection)
    catalogue = sorted(
        (item.name, item.id, item.edition, item.description(stored_features)) for item in items.scan(connection)
    )
    people = sorted((name, id_) for id_, name in users.names(connection).items())
    user_rows, item_rows = _rows_by_id([user[1] for user in people]), _rows_by_id([item[1] for item in catalogue])

    pieces = list(activity.scan(connection)) or [activity.NO_ACTIVITY]
    rated = np.concatenate([piece.ratings for piece in pieces])
    interacted = np.concatenate([piece.interactions for piece in pieces])
    del pieces

    def pairs(rows: NDArray[np.void]) -> Ints:
        return packed_pairs(user_rows[rows["user"]], item_rows[rows["item"]])

    rated = rated[np.argsort(pairs(rated))]
    # The sort is stable, so the repeats of an interaction stay in the order of time.
    interacted = interacted[np.lexsort((interacted["kind"], pairs(interacted)))]
    dataset = Dataset(
        Ratings(user_rows[rated["user"]], item_rows[rated["item"]], rated["rating"].copy(), rated["at"].copy()),
        state.get_scale(connection),
        [item[3] for item in catalogue],
        {name: feature.kind for name, feature in stored_features.items() if not feature.filter_only}
        | {"title": FeatureType.TEXT},
        Interactions(
            user_rows[interacted["user"]],
            item_rows[interacted["item"]],
            interacted["kind"].copy(),
            interacted["at"].copy(),
            activity.amounts_of(interacted),
        ),
        *_user_features(connection, [user[1] for user in people], stored_features),
    )
    ids, editions = (np.array([item[field] for item in catalogue], np.int64) for field in (1, 2))
    user_names, item_names = [user[0] for user in people], [item[0] for item in catalogue]
    return DatasetSnapshot(dataset, user_names, item_names, ids, editions, state.erasures(connection))
