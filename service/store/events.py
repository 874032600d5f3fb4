"""Write ratings and interactions: one path for a single PUT, a batch, a merge of users and a file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, delete, select

from priorly.model.data import Bools, Floats, InteractionKind, Ints, Scale
from priorly.model.data.conflicts import winners
from priorly.model.data.times import format_time
from priorly.service import limits
from priorly.service.errors import Fault, Invalid, OutOfScale
from priorly.service.store import bare_items, event_keys, interaction_log, item_writes, state, tables, users
from priorly.service.store.deletion_filter import DeletionFilter, FilteredBatch
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import list_parameters
from priorly.service.store.records import Columns
from priorly.service.store.tables import NO_TIME, interactions, ratings

_RATINGS = select(ratings).where(event_keys.is_listed(ratings))
_DELETE_RATINGS = delete(ratings).where(event_keys.is_listed(ratings))

type RowsDone = Callable[[int], None]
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
    list_ids: NDArray[np.object_] | None = None
    """Of interactions: the list that led to each, or None."""

    @classmethod
    def of(cls, rows: Sequence[tuple[str, str, float, float | None]]) -> Batch:
        """From (user, item, value, time) rows."""
        user_codes: dict[str, int] = {}
        item_codes: dict[str, int] = {}
        users = np.array([user_codes.setdefault(row[0], len(user_codes)) for row in rows], np.int32)
        items = np.array([item_codes.setdefault(row[1], len(item_codes)) for row in rows], np.int32)
        values, times = (np.array([row[column] for row in rows], np.float64) for column in (2, 3))
        return cls(list(user_codes), list(item_codes), users, items, values, times)

    @classmethod
    def of_interactions(cls, rows: Sequence[tuple[str, str, int, float | None, float | None, str | None]]) -> Batch:
        """From (user, item, kind, time, amount, list) rows."""
        amounts, list_ids = np.array([row[4] for row in rows], np.float64), np.array([row[5] for row in rows], object)
        return replace(cls.of([row[:4] for row in rows]), amounts=amounts, list_ids=list_ids)

    def __len__(self) -> int:
        return len(self.values)

    def without_unused_names(self) -> Batch:
        users, user_names = _in_use(self.users, self.user_names)
        items, item_names = _in_use(self.items, self.item_names)
        return replace(self, user_names=user_names, item_names=item_names, users=users, items=items)


def _in_use(codes: Ints, names: Sequence[str]) -> tuple[Ints, list[str]]:
    is_used = np.zeros(len(names), bool)
    is_used[codes] = True
    return (np.cumsum(is_used, dtype=np.int32) - 1)[codes], [names[code] for code in np.flatnonzero(is_used).tolist()]


@dataclass
class EventWriteResult:
    """Counts of rows. `repeated` ones gave way to another row of the batch or joined it,
    and `deleted` ones gave way to a deletion.
    """

    created: int = 0
    updated: int = 0
    unchanged: int = 0
    repeated: int = 0
    deleted: int = 0
    users: Sequence[str] = ()
    """The users whose rows were applied. A merged user appears as the one that they became."""
    sample: list[int] = field(default_factory=list)
    """The first few ratings that were created."""

    def add(self, other: EventWriteResult) -> None:
        """Add the counts of another write."""
        self.created += other.created
        self.updated += other.updated
        self.unchanged += other.unchanged
        self.repeated += other.repeated
        self.deleted += other.deleted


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
    """Add interactions to the log. Rows with the same user, item, kind and time are one interaction.

    Its amounts add up within the batch, and replace the one that is stored. `current` rows came with no time and were
    given the present: they are later than every deletion, and shortly after a stored twin they are a retry of it.
    """
    return _write(connection, interactions, batch, None, current, origin, advance)


@contextmanager
def users_first(connection: Connection, names: Sequence[str]) -> Iterator[None]:
    """For a transaction with several writes. Every writer locks all of its users before any item."""
    if dialect_of(connection).one_writer:
        yield
        return
    with users.locked(connection, list(dict.fromkeys(names))):
        yield


def bulk_loading(connection: Connection, *, are_ratings: bool) -> AbstractContextManager[None]:
    """Around many writes that bring at least as many ratings, or interactions, as are stored."""
    return dialect_of(connection).bulk_loading(connection, ratings if are_ratings else tables.interaction_log)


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
        if table is ratings:
            outcome = _store_ratings(connection, passed, user_ids, had_rows, item_ids, forced, advance)
        else:
            current = current if current is None or filtered.rows is None else current[filtered.rows]
            outcome = _store_interactions(connection, passed, user_ids, had_rows, item_ids, current, advance)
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
        item_ids[missing] = item_writes.ensure(connection, [batch.item_names[index] for index in missing.tolist()])
    if is_unconfirmed.any():
        pickers = user_ids[batch.users]
        if table is interactions:
            pickers[batch.values == InteractionKind.DISMISSED] = 0
        bare_items.count_picks(connection, item_ids, is_unconfirmed, batch.items, pickers)
    return item_ids


def _store_ratings(
    connection: Connection,
    batch: Batch,
    user_ids: Ints,
    had_rows: Bools,
    item_ids: Ints,
    forced: Bools | None,
    advance: RowsDone | None,
) -> EventWriteResult:
    """Resolve the rows' conflicts with the stored ones, and write what changed."""
    outcome = EventWriteResult()
    keys = event_keys.pack(user_ids[batch.users], item_ids[batch.items])
    for rows in event_keys.in_order(keys):
        asked = np.unique(keys[rows][had_rows[batch.users[rows]]])
        stored = dialect_of(connection).dump(connection, _RATINGS, list_parameters(asked))
        stored_keys = event_keys.pack(stored["user"], stored["item"])
        # The stored rows go first, as the earlier writes.
        all_keys = np.concatenate([stored_keys, keys[rows]])
        values = np.concatenate([stored["rating"], batch.values[rows]])
        times = np.concatenate([stored["at"], _rounded(batch.times[rows])])
        is_forced = np.zeros(len(values), bool)
        is_forced[len(stored) :] = False if forced is None else forced[rows]
        standing = winners(all_keys, times, is_forced)

        before = np.full(len(standing), -1)
        before[np.searchsorted(all_keys[standing], stored_keys)] = np.arange(len(stored))
        is_new = before < 0
        same_time = (times[standing] == times[before]) | (np.isnan(times[standing]) & np.isnan(times[before]))
        is_changed = ~is_new & ~(same_time & (values[standing] == values[before]))

        if is_changed.any():
            connection.execute(_DELETE_RATINGS, list_parameters(all_keys[standing[is_changed]]))
        written = standing[is_new | is_changed]
        user, item, _ = event_keys.unpack(all_keys[written]).values()
        columns: Columns = {"user": user, "item": item, "rating": values[written], "at": times[written]}
        dialect_of(connection).load(connection, ratings, columns)

        users.changed(connection, user, ratings=is_new[is_new | is_changed].astype(int))
        outcome.created += int(is_new.sum())
        outcome.updated += int(is_changed.sum())
        outcome.unchanged += len(standing) - len(written)
        outcome.repeated += len(rows) - len(standing)
        outcome.sample = outcome.sample or rows[standing[is_new][:100] - len(stored)].tolist()
        if advance:
            advance(len(rows))
    return outcome


