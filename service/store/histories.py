"""Read what users have done, delete single ratings or interactions, and merge users."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, bindparam, delete, literal, select, tuple_

from priorly.model.data import InteractionKind
from priorly.service.errors import Invalid, NotFound
from priorly.service.store import bare_items, deletions, events, users
from priorly.service.store import tables as t
from priorly.service.store.database import Database
from priorly.service.store.deletions import DeletionKind
from priorly.service.store.dialect import Query, dialect_of
from priorly.service.store.events import Batch
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.state import UserRevision
from priorly.service.store.tables import interactions, ratings

_ROWS_AT_ONCE = 200_000


class EventRow(NamedTuple):
    """A rating, or an interaction with its kind as the value."""

    item_id: int
    item: str
    title: str | None
    value: float
    at: float | None


class Activity(NamedTuple):
    """Rows in key order. `ratings` has the fields user, item, rating and at; `interactions` has kind for rating."""

    ratings: NDArray[np.void]
    interactions: NDArray[np.void]


_OF_USERS = {
    table: (
        select(table).where(in_list(table.c.user)).order_by(*table.primary_key),
        np.dtype([("user", "i4"), ("item", "i4"), (name, code), ("at", "f8")]),
    )
    for table, name, code in ((ratings, "rating", "f8"), (interactions, "kind", "i4"))
}
_BETWEEN = {
    table: select(table).where(table.c.user.between(bindparam("first"), bindparam("last"))) for table in _OF_USERS
}
NO_ACTIVITY = Activity(*(np.empty(0, dtype) for _, dtype in _OF_USERS.values()))


def activity(database: Database, revisions: Sequence[UserRevision]) -> Activity:
    """All that some users have done. A table is not queried for users whose counts show no rows in it."""
    parts = []
    for table, (query, dtype) in _OF_USERS.items():
        ids = [found.id for found in revisions if getattr(found, table.name)]
        parts.append(np.array(database.fetch_direct(query, list_parameters(ids)) if ids else [], dtype))
    return Activity(*parts)


def scan(connection: Connection) -> Iterator[Activity]:
    """All that everyone has done, in bounded memory, with each user's rows in one piece."""
    sizes = connection.execute(
        select(t.users.c.id, t.users.c.ratings + t.users.c.interactions).order_by(t.users.c.id)
    ).all()
    if not sizes:
        return
    ids, counts = np.array([tuple(row) for row in sizes]).T
    piece = np.cumsum(counts) // _ROWS_AT_ONCE
    for chunk in np.split(ids, np.flatnonzero(np.diff(piece)) + 1):
        parts = []
        for table, query in _BETWEEN.items():
            rows = dialect_of(connection).dump(connection, query, {"first": int(chunk[0]), "last": int(chunk[-1])})
            parts.append(rows[np.lexsort([rows[column.name] for column in reversed(list(table.primary_key))])])
        yield Activity(*parts)


def _entries(table: Table) -> Query:
    value = ratings.c.rating if table is ratings else interactions.c.kind
    joined = table.join(t.users, t.users.c.id == table.c.user).join(t.items, t.items.c.id == table.c.item)
    query = select(table.c.item, t.items.c.name, t.items.c.title, value, table.c.at).select_from(joined)
    return query.where(t.users.c.name == bindparam("user")).order_by(*table.primary_key)


_RATINGS, _INTERACTIONS = _entries(ratings), _entries(interactions)
_RATING = _RATINGS.where(t.items.c.name == bindparam("item"))


def ratings_page(connection: Connection, user: str, *, after: int, limit: int) -> list[EventRow]:
    query = _RATINGS.where(ratings.c.item > after)
    return [EventRow(*row) for row in connection.execute(query.limit(limit), {"user": user})]


def interactions_page(connection: Connection, user: str, *, after: tuple[int, int], limit: int) -> list[EventRow]:
    query = _INTERACTIONS.where(tuple_(interactions.c.item, interactions.c.kind) > after)
    return [EventRow(*row) for row in connection.execute(query.limit(limit), {"user": user})]


def find_rating(connection: Connection, user: str, item: str) -> EventRow | None:
    row = connection.execute(_RATING, {"user": user, "item": item}).first()
    return None if row is None else EventRow(*row)


def get_rating(connection: Connection, user: str, item: str) -> EventRow:
    if (entry := find_rating(connection, user, item)) is None:
        raise NotFound(f"User {user!r} has not rated item {item!r}.")
    return entry


def _delete(connection: Connection, table: Table, user: str, item: str, kinds: list[int]) -> None:
    """The deletion is recorded even if there is no such row, since it may have arrived before the write."""
    kind = interactions.c.kind if table is interactions else literal(int(DeletionKind.RATING))
    times: dict[int, float | None] = dict.fromkeys(kinds)
    with users.locked(connection, [user]) as stored:
        if found := stored.get(user):
            item_id = select(t.items.c.id).where(t.items.c.name == item).scalar_subquery()
            statement = delete(table).where(table.c.user == found.id, table.c.item == item_id, kind.in_(kinds))
            if rows := connection.execute(statement.returning(table.c.item, kind, table.c.at)).all():
                times |= {row[1]: row[2] for row in rows}
                users.changed(connection, [found.id])
                bare_items.forget_picks(connection, user=found.id, item=rows[0][0])
        deletions.record_pair(connection, user, item, times)


def delete_rating(connection: Connection, user: str, item: str) -> None:
    _delete(connection, ratings, user, item, [int(DeletionKind.RATING)])


def delete_interactions(connection: Connection, user: str, item: str, kinds: Sequence[InteractionKind]) -> None:
    _delete(connection, interactions, user, item, [int(kind) for kind in kinds])


def merge(connection: Connection, source: str, target: str) -> events.EventWriteResult:
    """Move all that `source` did to `target`, as the later write, and remove `source`. Counts the ratings.

    Writes for `source` that are timed before now, and still to come, will go to `target` too.
    """
    if source == target:
        raise Invalid("A user cannot be merged into themselves.")
    with users.locked(connection, [source, target]) as stored:
        rated, interacted = (
            Batch.of([(target, row[1], row[3], row[4]) for row in connection.execute(query, {"user": source})])
            for query in (_RATINGS, _INTERACTIONS)
        )
        outcome = events.write_ratings(connection, rated, origin=events.Origin.MERGE)
        also = events.write_interactions(connection, interacted, origin=events.Origin.MERGE)
        is_stored = target in stored or bool(outcome.users or also.users)
        latest = users.latest_time(connection, stored.get(source))
        deletions.record_merge(connection, source, target, latest, is_stored=is_stored)
        if source in stored:
            users.remove(connection, stored[source])
    return outcome
