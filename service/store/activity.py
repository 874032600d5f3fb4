"""Read ratings and interactions as arrays: what an answer needs of some users', or all of everyone's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Double, bindparam, case, func, literal, null, or_, select, union_all

from priorly.model.data import Floats, packed_pairs
from priorly.model.data.events import RECENT_INTERACTIONS, interaction_order
from priorly.service.store.database import Database
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_column, list_parameters
from priorly.service.store.packing import fetch_records
from priorly.service.store.records import packed, unpacked
from priorly.service.store.state import REVISIONS, SharedRevisions, UserRevision, revisions_in
from priorly.service.store.tables import NO_TIME, OFF_LISTS, interactions, ratings, users
from priorly.service.store.tables import interaction_log as log

_ROWS_AT_ONCE = 200_000

LOG_TIME = func.nullif(log.c.at, NO_TIME, type_=Double).label("at")
"""The time of a row of the log, or null."""
LATEST_FIRST = (log.c.at.desc(), log.c.item.desc(), log.c.kind.desc())
"""An order of one user's rows of the log that its key serves."""

_RATING = np.dtype([("user", "i4"), ("item", "i4"), ("rating", "f8"), ("at", "f8")])
_INTERACTION = np.dtype([("user", "i4"), ("item", "i4"), ("kind", "i4"), ("at", "f8"), ("amount", "f8")])


class Activity(NamedTuple):
    """Record arrays, by user. A user's ratings go by item, and their interactions by time, those with none first."""

    ratings: NDArray[np.void]
    """With the fields user, item, rating and at."""
    interactions: NDArray[np.void]
    """With the fields user, item, kind, at and amount."""


NO_ACTIVITY = Activity(np.empty(0, _RATING), np.empty(0, _INTERACTION))

_LOG = select(log.c.user, log.c.item, log.c.kind, LOG_TIME, log.c.amount)
_RATINGS_OF_USERS = select(ratings).where(in_list(ratings.c.user))
_RATINGS_OF_USER = select(ratings).where(ratings.c.user == bindparam("user"))
_LOG_OF_USERS = _LOG.where(in_list(log.c.user))

_RECENT = _LOG.where(log.c.user == bindparam("user")).order_by(*LATEST_FIRST).limit(bindparam("most")).subquery()
_SUMMARIES_OFF_LISTS = select(*interactions.primary_key, interactions.c.at, null(), literal(False)).where(
    interactions.c.user == bindparam("user"),
    or_(*(interactions.c.kind == kind for kind in OFF_LISTS)),
)
# One statement, so that both parts are of the same moment. The last column says whether a row is of the first.
_LONG_HISTORY = select(union_all(select(_RECENT, literal(True)), _SUMMARIES_OFF_LISTS).subquery())

_OWN_ROWS = (
    select(ratings).where(ratings.c.user == users.c.id).correlate(users),
    _LOG.where(log.c.user == users.c.id).correlate(users),
)
_IS_SENT = users.c.name.in_(select(list_column(users.c.name.type, "sent"))) & (
    users.c.ratings + users.c.interactions <= RECENT_INTERACTIONS
)
_WITH_ROWS = REVISIONS.add_columns(_IS_SENT, *(case((_IS_SENT, packed(rows).scalar_subquery())) for rows in _OWN_ROWS))

_RATINGS_BETWEEN = select(ratings).where(ratings.c.user.between(bindparam("first"), bindparam("last")))
_LOG_BETWEEN = _LOG.where(log.c.user.between(bindparam("first"), bindparam("last")))


def amounts_of(interacted: NDArray[np.void]) -> Floats | None:
    """As `Interactions.amounts` has them."""
    return None if np.isnan(interacted["amount"]).all() else interacted["amount"].copy()


