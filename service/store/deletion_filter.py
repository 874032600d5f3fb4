"""Filter a batch by the records of deletions: drop the rows timed before one, and forward those of merged users.

Each distinct id is hashed once, and none while there is no record. Rows are only ever handled as arrays.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sqlalchemy import Connection

from priorly.model.data import Bools, Floats, Ints
from priorly.service.store import deletions, users
from priorly.service.store.deletions import DeletionKind, DeletionRecord
from priorly.service.store.dialect import dialect_of

if TYPE_CHECKING:
    from priorly.service.store.events import Batch


class FilteredBatch(NamedTuple):
    batch: Batch
    """What is to be written."""
    rows: Ints | None = None
    """The position of each of its rows in the original batch. None if the batch is unchanged."""
    forwarded: Bools | None = None
    """Which of its rows were for a user who has been merged into another."""


class DeletionFilter:
    """Filters one batch. Rows that are `current` were timed by this transaction, and always pass.

    Rows that are `moved` by a merge are stored already, so only the deletions of the user who gets them count.
    """

    def __init__(self, batch: Batch, *, are_ratings: bool, current: Bools | None = None, moved: bool = False) -> None:
        self._batch, self._are_ratings, self._current, self._moved = batch, are_ratings, current, moved
        self._users: dict[int, int] = {}
        self._items: dict[int, int] = {}
        """From a hash to the index of its name in the batch."""

    def apply(self, connection: Connection) -> FilteredBatch:
        return self._filter(self._records(connection))

    def apply_and_lock(self, connection: Connection) -> tuple[FilteredBatch, Ints, Bools]:
        """Also lock the users of the rows that pass, and return what `users.lock` does."""
        records = self._records(connection)
        while True:
            filtered = self._filter(records)
            ids, had_rows = users.lock(connection, filtered.batch.user_names)
            # A deletion may have committed while this writer waited for its users. None can from now on.
            if dialect_of(connection).one_writer or records == (records := self._records(connection)):
                return filtered, ids, had_rows
            users.remove_unwritten(connection, filtered.batch.user_names)

    def _records(self, connection: Connection) -> list[DeletionRecord]:
        """The records of the batch's users and items, and of the users that they were merged into, oldest first."""
        if (self._current is not None and self._current.all()) or not (hasher := deletions.hasher_if_any(connection)):
            return []
        if not self._users:
            self._users = {hashed: code for code, hashed in enumerate(hasher.users(self._batch.user_names))}
            self._items = {hashed: code for code, hashed in enumerate(hasher.items(self._batch.item_names))}
        ignored = (
            {DeletionKind.HIDING, DeletionKind.PURGE, DeletionKind.MERGE} if self._moved else {DeletionKind.HIDING}
        )
        records: list[DeletionRecord] = []
        asked, subjects = set[int](), {*self._users, *self._items}
        while subjects:
            found = [
                record
                for record in deletions.find(connection, list(subjects))
                if record.kind not in ignored and (record.item is None or record.item in self._items)
            ]
            records += found
            asked |= subjects
            subjects = {record.target for record in found if record.target is not None} - asked
        return sorted(records)

    def _filter(self, records: Sequence[DeletionRecord]) -> FilteredBatch:
        batch = self._batch
        if not records:
            return FilteredBatch(batch)
        index = _DeletionIndex(records, self._users, self._items)
        rows = np.flatnonzero(index.has_records[batch.users] | np.isfinite(index.purged_at)[batch.items])
        if self._current is not None:
            rows = rows[~self._current[rows]]
        # A row with no time counts as earlier than any deletion.
        times = np.nan_to_num(batch.times[rows], nan=np.finfo(float).min)
        kinds = np.full(len(rows), DeletionKind.RATING) if self._are_ratings else batch.values[rows].astype(np.int64)
        is_late, last_merge = index.follow(batch.users[rows], batch.items[rows], kinds, times)

        codes = {name: code for code, name in enumerate(batch.user_names)}
        # For each merge, the code of the user that it leads to, or -1 if they are gone.
        targets = np.array(
            [codes.setdefault(merge.target_name, len(codes)) if merge.target_name else -1 for merge in index.merges],
            int,
        )
        is_forwarded = last_merge >= 0
        if not (is_late | is_forwarded).any():
            return FilteredBatch(batch)
        owners, forwarded = batch.users.copy(), np.zeros(len(batch), bool)
        owners[rows[is_forwarded]], forwarded[rows[is_forwarded]] = targets[last_merge[is_forwarded]], True
        owners[rows[is_late]] = -1
        kept = np.flatnonzero(owners >= 0)
        passed = replace(
            batch,
            user_names=list(codes),
            users=owners[kept],
            items=batch.items[kept],
            values=batch.values[kept],
            times=batch.times[kept],
            amounts=None if batch.amounts is None else batch.amounts[kept],
            list_ids=None if batch.list_ids is None else batch.list_ids[kept],
        )
        return FilteredBatch(passed.without_unused_names(), kept, forwarded[kept])