def _store_interactions(
    connection: Connection,
    batch: Batch,
    user_ids: Ints,
    had_rows: Bools,
    item_ids: Ints,
    current: Bools | None,
    advance: RowsDone | None,
) -> EventWriteResult:
    outcome = EventWriteResult()
    keys = event_keys.pack(user_ids[batch.users], item_ids[batch.items], batch.values)
    for rows in event_keys.in_order(keys):
        chunk = interaction_log.LogRows(
            keys[rows],
            np.nan_to_num(_rounded(batch.times[rows]), nan=NO_TIME),
            np.full(len(rows), np.nan) if batch.amounts is None else batch.amounts[rows],
            np.full(len(rows), None) if batch.list_ids is None else batch.list_ids[rows],
        )
        is_current = np.zeros(len(rows), bool) if current is None else current[rows]
        created, updated, unchanged = interaction_log.append(connection, chunk, had_rows[batch.users[rows]], is_current)
        owners = event_keys.unpack(np.concatenate([created, updated]))["user"]
        users.changed(connection, owners, interactions=np.repeat([1, 0], [len(created), len(updated)]))
        outcome.created += len(created)
        outcome.updated += len(updated)
        outcome.unchanged += unchanged
        outcome.repeated += len(rows) - len(owners) - unchanged
        if advance:
            advance(len(rows))
    return outcome


def _rounded(times: Floats) -> Floats:
    """To microseconds, as in an export."""
    return np.round(times * 1e6) / 1e6