def of_users(database: Database, revisions: Sequence[UserRevision]) -> Activity:
    """Some users' ratings, and of their interactions what an answer needs.

    That is the latest `RECENT_INTERACTIONS`, and before them one row for each other consumed or dismissed item.
    A table is not queried for users whose counts show no rows in it.
    """
    rated, interacted = NO_ACTIVITY
    if ids := [user.id for user in revisions if user.ratings]:
        query, parameters = (
            (_RATINGS_OF_USERS, list_parameters(ids)) if ids[1:] else (_RATINGS_OF_USER, {"user": ids[0]})
        )
        rated = _by_item(fetch_records(database, query, parameters))
    if ids := [user.id for user in revisions if 0 < user.interactions <= RECENT_INTERACTIONS]:
        interacted = _by_time(fetch_records(database, _LOG_OF_USERS, list_parameters(ids)))
    if long := {user.id for user in revisions if user.interactions > RECENT_INTERACTIONS}:
        interacted = np.concatenate([interacted, *(_long_history(database, id_) for id_ in long)])
        interacted = interacted[np.argsort(interacted["user"], kind="stable")]
    return Activity(rated, interacted)


def with_revisions(
    database: Database, names: Sequence[str], sent: Sequence[str]
) -> tuple[SharedRevisions, dict[str, UserRevision], dict[str, Activity]]:
    """`state.read_revisions`, and in the same query all the rows of the users in `sent`, unless they have very many.

    It is for PostgreSQL, where it saves a round trip.
    """
    rows = database.fetch_direct(_WITH_ROWS, list_parameters(names) | list_parameters(sent, "sent"))
    found = {}
    for row in rows:
        if row[-3]:
            rated, interacted = map(unpacked, _OWN_ROWS, row[-2:], strict=True)
            found[row[5]] = Activity(_by_item(rated), _by_time(interacted) if len(interacted) else interacted)
    return *revisions_in(rows), found


def _by_item(rated: NDArray[np.void]) -> NDArray[np.void]:
    keys = packed_pairs(rated["user"], rated["item"])
    return rated if (keys[1:] > keys[:-1]).all() else rated.take(keys.argsort())


def _long_history(database: Database, user: int) -> NDArray[np.void]:
    rows = database.fetch_direct(_LONG_HISTORY, {"user": user, "most": RECENT_INTERACTIONS})
    recent = [row[:-1] for row in rows if row[-1]]
    covered = {(item, kind) for _, item, kind, _, _ in recent}
    older = [row[:-1] for row in rows if not row[-1] and row[1:3] not in covered]
    return _by_time(np.array(older + recent, _INTERACTION))


def _by_time(rows: NDArray[np.void]) -> NDArray[np.void]:
    return rows[interaction_order(rows["user"], rows["at"], rows["item"], rows["kind"])]


def has_amounts(connection: Connection) -> bool:
    return bool(connection.scalar(select(select(log).where(log.c.amount.is_not(None)).exists())))


def of_many_users(connection: Connection, people: NDArray[np.void]) -> Activity:
    """All that they have done, with the ratings in any order. `people` are rows of `users.sizes_by_name`, by id."""
    found = []
    for size, query, empty in zip(Activity._fields, (_RATINGS_OF_USERS, _LOG_OF_USERS), NO_ACTIVITY, strict=True):
        active = people[people[size] > 0]
        pieces = np.split(active["id"], np.flatnonzero(np.diff(active[size].cumsum() // _ROWS_AT_ONCE)) + 1)
        rows = (dialect_of(connection).dump(connection, query, list_parameters(ids)) for ids in pieces if len(ids))
        found.append(np.concatenate([empty, *rows]))
    return Activity(found[0], _by_time(found[1]))


def scan(connection: Connection) -> Iterator[Activity]:
    """All that everyone has done, a piece at a time, with each user's rows in one piece."""
    sizes = connection.execute(select(users.c.id, users.c.ratings + users.c.interactions).order_by(users.c.id)).all()
    if not sizes:
        return
    ids, counts = np.array([tuple(row) for row in sizes]).T
    piece = np.cumsum(counts) // _ROWS_AT_ONCE
    for chunk in np.split(ids, np.flatnonzero(np.diff(piece)) + 1):
        bounds = {"first": int(chunk[0]), "last": int(chunk[-1])}
        rated = dialect_of(connection).dump(connection, _RATINGS_BETWEEN, bounds)
        interacted = dialect_of(connection).dump(connection, _LOG_BETWEEN, bounds)
        yield Activity(_by_item(rated), _by_time(interacted))
