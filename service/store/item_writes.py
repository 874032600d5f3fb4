"""Create, change, hide and purge items."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from pydantic_core import to_json
from sqlalchemy import Connection, Update, bindparam, delete, false, literal, null, select, true, update

from priorly.model.data import FeatureType, Ints
from priorly.model.data.date_order import AmbiguousDates
from priorly.model.data.features import (
    FeatureConverter,
    FeatureTypeMismatch,
    Value,
    infer_kind,
    is_text,
    outgrows_labels,
)
from priorly.service import limits
from priorly.service.errors import Fault, Invalid
from priorly.service.store import bare_items, deletions, direct, features, state, users
from priorly.service.store import tables as t
from priorly.service.store.database import scrub_after_commit
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.features import FeatureRow, TypedBy
from priorly.service.store.items import ItemRow, find, having
from priorly.service.store.records import Lists
from priorly.service.store.tables import items

_CHUNK = 20_000
_SAMPLE = 1_000
"""The items whose stored labels help to decide whether a feature has become text."""


class Keep(Enum):
    """Marks a title that a change does not set, since None would remove it."""

    TITLE = "keep the title"


class Change(NamedTuple):
    """What to store for an item, already checked by `schemas.values`. A feature that is None is removed."""

    name: str
    title: str | Literal[Keep.TITLE] | None = Keep.TITLE
    features: Mapping[str, Value | None] = {}
    hidden: bool | None = None


@dataclass
class ItemWriteResult:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    stored: Mapping[str, ItemRow] = field(default_factory=dict, compare=False)
    """After a single change: its item by name, as it is now but for its edition."""


_IDS = select(items.c.name, items.c.id).where(in_list(items.c.name))
_SAVE = (
    update(items)
    .where(items.c.id == bindparam("item", None))
    .values({name: bindparam(name, None) for name in ItemRow._fields[2:]} | {"revision": null()})
)
_HIDE = update(items).values(hidden=true(), revision=null())
_HIDE_NAMED = _HIDE.where(in_list(items.c.name), ~items.c.hidden | items.c.missing).values(missing=false())
_HIDE_MISSING = _HIDE.where(in_list(items.c.id), ~items.c.hidden).values(missing=true())


def _ids(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    return dict(direct.fetch(connection, _IDS, list_parameters(names)))


def _create(connection: Connection, columns: Lists) -> tuple[dict[str, int], list[str]]:
    """The ids of the items that no other writer created first, and the names of those that a deletion hid."""
    if not (count := len(columns["name"])):
        return {}, []
    if dialect_of(connection).one_writer:
        # The next revision is certain to be this writer's, which spares it a second write of each row.
        columns = {**columns, "revision": [state.shared_revisions(connection).catalogue + 1] * count}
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
    values: dict[str, list[Value]] = defaultdict(list)
    for change in changes:
        for name, value in change.features.items():
            if value is not None:
                values[name].append(value)
    stored_features = _type_features(connection, values, kinds or {}, chosen, changes)
    changes = _conformed(changes, values, stored_features)

    latest = {change.name: change for change in changes}
    # Several items are locked only once all exist, so that the locks are taken in the order of the ids.
    before, created = find(connection, list(latest), lock=True) if len(latest) == 1 else {}, dict[str, int]()
    if not before:
        created, pending = _create_missing(connection, latest, stored_features)
        if not 1 < len(created) == len(changes):
            counts = Counter(change.name for change in changes)
            pending += [name for name, count in counts.items() if count > 1 or name not in created or len(changes) == 1]
        before = find(connection, pending, lock=True)

    after = dict(before)
    if show_missing:
        after |= {name: item._replace(hidden=False, missing=False) for name, item in before.items() if item.missing}

    def apply(change: Change) -> None:
        if change.name in after:
            after[change.name] = _apply(after[change.name], change, replace)

    _for_each(changes if after else (), apply)
    changed = [item for item in after.values() if item != before[item.name]]
    save(connection, (_with_edition(item, before[item.name], stored_features) for item in changed))
    bare_items.recount(connection, [item.id for item in changed if item.is_bare and not before[item.name].is_bare])
    updated = sum(item.name not in created for item in changed)
    return ItemWriteResult(len(created), updated, len(latest) - len(created) - updated, after)


def _create_missing(
    connection: Connection, by_name: Mapping[str, Change], stored_features: Mapping[str, FeatureRow]
) -> tuple[dict[str, int], list[str]]:
    """Create each missing item as its change describes it. Returns their ids.

    Also returns the names of those that need another look, since a deletion hid them or they pass a limit.
    """
    if stored := _ids(connection, list(by_name)):
        by_name = {name: change for name, change in by_name.items() if name not in stored}
    new, unlearnt = by_name.values(), {name for name, feature in stored_features.items() if feature.filter_only}
    titles = [None if change.title is Keep.TITLE else change.title for change in new]
    held = [_filled(change.features) if None in change.features.values() else change.features for change in new]
    texts = list(map(to_json, held))
    columns: Lists = {
        "name": list(by_name),
        "title": titles,
        "features": list(map(bytes.decode, texts)),
        "hidden": [int(change.hidden is True) for change in new],
        "edition": [1 if title or not unlearnt.issuperset(one) else 0 for title, one in zip(titles, held, strict=True)],
    }
    created, hidden = _create(connection, columns)
    most, longest = limits.FEATURES_PER_ITEM, limits.FEATURE_BYTES_PER_ITEM
    sizes = zip(by_name, map(len, held), map(len, texts), strict=True)
    return created, hidden + [name for name, count, length in sizes if count > most or length > longest]


def _for_each[T](changes: Sequence[Change], step: Callable[[Change], T]) -> list[T]:
    """Raises `Invalid`, which lists the changes for which `step` raised ValueError."""
    outcomes, faults = [], []
    for index, change in enumerate(changes):
        try:
            outcomes.append(step(change))
        except ValueError as error:
            faults.append(Fault(str(error), index, "features"))
    if faults:
        first = changes[faults[0].index or 0].name
        raise Invalid(f"Item {first!r}: {faults[0].detail}.", faults[: limits.FAULTS_SHOWN])
    return outcomes


def _with_edition(item: ItemRow, before: ItemRow, stored_features: Mapping[str, FeatureRow]) -> ItemRow:
    is_new_edition = item.description(stored_features) != before.description(stored_features)
    return item._replace(edition=item.edition + 1) if is_new_edition else item


def save(connection: Connection, changed: Iterable[ItemRow]) -> int:
    """Store items that exist, and that no other writer can be changing. Returns how many."""
    count, pending = 0, iter(changed)
    while rows := [
        {
            "item": item.id,
            "title": item.title,
            "features": to_json(item.features).decode(),
            "hidden": item.hidden,
            "missing": item.missing,
            "edition": item.edition,
        }
        for item in islice(pending, _CHUNK)
    ]:
        direct.run(connection, _SAVE, rows)
        state.catalogue_changed(connection)
        count += len(rows)
    return count


def _type_features(
    connection: Connection,
    values: Mapping[str, list[Value]],
    kinds: Mapping[str, FeatureType],
    chosen: Collection[str],
    changes: Sequence[Change],
) -> dict[str, FeatureRow]:
    """Type the features that are new, and make text of labels that have grown long. Returns all that are known."""
    stored_features = features.every(connection)
    new = {
        name: kinds.get(name) or infer_kind(values.get(name, []))
        for name in {*values, *chosen}
        if not stored_features.get(name, FeatureRow()).is_typed
    }
    if new:
        stored_features = features.declare(connection, new)
    for name in sorted({*values, *chosen}):
        before = after = stored_features[name]
        if name in chosen:
            if features.holds_the_same(before.kind, kinds[name]):
                after = before._replace(kind=kinds[name], typed_by=TypedBy.CHOICE)
        elif name not in new and before.may_become_text and _has_become_text(connection, name, values[name], changes):
            after = before._replace(kind=FeatureType.TEXT)
        if after != before:
            features.adjust(connection, name, before, after)
    return stored_features


def _has_become_text(connection: Connection, name: str, values: Sequence[Value], changes: Sequence[Change]) -> bool:
    if not is_text(texts := {value for value in values if isinstance(value, str)}):
        return False
    replaced = {change.name for change in changes if name in change.features}
    sample = islice(having(connection, name, _SAMPLE), _SAMPLE)
    return outgrows_labels(texts, (str(item.features[name]) for item in sample if item.name not in replaced))


def _filled(given: Mapping[str, Value | None]) -> dict[str, Value]:
    return {name: value for name, value in given.items() if value is not None}


def merge(held: Mapping[str, Value], given: Mapping[str, Value | None], owner: str = "an item") -> dict[str, Value]:
    """The features after a change, in which None removes one. Raises ValueError if they pass a limit."""
    merged = _filled({**held, **given})
    if len(merged) > limits.FEATURES_PER_ITEM:
        raise ValueError(f"{owner} has at most {limits.FEATURES_PER_ITEM} features, not {len(merged)}")
    if len(to_json(merged)) > limits.FEATURE_BYTES_PER_ITEM:
        raise ValueError(f"{owner}'s features take at most {limits.FEATURE_BYTES_PER_ITEM:,} bytes as JSON")
    return merged


def _conformed(
    changes: Sequence[Change], values: Mapping[str, list[Value]], stored_features: Mapping[str, FeatureRow]
) -> Sequence[Change]:
    """The changes with each value in its stored form."""
    every = (FeatureConverter(name, stored_features[name].kind, given) for name, given in values.items())
    converters = {one.name: one for one in every if not _leaves_alone(one, values[one.name])}

    def conform(change: Change) -> Change:
        given = dict(change.features)
        for name, value in change.features.items():
            if value is not None and name in converters:
                given[name] = _conform(converters[name], value)
        return change._replace(features=given)

    return _for_each(changes, conform) if converters else changes


def _leaves_alone(converter: FeatureConverter, values: Sequence[Value]) -> bool:
    """Except among dates, one value of each Python type shows whether all are in their stored form."""
    examples = dict(zip(map(type, values), values, strict=True)).values()
    try:
        return converter.kind is not FeatureType.DATE and all(converter.conform(one) is one for one in examples)
    except ValueError:
        return False


def _conform(converter: FeatureConverter, value: Value) -> Value:
    try:
        return converter.conform(value)
    except AmbiguousDates as error:
        raise ValueError(f"in {converter.name!r}, the date {error}: write it as YYYY-MM-DD") from None
    except FeatureTypeMismatch as error:
        raise ValueError(
            f"{error}: convert it, or change the type with {features.how_to_retype(converter.name)}"
        ) from None


def _apply(item: ItemRow, change: Change, replace: bool) -> ItemRow:
    merged = merge({} if replace else item.features, change.features)
    title = item.title if change.title is Keep.TITLE else change.title
    hidden, missing = (item.hidden, item.missing) if change.hidden is None else (change.hidden, False)
    return ItemRow(item.id, item.name, title, merged, hidden, missing, item.edition)


def _hide(connection: Connection, statement: Update, values: Sequence[str] | Sequence[int]) -> int:
    if count := direct.run(connection, statement, [list_parameters(values)]):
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
