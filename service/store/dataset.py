"""Read all that a training learns from, as it was at one moment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from priorly.model.data import Dataset, Events, Features, FeatureType, Interactions, Ints, Ratings, packed_pairs
from priorly.model.numerics.on_disk import OnDisk
from priorly.model.numerics.shards import NO_SHARDS, Shards
from priorly.model.numerics.threads import slices
from priorly.model.sampling import deal_users
from priorly.service.store import activity, features, items, state, user_features, users

_USERS_AT_ONCE = 5_000

type ShardReader = Callable[[Connection], Events]
type ShardKeeper = Callable[[Connection, list[ShardReader]], Shards[Events]]
"""Has each shard read, at the moment that the connection sees."""


@dataclass(frozen=True)
class DatasetSnapshot:
    """The stored data at one moment: a dataset, and the users and items that its row numbers stand for."""

    dataset: Dataset
    user_ids: Ints
    """Those of `dataset` come first."""
    item_names: list[str]
    item_ids: Ints
    item_editions: Ints
    erasures: int
    """How many erasures and purges there had been when it was read."""
    ratings: int
    interactions: int
    sampled_users: int
    rest: Shards[Events] = NO_SHARDS
    """Where `dataset` has only a sample of the users, the others."""

    def user_names(self, connection: Connection) -> list[str]:
        """In the snapshot that this was read in."""
        names = users.names(connection)
        return [names[id_] for id_ in self.user_ids.tolist()]


def on_this_disk(like: Shards[Events]) -> ShardKeeper:
    """Reads each shard on the given connection. The shards go to the executor of `like`."""

    def keep(connection: Connection, readers: list[ShardReader]) -> Shards[Events]:
        shards = []
        for read in readers:
            like.heartbeat()
            shards.append(OnDisk(read(connection)))
        return like.like(shards)

    return keep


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


def load(connection: Connection, keep: ShardKeeper | None = None) -> DatasetSnapshot:
    """Read from a snapshot. With `keep`, large data is a sample in memory and shards for the rest.

    Users and items are numbered by name, so the same data gives the same model however it arrived.
    """
    stored_features = features.every(connection)
    catalogue = sorted(
        (item.name, item.id, item.edition, item.description(stored_features)) for item in items.scan(connection)
    )
    item_ids, editions = (np.array([item[field] for item in catalogue], np.int64) for field in (1, 2))
    item_rows = np.full(item_ids.max(initial=0) + 1, -1, np.int32)
    item_rows[item_ids] = np.arange(len(item_ids))

    people = users.sizes_by_name(connection)
    dealt = (
        deal_users(people["ratings"] + people["interactions"].astype(np.int64)) if keep else [np.arange(len(people))]
    )
    firsts = np.cumsum([0, *map(len, dealt[:-1])]).tolist()
    sample, *others = (
        partial(_read_users, people[places], first, item_rows) for places, first in zip(dealt, firsts, strict=True)
    )
    user_ids, (ratings, interactions) = people["id"][np.concatenate(dealt)], sample(connection)
    dataset = Dataset(
        ratings,
        state.get_scale(connection),
        [item[3] for item in catalogue],
        {name: feature.kind for name, feature in stored_features.items() if not feature.filter_only}
        | {"title": FeatureType.TEXT},
        interactions,
        *_user_features(connection, user_ids[: len(dealt[0])].tolist(), stored_features),
    )
    return DatasetSnapshot(
        dataset, user_ids, [item[0] for item in catalogue], item_ids, editions, state.erasures(connection),
        int(people["ratings"].sum()), int(people["interactions"].sum()), len(dealt[0]),
        keep(connection, list(others)) if keep else NO_SHARDS,
    )  # fmt: skip


def _read_users(people: NDArray[np.void], first: int, item_rows: Ints, connection: Connection) -> Events:
    """These users get the numbers from `first` on. Rows go by user and item."""
    by_id = np.argsort(people["id"]).astype(np.int32)
    ids = people["id"][by_id]
    rated, interacted = activity.of_many_users(connection, people[by_id])

    def numbered(rows: NDArray[np.void]) -> tuple[Ints, Ints]:
        return by_id[ids.searchsorted(rows["user"])] + np.int32(first), item_rows[rows["item"]]

    who, what = numbered(rated)
    order = np.argsort(packed_pairs(who, what))
    ratings = Ratings(who[order], what[order], rated["rating"][order], rated["at"][order])
    who, what = numbered(interacted)
    # The sort is stable, so the repeats of an interaction stay in the order of time.
    order = np.lexsort((interacted["kind"], packed_pairs(who, what)))
    log = interacted[order]
    columns = log["kind"].copy(), log["at"].copy(), activity.amounts_of(log)
    return Events(ratings, Interactions(who[order], what[order], *columns))
