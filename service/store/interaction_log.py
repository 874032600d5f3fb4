"""Add to the log of interactions or expire old ones, and keep its summary, the table `interactions`, in step.

No statement reads all of a user's rows, so none costs more for a user with a long history.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Double, Integer, bindparam, cast, delete, select, tuple_

from priorly.model.data import Bools, Floats, Ints
from priorly.service.store import bare_items, event_keys, state, users
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import list_columns, list_parameters
from priorly.service.store.records import Query
from priorly.service.store.tables import NO_TIME, OFF_LISTS, interaction_log, interactions

RETRY_WINDOW = 300
"""Seconds. An interaction that comes with no time so soon after its twin is taken for a retry."""

_SUMMARIES = select(interactions).where(event_keys.is_listed(interactions))
_DELETE_SUMMARIES = delete(interactions).where(event_keys.is_listed(interactions))

# Times travel as whole microseconds, since SQLite may read a decimal fraction in JSON a little off.
_user, _microseconds, _item, _kind = list_columns(4)
_IS_LISTED = tuple_(*interaction_log.primary_key).in_(
    select(
        cast(_user, Integer),
        cast(cast(_microseconds, Double) / 1e6, Double),
        cast(_item, Integer),
        cast(_kind, Integer),
    )
)
_ROWS, _DELETE_ROWS = select(interaction_log).where(_IS_LISTED), delete(interaction_log).where(_IS_LISTED)
_OLDEST = (
    select(interaction_log)
    .where(interaction_log.c.at > NO_TIME, interaction_log.c.at < bindparam("before"))
    .order_by(interaction_log.c.at)
    .limit(bindparam("most"))
)
_ROW = np.dtype([("user", "i4"), ("at", "f8"), ("item", "i4"), ("kind", "i4"), ("amount", "f8"), ("list_id", "O")])


class LogRows(NamedTuple):
    """Rows of the log. `keys` are those of `event_keys`. What a row lacks is `NO_TIME`, NaN and None."""

    keys: Ints
    times: Floats
    amounts: Floats
    list_ids: NDArray[np.object_]

    @property
    def users(self) -> Ints:
        return event_keys.unpack(self.keys)["user"]

    def take(self, rows: Ints | Bools) -> LogRows:
        return LogRows(self.keys[rows], self.times[rows], self.amounts[rows], self.list_ids[rows])


class Appended(NamedTuple):
    created: Ints
    updated: Ints
    """The key of each interaction that is new, and of each that got another amount or list."""
    unchanged: int


def append(connection: Connection, rows: LogRows, had_rows: Bools, current: Bools) -> Appended:
    """Store rows of locked users, given in the order of writing.

    All of a batch's rows of one key must come in the same call. `had_rows` is false for the rows of users who have
    nothing stored. `current` rows were given the present.
    """
    summaries = _Summaries(connection, np.unique(rows.keys[had_rows]))
    latest = summaries.of(rows.keys)[0]
    is_retry = current & (np.abs(rows.times - latest) <= RETRY_WINDOW)
    rows = _combine(rows._replace(times=np.where(is_retry, latest, rows.times)))

    # Only a row that is not later than its summary can be stored already.
    asked = np.flatnonzero(rows.times <= summaries.of(rows.keys)[0])
    is_new, is_updated = np.ones(len(rows.keys), bool), np.zeros(len(rows.keys), bool)
    if len(asked):
        places, stored = _find(connection, rows.take(asked))
        found = asked[places]
        # A row that comes again without its amount or its list keeps them.
        amounts = np.where(np.isnan(rows.amounts[found]), stored.amounts, rows.amounts[found])
        list_ids = np.where(rows.list_ids[found].astype(bool), rows.list_ids[found], stored.list_ids)
        rows.amounts[found], rows.list_ids[found], is_new[found] = amounts, list_ids, False
        is_updated[found] = ((amounts != stored.amounts) & ~np.isnan(amounts)) | (list_ids != stored.list_ids)
    if is_updated.any():
        connection.execute(_DELETE_ROWS, _listed(rows.take(is_updated)))
    _insert(connection, rows.take(is_new | is_updated))
    summaries.add(connection, rows.take(is_new))
    return Appended(rows.keys[is_new], rows.keys[is_updated], int((~is_new & ~is_updated).sum()))


def expire(connection: Connection, before: float, most: int) -> int:
    """Remove the oldest interactions that are timed before `before`, up to `most` of them. Returns how many.

    Where the last purchase or dismissal of an item goes, one with no time takes its place, and never expires. So the
    item stays off that user's lists.
    """
    bounds = {"before": before, "most": most}
    locked = np.unique(_read(connection, _OLDEST, bounds).users)
    users.lock_ids(connection, locked)
    # Another writer may have come between the first reading and the locks.
    rows = _read(connection, _OLDEST, bounds)
    rows = rows.take(np.isin(rows.users, locked))
    if not len(rows.keys):
        return 0
    connection.execute(_DELETE_ROWS, _listed(rows))

    keys, removed = np.unique(rows.keys, return_counts=True)
    owners, _, kinds = event_keys.unpack(keys).values()
    summaries = _Summaries(connection, keys)
    latest, counts = summaries.of(keys)
    # The oldest go first, so a key that loses its latest row has none left with a time.
    latest[np.isin(keys, rows.keys[rows.times == summaries.of(rows.keys)[0]])] = NO_TIME
    stays = (counts == removed) & np.isin(kinds, OFF_LISTS)
    kept = keys[stays]
    _insert(connection, LogRows(kept, latest[stays], np.full(len(kept), np.nan), np.full(len(kept), None)))
    summaries.replace(connection, keys, latest, counts - removed + stays)
    users.changed(connection, owners, interactions=stays - removed)
    # A writer that confirms an item locks the state's row before the picks. The same order here avoids a deadlock.
    state.lock(connection)
    bare_items.forget_picks(connection, users=locked.tolist())
    return len(rows.keys)


def _combine(rows: LogRows) -> LogRows:
    """One row for each key and time, in that order, with the sum of the amounts and the last list that was named."""
    rows = rows.take(np.lexsort((rows.times, rows.keys)))
    starts = np.flatnonzero((np.diff(rows.keys, prepend=-1) != 0) | (np.diff(rows.times, prepend=np.nan) != 0))
    has_amount = np.logical_or.reduceat(~np.isnan(rows.amounts), starts)
    amounts = np.where(has_amount, np.add.reduceat(np.nan_to_num(rows.amounts), starts), np.nan)
    last_named = np.maximum.reduceat(np.where(rows.list_ids.astype(bool), np.arange(len(rows.keys)), -1), starts)
    return LogRows(rows.keys[starts], rows.times[starts], amounts, rows.list_ids[np.maximum(last_named, starts)])


def _listed(rows: LogRows) -> dict[str, str]:
    user, item, kind = event_keys.unpack(rows.keys).values()
    return list_parameters(np.column_stack([user, np.round(rows.times * 1e6).astype(np.int64), item, kind]))


def _read(connection: Connection, query: Query, parameters: Mapping[str, Any]) -> LogRows:
    records = np.array([tuple(row) for row in connection.execute(query, parameters).all()], _ROW)
    keys = event_keys.pack(records["user"], records["item"], records["kind"])
    return LogRows(keys, records["at"], records["amount"], records["list_id"])


def _find(connection: Connection, rows: LogRows) -> tuple[Ints, LogRows]:
    """The positions of those of the distinct `rows` that are stored, and what is stored for each."""
    stored = _read(connection, _ROWS, _listed(rows))
    # The sort is stable, so each stored row comes straight after the row that it matches.
    order = np.lexsort((np.concatenate([rows.times, stored.times]), np.concatenate([rows.keys, stored.keys])))
    places = np.flatnonzero(order >= len(rows.keys))
    return order[places - 1], stored.take(order[places] - len(rows.keys))


def _insert(connection: Connection, rows: LogRows) -> None:
    rows = rows.take(np.lexsort((rows.times, rows.users)))
    columns: dict[str, NDArray[Any]] = {**event_keys.unpack(rows.keys), "at": rows.times}
    if not np.isnan(rows.amounts).all():
        columns["amount"] = rows.amounts
    if rows.list_ids.astype(bool).any():
        columns["list_id"] = rows.list_ids
    dialect_of(connection).load(connection, interaction_log, columns)


class _Summaries:
    """The stored rows of `interactions` that have some keys."""

    def __init__(self, connection: Connection, keys: Ints) -> None:
        stored = dialect_of(connection).dump(connection, _SUMMARIES, list_parameters(keys))
        keys = event_keys.pack(stored["user"], stored["item"], stored["kind"])
        order = np.argsort(keys)
        # One more entry ends each array, so that a search always lands on one.
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._latest = np.append(np.nan_to_num(stored["at"][order], nan=NO_TIME), -np.inf)
        self._counts = np.append(stored["count"][order], 0)

    def of(self, keys: Ints) -> tuple[Floats, Ints]:
        """Each key's latest time and its count: minus infinity and 0 if it is not stored."""
        places = np.searchsorted(self._keys, keys)
        places[self._keys[places] != keys] = -1
        return self._latest[places], self._counts[places]

    def add(self, connection: Connection, rows: LogRows) -> None:
        """Count new rows of the log, which are in the order of key and time."""
        keys, starts, added = np.unique(rows.keys, return_index=True, return_counts=True)
        latest, counts = self.of(keys)
        self.replace(connection, keys, np.maximum(latest, rows.times[starts + added - 1]), counts + added)

    def replace(self, connection: Connection, keys: Ints, latest: Floats, counts: Ints) -> None:
        """A key whose count is 0 loses its row."""
        if len(stored := keys[self.of(keys)[1] > 0]):
            connection.execute(_DELETE_SUMMARIES, list_parameters(stored))
        kept = counts > 0
        times = np.where(latest == NO_TIME, np.nan, latest)
        columns: dict[str, NDArray[Any]] = {**event_keys.unpack(keys[kept]), "at": times[kept], "count": counts[kept]}
        dialect_of(connection).load(connection, interactions, columns)
