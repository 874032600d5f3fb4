"""Records of deletions, which keep a late or repeated write from bringing data back: see `deletion_filter`.

A record holds keyed hashes in place of the deleted ids. Whoever writes one holds the lock of its user or item.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from hashlib import blake2b
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, true, update

from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import Now, in_list, list_parameters
from priorly.service.store.tables import deletions, items, state

LIFETIME = 30 * 86_400
"""Seconds for which a deletion holds."""
_TICK = 1e-5
"""Seconds: more than a time is rounded by when it is stored."""


class DeletionKind(IntEnum):
    """What was deleted. These numbers are stored; a deleted interaction is stored as its own kind, above zero."""

    RATING = 0
    ERASURE = -1
    MERGE = -2
    PURGE = -3
    HIDING = -4


class DeletionRecord(NamedTuple):
    """A row of the table `deletions`."""

    id: int
    subject: int
    kind: int
    item: int | None
    at: float
    target: int | None
    target_name: str | None


class IdHasher(NamedTuple):
    """Turns ids into signed 64-bit hashes. A user and an item with the same id get different ones."""

    key: str

    def users(self, names: Iterable[str]) -> list[int]:
        return self._hashes(names, b"user")

    def items(self, names: Iterable[str]) -> list[int]:
        return self._hashes(names, b"item")

    def _hashes(self, names: Iterable[str], domain: bytes) -> list[int]:
        keyed, hashes = blake2b(key=self.key.encode(), digest_size=8, person=domain), []
        for name in names:
            (one := keyed.copy()).update(name.encode())
            hashes.append(int.from_bytes(one.digest(), signed=True))
        return hashes


# The subquery reads the clock once, so that an index can serve the comparison.
_IN_FORCE = deletions.c.at > select(Now() - LIFETIME).scalar_subquery()
_KEY = select(state.c.hash_key)
_KEY_IF_ANY = _KEY.where(select(deletions.c.id).exists())
_OF_SUBJECTS = select(deletions).where(in_list(deletions.c.subject), _IN_FORCE)


def hasher_if_any(connection: Connection) -> IdHasher | None:
    """None if there is no record, so that a writer can skip the hashing."""
    key = connection.scalar(_KEY_IF_ANY)
    return None if key is None else IdHasher(key)


def id_hasher(connection: Connection) -> IdHasher:
    return IdHasher(connection.execute(_KEY).scalar_one())


def find(connection: Connection, subjects: Sequence[int]) -> list[DeletionRecord]:
    """The records of these hashes that have not expired."""
    return [DeletionRecord(*row) for row in connection.execute(_OF_SUBJECTS, list_parameters(subjects)).all()]


def endings(connection: Connection, names: Sequence[str]) -> dict[str, list[DeletionRecord]]:
    """For those of the users who were erased or merged away lately, the records of that, earliest first."""
    found: dict[str, list[DeletionRecord]] = {}
    if hasher := hasher_if_any(connection):
        by_hash = dict(zip(hasher.users(names), names, strict=True))
        for record in sorted(find(connection, list(by_hash)), key=lambda record: record.at):
            if record.kind in (DeletionKind.ERASURE, DeletionKind.MERGE):
                found.setdefault(by_hash[record.subject], []).append(record)
    return found


def _add(connection: Connection, subject: int, kind: int, latest: float | None, *replaces: Any, **values: Any) -> None:
    """Add a record, and remove the subject's earlier ones that meet `replaces`, if that is given.

    `latest` is the latest time of the deleted rows. The record is timed after it, since a client's clock may
    run ahead and a retry of those rows must still be left out.
    """
    at = connection.execute(select(Now())).scalar_one()
    at = at if latest is None else max(at, latest + _TICK)
    if replaces:
        connection.execute(delete(deletions).where(deletions.c.subject == subject, deletions.c.at <= at, *replaces))
    connection.execute(insert(deletions).values(subject=subject, kind=int(kind), at=at, **values))


def record_pair(connection: Connection, user: str, item: str, latest: dict[int, float | None]) -> None:
    """`latest` has each deleted kind, with the time of its row if there was one."""
    hasher = id_hasher(connection)
    [subject], [hashed] = hasher.users([user]), hasher.items([item])
    for kind, at in latest.items():
        _add(connection, subject, kind, at, deletions.c.kind == int(kind), deletions.c.item == hashed, item=hashed)


def record_erasure(connection: Connection, user: str, latest: float | None) -> None:
    """Replaces the user's other records, and ends the forwarding of writes to them."""
    [subject] = id_hasher(connection).users([user])
    connection.execute(update(deletions).where(deletions.c.target == subject).values(target=None, target_name=None))
    _add(connection, subject, DeletionKind.ERASURE, latest, true())


def record_merge(connection: Connection, source: str, target: str, latest: float | None, *, is_stored: bool) -> None:
    """`is_stored` says whether the target is stored. If it was itself erased or merged, its id is not kept."""
    subject, hashed = id_hasher(connection).users([source, target])
    connection.execute(update(deletions).where(deletions.c.target == subject).values(target_name=None))
    is_gone = not is_stored and any(record.item is None for record in find(connection, [hashed]))
    _add(connection, subject, DeletionKind.MERGE, latest, target=hashed, target_name=None if is_gone else target)


def record_purge(connection: Connection, item: str, latest: float | None) -> None:
    [subject] = id_hasher(connection).items([item])
    _add(connection, subject, DeletionKind.PURGE, latest, true())


def record_hiding(connection: Connection, item: str) -> None:
    """If the item is not stored, record that it is to be hidden when it is created."""
    if connection.scalar(select(items.c.id).where(items.c.name == item)) is not None:
        return
    if not dialect_of(connection).one_writer:
        # Inserting the name waits for a writer that is creating the item, and makes a later one wait for the record.
        if not dialect_of(connection).add_named(connection, items, {"name": [item]}):
            return
        connection.execute(delete(items).where(items.c.name == item))
    [subject] = id_hasher(connection).items([item])
    _add(connection, subject, DeletionKind.HIDING, None, deletions.c.kind == int(DeletionKind.HIDING))


def apply_hidings(connection: Connection, created: Sequence[str]) -> list[str]:
    """Hide those of the items, just created, that were deleted before they came. Returns their names."""
    if (hasher := hasher_if_any(connection)) is None:
        return []
    names = dict(zip(hasher.items(created), created, strict=True))
    if found := [record for record in find(connection, list(names)) if record.kind == DeletionKind.HIDING]:
        hide = update(items).where(in_list(items.c.name)).values(hidden=True)
        connection.execute(hide, list_parameters([names[record.subject] for record in found]))
        connection.execute(
            delete(deletions).where(in_list(deletions.c.id)), list_parameters([record.id for record in found])
        )
    return [names[record.subject] for record in found]


def sweep(connection: Connection) -> None:
    connection.execute(delete(deletions).where(~_IN_FORCE))
