"""Read all that a training learns from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from priorly.model.data import Dataset, FeatureType, Interactions, Ints, Ratings
from priorly.service.store import features, histories, items, state, users


@dataclass(frozen=True)
class Corpus:
    """A dataset, and who and what its rows are."""

    dataset: Dataset
    user_names: list[str]
    item_names: list[str]
    item_ids: Ints
    item_editions: Ints
    erasures: int
    """The count of erasures and purges that came before it."""


def _rows_by_id(ids: list[int]) -> Ints:
    rows = np.full(max(ids, default=0) + 1, -1, np.int32)
    rows[ids] = np.arange(len(ids))
    return rows


def load(connection: Connection) -> Corpus:
    """Read from a snapshot. Rows follow the names, so the same data gives the same model however it arrived."""
    known = features.known(connection)
    catalogue = sorted((item.name, item.id, item.edition, item.description(known)) for item in items.scan(connection))
    people = sorted((name, id_) for id_, name in users.names(connection).items())
    user_rows, item_rows = _rows_by_id([user[1] for user in people]), _rows_by_id([item[1] for item in catalogue])

    pieces = list(histories.scan(connection)) or [histories.NO_ACTIVITY]
    rated = np.concatenate([piece.ratings for piece in pieces])
    touched = np.concatenate([piece.interactions for piece in pieces])
    del pieces

    def pairs(rows: NDArray[np.void]) -> Ints:
        return np.asarray(user_rows[rows["user"]].astype(np.int64) << 32 | item_rows[rows["item"]])

    rated, touched = rated[np.argsort(pairs(rated))], touched[np.lexsort((touched["kind"], pairs(touched)))]
    dataset = Dataset(
        Ratings(user_rows[rated["user"]], item_rows[rated["item"]], rated["rating"].copy(), rated["at"].copy()),
        state.get_scale(connection),
        [item[3] for item in catalogue],
        {name: feature.kind for name, feature in known.items() if not feature.filter_only}
        | {"title": FeatureType.TEXT},
        Interactions(
            user_rows[touched["user"]], item_rows[touched["item"]], touched["kind"].copy(), touched["at"].copy()
        ),
    )
    ids, editions = (np.array([item[field] for item in catalogue], np.int64) for field in (1, 2))
    user_names, item_names = [user[0] for user in people], [item[0] for item in catalogue]
    return Corpus(dataset, user_names, item_names, ids, editions, state.erasures(connection))
