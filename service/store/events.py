"""Write ratings and interactions: one path for a single PUT, a batch, a merge of users and a file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Integer, Table, cast, delete, select, tuple_

from priorly.model.data import Bools, Floats, InteractionKind, Ints, Scale
from priorly.model.data.conflicts import winners
from priorly.model.data.times import format_time
from priorly.service import limits
from priorly.service.errors import Fault, Invalid, OutOfScale
from priorly.service.store import bare_items, items, state, users
from priorly.service.store.deletion_filter import DeletionFilter, FilteredBatch
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import list_column, list_parameters
from priorly.service.store.tables import interactions, ratings

_CHUNK = 100_000

RowsDone: TypeAlias = Callable[[int], None]
"""Called with the number of rows in each chunk that is done."""


class Origin(Enum):
    """Where rows come from, which decides the deletions that can keep them out."""

    CLIENT = auto()
    """Every deletion counts."""
    MERGE = auto()
    """Only the deletions of the user who gets the rows count."""
    RESTORE = auto()
    """No deletion counts."""


@dataclass(frozen=True)
class Batch:
    """Rows in the order of writing. `users` and `items` index the names, which are distinct, checked and all in use.

    `values` are ratings or `InteractionKind`s. `times` are epoch seconds, NaN where there is none.
    """

    user_names: Sequence[str]
    item_names: Sequence[str]
    users: Ints
    items: Ints
    values: Floats
    times: Floats
    amounts: Floats | None = None
    """Of interactions. NaN in a row that has none."""

    @classmethod
    def of(cls, rows: Sequence[tuple[str, str, float, float | None]]) -> "Batch":
        """From (user, item, value, time) rows."""
        user_codes: dict[str, int] = {}
        item_codes: dict[str, int] = {}
        users = np.array([user_codes.setdefault(row[0], len(user_codes)) for row in rows], np.int32)
        items = np.array([item_codes.setdefault(row[1], len(item_codes)) for row in rows], np.int32)
        values, times = (np.array([row[column] for row in rows], np.float64) for column in (2, 3))
        return cls(list(user_codes), list(item_codes), users, items, values, times)

    def __len__(self) -> int:
        return len(self.values)


@dataclass
class EventWriteResult:
    """Counts of rows. `repeated` ones gave way to another row of the batch, and `deleted` ones to a deletion."""

    created: int = 0
    updated: int = 0
    unchanged: int = 0
    repeated: int = 0
    deleted: int = 0
    users: Sequence[str] = ()
    """The users whose rows were applied. A merged user appears as the one that they became."""
    sample: list[int] = field(default_factory=list)
    """The first few rows that were created."""


def check_ratings(values: Floats, scale: Scale) -> None:
    outside = np.flatnonzero(~((values >= scale.low) & (values <= scale.high)))
    if len(outside):
        cause = f"is outside the scale, {scale.low:g} to {scale.high:g}"
        raise OutOfScale(
            f"The rating {values[outside[0]]:g} {cause}. An admin can change the scale with PUT /v1/admin/scale, "
            "or with `priorly import --scale LOW:HIGH`.",
            [Fault(f"{values[row]:g} {cause}", int(row), "rating") for row in outside[: limits.FAULTS_SHOWN]],
        )


def _check_times(times: Floats, now: float) -> None:
    ahead = np.flatnonzero(times > now + limits.CLOCK_SKEW)[: limits.FAULTS_SHOWN]
    if faults := [Fault(f"{format_time(times[row])} is in the future", int(row)) for row in ahead]:
        raise Invalid(f"The time {faults[0].detail}: the database's clock reads {format_time(now)}.", faults)


def write_ratings(
    connection: Connection,
    batch: Batch,
    *,
    forced: Bools | None = None,
    current: Bools | None = None,
    origin: Origin = Origin.CLIENT,
    advance: RowsDone | None = None,
) -> EventWriteResult:
    """Store ratings, creating their users and items. `forced` rows win whatever the times: see `conflicts.winners`.

    `current` rows came with no time and were given the present, so they are later than every deletion.
    """
    check_ratings(batch.values, state.get_scale(connection))
    return _write(connection, ratings, batch, forced, current, origin, advance)


def write_interactions(
    connection: Connection,
    batch: Batch,
    *,
    current: Bools | None = None,
    origin: Origin = Origin.CLIENT,
    advance: RowsDone | None = None,
) -> EventWriteResult:
    """Store interactions. A pair keeps one of each kind, with its latest time."""
    return _write(connection, interactions, batch, None, current, origin, advance)


def _write(
    connection: Connection,
    table: Table,
    batch: Batch,
    forced: Bools | None,
    current: Bools | None,
    origin: Origin,
    advance: RowsDone | None,
) -> EventWriteResult:
    if not len(batch):
        return EventWriteResult()
    _check_times(batch.times, state.now(connection))
    if origin is Origin.RESTORE:
        filtered, (user_ids, had_rows) = FilteredBatch(batch), users.lock(connection, batch.user_names)
    else:
        deletion_filter = DeletionFilter(
            batch, are_ratings=table is ratings, current=current, moved=origin is Origin.MERGE
        )
        filtered, user_ids, had_rows = deletion_filter.apply_and_lock(connection)
    passed, outcome = filtered.batch, EventWriteResult()
    if forced is not None and filtered.forwarded is not None:
        # A merged user's row is never forced: its time decides, as it would have in the merge.
        forced = forced[filtered.rows] & ~filtered.forwarded
    if len(passed):
        item_ids = _ensure_items(connection, table, passed, user_ids)
        outcome = _store(connection, table, passed, user_ids, had_rows, item_ids, forced, advance)
    outcome.deleted, outcome.users = len(batch) - len(passed), passed.user_names
    if filtered.rows is not None:
        outcome.sample = filtered.rows[outcome.sample].tolist()
    if advance and outcome.deleted:
        advance(outcome.deleted)
    return outcome


def _ensure_items(connection: Connection, table: Table, batch: Batch, user_ids: Ints) -> Ints:
    """The ids of the batch's items. Missing ones are created, and the picks of bare ones are counted."""
    item_ids, is_unconfirmed = bare_items.look_up(connection, batch.item_names)
    if len(missing := np.flatnonzero(item_ids == 0)):
        item_ids[missing] = items.ensure(connection, [batch.item_names[index] for index in missing.tolist()])
    if is_unconfirmed.any():
        pickers = user_ids[batch.users]
        if table is interactions:
            pickers[batch.values == InteractionKind.DISMISSED] = 0
        bare_items.count_picks(connection, item_ids, is_unconfirmed, batch.items, pickers)
    return item_ids


