"""Create, change, hide and purge items."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

import numpy as np
from pydantic_core import to_json
from sqlalchemy import Connection, Update, bindparam, delete, false, literal, null, select, true, update

from priorly.model.data import FeatureType, Ints
from priorly.service import limits
from priorly.service.errors import Fault
from priorly.service.store import bare_items, deletions, direct, state, users
from priorly.service.store import tables as t
from priorly.service.store.database import scrub_after_commit
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.item_changes import Change, Keep, filled, merge, one_for_each_item, refusal, typed
from priorly.service.store.items import ItemRow, find
from priorly.service.store.records import Lists
from priorly.service.store.tables import items

_CHUNK = 20_000


@dataclass
class ItemWriteResult:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    stored: Mapping[str, ItemRow] = field(default_factory=dict, compare=False)
    """After a single change: its item by name, as it is now."""


_IDS = select(items.c.name, items.c.id).where(in_list(items.c.name))
_SAVED = ("item", *ItemRow._fields[1:])
_SAVE = (
    update(items)
    .where(items.c.id == bindparam("item", None))
    .values({name: bindparam(name, None) for name in (*_SAVED[2:], "revision")})
)
_HIDE = update(items).values(hidden=true(), revision=null())
_HIDE_NAMED = _HIDE.where(in_list(items.c.name), ~items.c.hidden | items.c.missing).values(missing=false())
_HIDE_MISSING = _HIDE.where(in_list(items.c.id), ~items.c.hidden).values(missing=true())


def _ids(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    return dict(direct.fetch(connection, _IDS, list_parameters(names)))


def _next_revision(connection: Connection) -> int | None:
    """Where it is certain to be this writer's. Giving it to the rows at once spares a second write of each."""
    return state.shared_revisions(connection).catalogue + 1 if dialect_of(connection).one_writer else None


def _create(connection: Connection, columns: Lists) -> tuple[dict[str, int], list[str]]:
    """The ids of the items that no other writer created first, and the names of those that a deletion hid."""
    if not (count := len(columns["name"])):
        return {}, []
    if revision := _next_revision(connection):
        columns = {**columns, "revision": [revision] * count}
    created = dialect_of(connection).add_named(connection, items, columns)
    state.catalogue_changed(connection)
    return created, deletions.apply_hidings(connection, list(created))


def ensure(connection: Connection, names: Sequence[str]) -> Ints:
    """The ids of the items, creating those that are missing."""
    ids = _ids(connection, names)
    ids |= _create(connection, {"name": [name for name in names if name not in ids]})[0]
    if len(ids) < len(names):
        ids |= _ids(connection, [name for name in names if name not in ids])
    return np.array([ids[name] for name in names], np.int32)


def write(
    connection: Connection,
    changes: Sequence[Change],
    *,
    replace: bool = False,
    show_missing: bool = False,
    kinds: Mapping[str, FeatureType] | None = None,
    chosen: Collection[str] = (),
) -> ItemWriteResult:
    """Apply the changes in order, merging by feature unless `replace`.

    `show_missing` shows those of the items that `hide_all_but` hid. `kinds` gives new features their
    type, which is otherwise inferred. Those that are `chosen` keep that type whatever values come.
    """
    changes, stored_features = typed(connection, changes, kinds or {}, chosen)
    by_name = one_for_each_item(changes, replace=replace)
    unlearnt = {name for name, feature in stored_features.items() if feature.filter_only}
    before, created = _lock_or_create(connection, by_name, unlearnt)

    changed, left_bare, faults, after = [], [], {}, None
    for item in before.values():
        try:
            after = _revised(item, by_name[item.name], unlearnt, replace, show_missing)
        except ValueError as error:
            faults[item.name] = str(error)
            continue
        if after != item:
            changed.append(after)
            if after.is_bare and not item.is_bare:
                left_bare.append(item.id)
    if faults:
        places = {change.name: index for index, change in enumerate(changes) if change.name in faults}
        raise refusal(changes, [Fault(faults[name], index, "features") for name, index in places.items()])
    save(connection, changed)
    bare_items.recount(connection, left_bare)
    updated = sum(item.name not in created for item in changed)
    single = {after.name: after} if after and len(by_name) == 1 else {}
    return ItemWriteResult(len(created), updated, len(by_name) - len(created) - updated, single)


def _lock_or_create(
    connection: Connection, by_name: Mapping[str, Change], unlearnt: Set[str]
) -> tuple[dict[str, ItemRow], dict[str, int]]:
    """The items that the changes have yet to be applied to, and the ids of those that were created."""
    # Several items are locked only once all exist, so that the locks are taken in the order of the ids.
    is_locked = len(by_name) == 1 or dialect_of(connection).one_writer
    found = find(connection, list(by_name), lock=True) if is_locked else {}
    if len(found) == len(by_name):
        return found, {}
    stored = found if is_locked else _ids(connection, list(by_name))
    new = [change for name, change in by_name.items() if name not in stored]
    created, pending = _create_as_described(connection, new, unlearnt)
    if len(by_name) == 1:  # A single change is answered with its item.
        pending = list(by_name)
    elif not is_locked:
        pending += [name for name in by_name if name not in created]
    return found | find(connection, pending, lock=True) if pending else found, created