def _pair_keys(user_codes: Ints, item_codes: Ints, kinds: Ints) -> Ints:
    return user_codes.astype(np.int64) << 33 | item_codes.astype(np.int64) << 3 | kinds


class _DeletionIndex:
    """Records as arrays, by the codes of a batch's users and items. Users who are only targets get further codes."""

    _END = np.iinfo(np.int64).max
    """Ends each sorted array of keys, so that a search always lands on an entry."""

    def __init__(
        self, records: Sequence[DeletionRecord], user_codes: dict[int, int], item_codes: dict[int, int]
    ) -> None:
        self.merges = [record for record in records if record.kind == DeletionKind.MERGE]
        codes: dict[int | None, int] = dict(user_codes.items())
        self._targets = np.array([codes.setdefault(merge.target, len(codes)) for merge in self.merges], np.int64)
        self._merged_at = np.array([merge.at for merge in self.merges])
        sources = np.array([codes[merge.subject] for merge in self.merges], np.int64)
        self._merge_keys = np.append(np.sort(sources << 32 | np.arange(len(sources))), self._END)

        self.has_records = np.zeros(len(codes), bool)
        self._erased_at, self.purged_at = np.full(len(codes), -np.inf), np.full(len(item_codes), -np.inf)
        pairs: dict[tuple[int, int, int], float] = {}
        # In the order of time, so that the latest of several records stays.
        for record in sorted(records, key=lambda record: record.at):
            if record.kind == DeletionKind.PURGE:
                self.purged_at[item_codes[record.subject]] = record.at
                continue
            self.has_records[user := codes[record.subject]] = True
            if record.kind == DeletionKind.ERASURE:
                self._erased_at[user] = record.at
            elif record.item is not None:
                pairs[user, item_codes[record.item], record.kind] = record.at
        keys = _pair_keys(*np.array(list(pairs), np.int64).reshape(-1, 3).T)
        order = np.argsort(keys)
        self._pair_keys = np.append(keys[order], self._END)
        self._deleted_at = np.append(np.array(list(pairs.values()))[order], -np.inf)

    def follow(self, user_codes: Ints, item_codes: Ints, kinds: Ints, times: Floats) -> tuple[Bools, Ints]:
        """For each row: whether a deletion came after it, and the last merge that took it along, or -1.

        A row goes with its user's first merge after its time, and then with each later merge of whoever has it.
        The deletions of every user on that way count.
        """
        is_late = times < self.purged_at[item_codes]
        owners, last_merge = user_codes.astype(np.int64), np.full(len(times), -1)
        next_merge = np.zeros(len(times), np.int64)
        rows = np.arange(len(times))
        while len(rows):
            keys = _pair_keys(owners[rows], item_codes[rows], kinds[rows])
            places = np.searchsorted(self._pair_keys, keys)
            deleted_at = np.where(self._pair_keys[places] == keys, self._deleted_at[places], -np.inf)
            is_late[rows] |= times[rows] < np.maximum(deleted_at, self._erased_at[owners[rows]])

            found = self._merge_keys[np.searchsorted(self._merge_keys, owners[rows] << 32 | next_merge[rows])]
            has_merge = (found >> 32 == owners[rows]) & ~is_late[rows]
            rows, merges = rows[has_merge], found[has_merge] & 0xFFFFFFFF
            goes = (last_merge[rows] >= 0) | (times[rows] < self._merged_at[merges])
            next_merge[rows] = merges + 1
            owners[rows[goes]], last_merge[rows[goes]] = self._targets[merges[goes]], merges[goes]
        return is_late, last_merge
