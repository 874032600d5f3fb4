"""List what a user has done, delete single ratings or interactions, and merge users."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, literal, select, tuple_

from priorly.model.data import InteractionKind
from priorly.service.errors import Invalid, NotFound
from priorly.service.store import bare_items, deletions, events, impressions, user_features, users
from priorly.service.store import tables as t
from priorly.service.store.activity import LATEST_FIRST, LOG_TIME
from priorly.service.store.deletions import DeletionKind
from priorly.service.store.events import Batch
from priorly.service.store.records import Query
from priorly.service.store.tables import interaction_log as log
from priorly.service.store.tables import interactions, ratings


class EventRow(NamedTuple):
    """A rating."""

    item_id: int
    item: str
    title: str | None
    value: float
    at: float | None


class InteractionRow(NamedTuple):
    """One interaction, or the summary of a user's interactions of one kind with an item."""

    item_id: int
    item: str
    title: str | None
    kind: int
    at: float | None
    repeats: int = 1
    amount: float | None = None
    list_id: str | None = None


def _of_user(table: Table, *columns: ColumnElement[Any]) -> Query:
    """The named user's rows, each with its item's id, name and title first."""
    user_id = select(t.users.c.id).where(t.users.c.name == bindparam("user")).scalar_subquery()
    query = select(table.c.item, t.items.c.name, t.items.c.title, *columns).where(table.c.user == user_id)
    return query.join_from(table, t.items, t.items.c.id == table.c.item)


_RATINGS = _of_user(ratings, ratings.c.rating, ratings.c.at).order_by(ratings.c.item)
_RATING = _RATINGS.where(t.items.c.name == bindparam("item"))
_SUMMARIES = _of_user(interactions, interactions.c.kind, interactions.c.at, interactions.c.count).order_by(
    interactions.c.item, interactions.c.kind
)
_LOG = _of_user(log, log.c.kind, LOG_TIME, literal(1), log.c.amount, log.c.list_id).order_by(*LATEST_FIRST)


def ratings_page(connection: Connection, user: str, *, after: int, limit: int) -> list[EventRow]:
    query = _RATINGS.where(ratings.c.item > after)
    return [EventRow(*row) for row in connection.execute(query.limit(limit), {"user": user})]


def interactions_page(connection: Connection, user: str, *, after: tuple[int, int], limit: int) -> list[InteractionRow]:
    """Summaries, in the order of item and kind."""
    query = _SUMMARIES.where(tuple_(interactions.c.item, interactions.c.kind) > after)
    return [InteractionRow(*row) for row in connection.execute(query.limit(limit), {"user": user})]


def log_page(
    connection: Connection, user: str, *, after: tuple[float | None, int, int] | None, limit: int
) -> list[InteractionRow]:
    """Single interactions, latest first. `after` has the time, the item's id and the kind of the last one so far."""
    query = _LOG
    if after is not None:
        at, item, kind = after
        query = query.where(tuple_(log.c.at, log.c.item, log.c.kind) < (t.NO_TIME if at is None else at, item, kind))
    return [InteractionRow(*row) for row in connection.execute(query.limit(limit), {"user": user})]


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
                if table is ratings:
                    users.changed(connection, [found.id], ratings=-1)
                else:
                    logged = delete(log).where(log.c.user == found.id, log.c.item == item_id, log.c.kind.in_(kinds))
                    users.changed(connection, [found.id], interactions=-connection.execute(logged).rowcount)
                bare_items.forget_picks(connection, users=[found.id], item=rows[0][0])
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
        rows = connection.execute(_RATINGS, {"user": source})
        rated = Batch.of([(target, item, rating, at) for _, item, _, rating, at in rows])
        rows = connection.execute(_LOG, {"user": source})
        interacted = Batch.of_interactions(
            [(target, item, kind, at, amount, list_id) for _, item, _, kind, at, _, amount, list_id in rows]
        )
        outcome = events.write_ratings(connection, rated, origin=events.Origin.MERGE)
        also = events.write_interactions(connection, interacted, origin=events.Origin.MERGE)
        if features := user_features.get(connection, source):
            user_features.write(connection, {target: features | user_features.get(connection, target)})
        is_stored = target in stored or bool(outcome.users or also.users or features)
        latest = users.latest_time(connection, stored.get(source))
        deletions.record_merge(connection, source, target, latest, is_stored=is_stored)
        if source in stored:
            users.remove(connection, stored[source])
        impressions.move(connection, source, target)
    return outcome
