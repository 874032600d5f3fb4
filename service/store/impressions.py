"""The lists that scenarios showed. A user appears only as the keyed hash of their id.

A writer of impressions shares the lock of the state's row, which an erasure or a merge takes alone. So either the
writer sees the record of the deletion, or the deletion sees the impressions.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, func, select, tuple_, update

from priorly.model.data import Ints
from priorly.service.store import deletions, state
from priorly.service.store import tables as t
from priorly.service.store.database import scrub_after_commit
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import Now, in_list, list_parameters
from priorly.service.store.tables import impressions

_ITEM_ID = np.dtype("<i4")


class Impression(NamedTuple):
    user: str
    list_id: str
    at: float
    scenario: str
    revision: int
    """Of the scenario."""
    variant: int
    item_ids: bytes
    """As `pack` makes them."""

    @property
    def items(self) -> Ints:
        return np.frombuffer(self.item_ids, _ITEM_ID)


def pack(item_ids: Ints) -> bytes:
    return item_ids.astype(_ITEM_ID).tobytes()


def add(connection: Connection, shown: Sequence[Impression], offset: float = 0.0) -> None:
    """Adding one again changes nothing. One that was shown before its user's erasure or merge follows the user.

    `offset` is added to their times.
    """
    connection.execute(select(t.state.c.id).with_for_update(read=True))
    if endings := deletions.endings(connection, list({one.user for one in shown})):
        shown = [followed for one in shown if (followed := _follow(one, endings.get(one.user, ()), offset))]
    if shown:
        columns = dict(zip(Impression._fields, zip(*shown, strict=True), strict=True))
        hashes, times = deletions.id_hasher(connection).users(columns["user"]), [at + offset for at in columns["at"]]
        dialect_of(connection).add_missing(connection, impressions, {**columns, "user": hashes, "at": times})


def _follow(shown: Impression, endings: Sequence[deletions.DeletionRecord], offset: float) -> Impression | None:
    """As that of whomever its user was merged into since. None if they were erased."""
    for ending in endings:
        if ending.at >= shown.at + offset:
            return shown._replace(user=ending.target_name) if ending.target_name else None
    return shown


def forget(connection: Connection, user: str) -> None:
    state.lock(connection)
    [hashed] = deletions.id_hasher(connection).users([user])
    if connection.execute(delete(impressions).where(impressions.c.user == hashed)).rowcount:
        scrub_after_commit(connection)


def move(connection: Connection, source: str, target: str) -> None:
    state.lock(connection)
    before, after = deletions.id_hasher(connection).users([source, target])
    connection.execute(update(impressions).where(impressions.c.user == before).values(user=after))


def expire(connection: Connection, before: float, most: int) -> int:
    """Remove up to `most` of those from before this time. Returns how many."""
    oldest = select(*impressions.primary_key).where(impressions.c.at < before).order_by(impressions.c.at).limit(most)
    return connection.execute(delete(impressions).where(tuple_(*impressions.primary_key).in_(oldest))).rowcount


def shown_lately(connection: Connection, user: str, scenario: str, seconds: float) -> Ints:
    """The ids of the items."""
    [hashed] = deletions.id_hasher(connection).users([user])
    query = select(impressions.c.item_ids).where(
        impressions.c.user == hashed, impressions.c.scenario == scenario, impressions.c.at > Now() - seconds
    )
    return np.unique(np.frombuffer(b"".join(connection.scalars(query)), _ITEM_ID))


def of_users(connection: Connection, names: Sequence[str], since: float) -> dict[str, list[Impression]]:
    """Of every scenario, earliest first."""
    by_hash = dict(zip(deletions.id_hasher(connection).users(names), names, strict=True))
    query = select(impressions).where(in_list(impressions.c.user), impressions.c.at >= since)
    found = defaultdict(list)
    ordered = query.order_by(impressions.c.at, impressions.c.list_id)
    for hashed, *fields in connection.execute(ordered, list_parameters(list(by_hash))):
        found[by_hash[hashed]].append(Impression(by_hash[hashed], *fields))
    return found


def count_by_variant(connection: Connection, revision: int, since: float) -> dict[int, tuple[int, int]]:
    """The numbers of users and of lists. After a merge a user may have seen two variants, and counts for the first."""
    turn = func.row_number().over(partition_by=impressions.c.user, order_by=(impressions.c.at, impressions.c.list_id))
    shown = (
        select(impressions.c.variant, turn.label("turn"))
        .where(impressions.c.revision == revision, impressions.c.at >= since)
        .subquery()
    )
    query = select(shown.c.variant, func.count().filter(shown.c.turn == 1), func.count()).group_by(shown.c.variant)
    return {variant: (users, lists) for variant, users, lists in connection.execute(query)}