def _create_as_described(
    connection: Connection, new: Sequence[Change], unlearnt: Set[str]
) -> tuple[dict[str, int], list[str]]:
    """Returns their ids, and the names of those to look at again, since a deletion hid them or they pass a limit."""
    names = [change.name for change in new]
    titles = [None if change.title is Keep.TITLE else change.title for change in new]
    held = [filled(change.features) for change in new]
    texts = list(map(to_json, held))
    columns: Lists = {
        "name": names,
        "title": titles,
        "features": list(map(bytes.decode, texts)),
        "hidden": [int(change.hidden is True) for change in new],
        "edition": [1 if title or not one.keys() <= unlearnt else 0 for title, one in zip(titles, held, strict=True)],
    }
    created, hidden = _create(connection, columns)
    most, longest = limits.FEATURES_PER_ITEM, limits.FEATURE_BYTES_PER_ITEM
    sizes = zip(names, map(len, held), map(len, texts), strict=True)
    return created, hidden + [name for name, count, length in sizes if count > most or length > longest]


def _revised(item: ItemRow, change: Change, unlearnt: Set[str], replace: bool, show_missing: bool) -> ItemRow:
    """The item gets a new edition if what the model learns from, its `ItemRow.description`, has changed."""
    id_, name, title, held, hidden, missing, edition = item
    merged = merge({} if replace else held, change.features)
    new_title = title if change.title is Keep.TITLE else change.title
    if change.hidden is not None or (show_missing and missing):
        hidden, missing = bool(change.hidden), False
    edition += (new_title or None) != (title or None) or (
        merged != held and any(merged.get(one) != held.get(one) for one in {*merged, *held} - unlearnt)
    )
    return ItemRow(id_, name, new_title, merged, hidden, missing, edition)


def save(connection: Connection, changed: Iterable[ItemRow]) -> int:
    """Store items that exist, and that no other writer can be changing. Returns how many."""
    count = 0
    for chunk in batched(changed, _CHUNK, strict=False):
        columns: dict[str, Sequence[Any]] = dict(zip(_SAVED, zip(*chunk, strict=True), strict=True))
        columns["features"] = list(map(bytes.decode, map(to_json, columns["features"])))
        # A single row is not worth the query that finds the next revision.
        columns["revision"] = [_next_revision(connection) if len(chunk) > 1 else None] * len(chunk)
        direct.run_for_each(connection, _SAVE, columns)
        state.catalogue_changed(connection)
        count += len(chunk)
    return count


def _hide(connection: Connection, statement: Update, values: Sequence[str] | Sequence[int]) -> int:
    if count := direct.run(connection, statement, list_parameters(values)):
        state.catalogue_changed(connection)
    return count


def hide(connection: Connection, name: str) -> None:
    if not _hide(connection, _HIDE_NAMED, [name]):
        # The item may be created meanwhile, which recording waits for.
        deletions.record_hiding(connection, name)
        _hide(connection, _HIDE_NAMED, [name])


def hide_all_but(connection: Connection, names: Sequence[str]) -> int:
    """Hide every item that is not named. Returns how many were newly hidden."""
    shown = connection.execute(select(items.c.name, items.c.id).where(~items.c.hidden)).all()
    kept = set(names)
    return _hide(connection, _HIDE_MISSING, [id_ for name, id_ in shown if name not in kept])


def purge(connection: Connection, name: str) -> None:
    """Erase an item with its ratings and interactions, in a transaction that runs alone."""
    if (item := _ids(connection, [name]).get(name)) is None:
        deletions.record_purge(connection, name, None)
        return
    # Going through the users lets the primary keys serve, so that no index by item has to be kept up.
    everyone, log = select(t.users.c.id), t.interaction_log
    rated, interacted = (
        connection.execute(
            delete(table)
            .where(table.c.user.in_(everyone), table.c.item == item)
            .returning(table.c.user, table.c.at, count)
        ).all()
        for table, count in ((t.ratings, literal(1)), (t.interactions, t.interactions.c.count))
    )
    user_ids = [user for user, _, _ in interacted]
    connection.execute(delete(log).where(in_list(log.c.user), log.c.item == item), list_parameters(user_ids))
    users.changed(connection, [user for user, _, _ in rated], ratings=-1)
    users.changed(connection, user_ids, interactions=-np.array([count for _, _, count in interacted]))
    latest = max((at for _, at, _ in (*rated, *interacted) if at is not None), default=None)
    deletions.record_purge(connection, name, latest)
    bare_items.forget_picks(connection, item=item)
    state.count_erasure(connection)
    scrub_after_commit(connection)
    emptied = {"name": None, "title": None, "features": "{}", "hidden": True, "revision": None}
    connection.execute(update(items).where(items.c.id == item).values(**emptied, edition=items.c.edition + 1))
    state.catalogue_changed(connection)