def _store(
    connection: Connection,
    table: Table,
    batch: Batch,
    user_ids: Ints,
    had_rows: Bools,
    item_ids: Ints,
    forced: Bools | None,
    advance: RowsDone | None,
) -> EventWriteResult:
    """Resolve the rows' conflicts with the stored ones, and write what changed."""
    outcome = EventWriteResult()
    keys = _keys(table, user_ids[batch.users], item_ids[batch.items], batch.values)
    changed_users = []
    for rows in _in_key_order(keys):
        asked = np.unique(keys[rows][had_rows[batch.users[rows]]])
        stored = dialect_of(connection).dump(connection, _SELECT[table], list_parameters(asked))
        stored_values = stored[_value_column(table)]
        stored_keys = _keys(table, stored["user"], stored["item"], stored_values)
        # The stored rows go first, as the earlier writes. Times are rounded to microseconds, as in an export.
        all_keys = np.concatenate([stored_keys, keys[rows]])
        values = np.concatenate([stored_values, batch.values[rows]])
        times = np.concatenate([stored["at"], np.round(batch.times[rows] * 1e6) / 1e6])
        is_forced = np.zeros(len(values), bool)
        is_forced[len(stored) :] = False if forced is None else forced[rows]
        standing = winners(all_keys, times, is_forced)

        before = np.full(len(standing), -1)
        before[np.searchsorted(all_keys[standing], stored_keys)] = np.arange(len(stored))
        is_new = before < 0
        same_time = (times[standing] == times[before]) | (np.isnan(times[standing]) & np.isnan(times[before]))
        is_changed = ~is_new & ~(same_time & (values[standing] == values[before]))

        if is_changed.any():
            connection.execute(_DELETE[table], list_parameters(all_keys[standing[is_changed]]))
        written = standing[is_new | is_changed]
        columns = {"user": all_keys[written] >> 32, "item": all_keys[written] >> 2 & _ITEM_MASK}
        columns |= {_value_column(table): values[written], "at": times[written]}
        dialect_of(connection).load(connection, table, columns)

        changed_users.append(np.unique(columns["user"]))
        outcome.created += int(is_new.sum())
        outcome.updated += int(is_changed.sum())
        outcome.unchanged += len(standing) - len(written)
        outcome.repeated += len(rows) - len(standing)
        outcome.sample = outcome.sample or rows[standing[is_new][:100] - len(stored)].tolist()
        if advance:
            advance(len(rows))
    users.changed(connection, np.unique(np.concatenate(changed_users)))
    return outcome


def _value_column(table: Table) -> str:
    return "rating" if table is ratings else "kind"


_ITEM_MASK = 2**30 - 1


def _keys(table: Table, user_ids: Ints, item_ids: Ints, values: Floats) -> Ints:
    """A row's primary key as one integer: 31 bits of user, 30 of item, and 2 for an interaction's kind."""
    keys = user_ids.astype(np.int64) << 32
    keys |= item_ids.astype(np.int64) << 2
    return keys if table is ratings else keys | values.astype(np.int64)


def _has_key(table: Table) -> ColumnElement[bool]:
    key = list_column(BigInteger())
    parts: list[ColumnElement[Any]] = [key // 2**32, key // 4 % (_ITEM_MASK + 1), key % 4]
    columns = list(table.primary_key)
    return tuple_(*columns).in_(select(*(cast(part, Integer) for part in parts[: len(columns)])))


_SELECT = {table: select(table).where(_has_key(table)) for table in (ratings, interactions)}
_DELETE = {table: delete(table).where(_has_key(table)) for table in (ratings, interactions)}


def _in_key_order(keys: Ints) -> Iterator[Ints]:
    """Row numbers, a chunk at a time. The rows of one key stay together, in their order."""
    order = np.argsort(keys, kind="stable")
    start = 0
    while start < len(order):
        last_key = keys[order[min(start + _CHUNK, len(order)) - 1]]
        end = int(np.searchsorted(keys, last_key, side="right", sorter=order))
        yield order[start:end]
        start = end
