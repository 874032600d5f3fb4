"""Users: a row each, with the revision of their ratings and interactions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Integer, cast, delete, func, select, update

from priorly.model.data import Bools, Ints
from priorly.service.store import bare_items, deletions, impressions
from priorly.service.store.database import scrub_after_commit
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_columns, list_parameters
from priorly.service.store.state import USER_REVISION, UserRevision, count_erasure
from priorly.service.store.tables import (
    cursor_users,
    cursors,
    interaction_log,
    interactions,
    ratings,
    state,
    user_features,
    users,
)

_STORED = select(users.c.name).where(in_list(users.c.name))
# Every writer locks users in the same order, so that none can deadlock.
_LOCK = _STORED.add_columns(*USER_REVISION).order_by(users.c.id).with_for_update(key_share=True)
_LOCK_IDS = select(users.c.id).where(in_list(users.c.id)).order_by(users.c.id).with_for_update(key_share=True)
_ADDED = select(
    *(column.label(name) for column, name in zip(list_columns(3), ("user", "ratings", "interactions"), strict=True))
).subquery()
_CHANGED = (
    update(users)
    .where(users.c.id == _ADDED.c.user)
    .values(
        revision=users.c.revision + 1,
        ratings=users.c.ratings + _ADDED.c.ratings,
        interactions=users.c.interactions + _ADDED.c.interactions,
    )
)


def lock_existing(connection: Connection, names: Sequence[str]) -> dict[str, UserRevision]:
    return {row[0]: UserRevision(*row[1:]) for row in connection.execute(_LOCK, list_parameters(names)).all()}


def lock_ids(connection: Connection, ids: Sequence[int] | Ints) -> None:
    connection.execute(_LOCK_IDS, list_parameters(ids)).all()


def lock(connection: Connection, names: Sequence[str]) -> tuple[Ints, Bools]:
    """Lock the users, creating those that are missing. Returns their ids, and which were ever written to."""
    created: dict[str, int] = {}
    while True:
        present = created.keys() | connection.scalars(_STORED, list_parameters(names)).all()
        if missing := [name for name in names if name not in present]:
            created |= dialect_of(connection).add_named(connection, users, {"name": missing})
        # No other writer can have a row that this transaction made.
        others = [name for name in names if name not in created]
        found = lock_existing(connection, others) if others else {}
        # Only an erasure between the two steps leaves one missing.
        if len(found) == len(others):
            ids = np.array([created.get(name) or found[name].id for name in names], np.int32)
            return ids, np.array([name in found and found[name].revision > 0 for name in names], bool)


def remove_unwritten(connection: Connection, names: Sequence[str]) -> None:
    """Remove those of the users that `lock` created in this transaction, if nothing was written for them."""
    connection.execute(delete(users).where(in_list(users.c.name), users.c.revision == 0), list_parameters(names))


@contextmanager
def locked(connection: Connection, names: Sequence[str]) -> Iterator[dict[str, UserRevision]]:
    """Lock these users until the transaction ends, even those that are not stored. Yields those that are."""
    if dialect_of(connection).one_writer:
        yield lock_existing(connection, names)
        return
    # A row that never commits still makes a writer wait that would create the same user.
    lock(connection, names)
    yield {name: user for name, user in lock_existing(connection, names).items() if user.revision}
    remove_unwritten(connection, names)


def changed(
    connection: Connection, ids: Sequence[int] | Ints, *, ratings: int | Ints = 0, interactions: int | Ints = 0
) -> None:
    """Raise the revisions of users, once each, and add to their counts of rows, which are never counted afresh.

    `ratings` and `interactions` have a number for each entry of `ids`, or one for all. An id may come several times.
    """
    if not len(ids):
        return
    distinct, owners = np.unique(ids, return_inverse=True)
    sums = [np.bincount(owners, np.broadcast_to(added, len(ids))).astype(int) for added in (ratings, interactions)]
    connection.execute(_CHANGED, list_parameters(np.column_stack([distinct, *sums])))


def latest_time(connection: Connection, user: UserRevision | None) -> float | None:
    """The latest time among a user's ratings and interactions."""
    if user is None:
        return None
    queries = (select(func.max(table.c.at)).where(table.c.user == user.id) for table in (ratings, interactions))
    return max((at for at in map(connection.scalar, queries) if at is not None), default=None)


def erase(connection: Connection, name: str) -> None:
    """Remove all that is stored about a user, and keep their earlier writes out."""
    with locked(connection, [name]) as stored:
        deletions.record_erasure(connection, name, latest_time(connection, stored.get(name)))
        if stored:
            remove(connection, stored[name])
            count_erasure(connection)
        impressions.forget(connection, name)


def remove(connection: Connection, user: UserRevision) -> None:
    """Remove the rows of a user who is locked."""
    for table in (ratings, interactions, interaction_log, user_features):
        connection.execute(delete(table).where(table.c.user == user.id))
    connection.execute(
        delete(cursors).where(cursors.c.id.in_(select(cursor_users.c.cursor).where(cursor_users.c.user == user.id)))
    )
    connection.execute(delete(users).where(users.c.id == user.id))
    scrub_after_commit(connection)
    connection.execute(update(state).values(erased_revision=state.c.erased_revision + user.revision + 1))
    # A writer that confirms an item locks the state's row before the picks. The same order here avoids a deadlock.
    bare_items.forget_picks(connection, users=[user.id])


def page(connection: Connection, *, after: int, limit: int) -> list[tuple[int, str, int]]:
    """(id, name, number of ratings), in the order of their first writes."""
    query = select(users.c.id, users.c.name, users.c.ratings).where(users.c.id > after).order_by(users.c.id)
    return [tuple(row) for row in connection.execute(query.limit(limit))]


def ids_of(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    """Of those that are stored."""
    return dict(connection.execute(_STORED.add_columns(users.c.id), list_parameters(names)).all())


def existing(connection: Connection, ids: Sequence[int]) -> set[int]:
    return set(connection.scalars(select(users.c.id).where(in_list(users.c.id)), list_parameters(ids)))


def sizes_by_name(connection: Connection) -> NDArray[np.void]:
    """Every user's id, ratings and interactions, in the order of the code points of their names."""
    dialect = dialect_of(connection)
    place = func.row_number().over(order_by=users.c.name.collate(dialect.binary_collation))
    query = select(users.c.id, users.c.ratings, users.c.interactions, cast(place, Integer).label("place"))
    found = dialect.dump(connection, query, {})
    return found[np.argsort(found["place"])]


def names(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(select(users.c.id, users.c.name)).all())
