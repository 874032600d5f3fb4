"""Users' features. A name has the type of its first values, for as long as any user has it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, bindparam, delete, select

from priorly.model.data import FeatureType, Ints
from priorly.model.data.features import FeatureConverter, Value, infer_kind
from priorly.service import limits
from priorly.service.errors import Invalid
from priorly.service.store import item_changes, users
from priorly.service.store.dialect import dialect_of
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.tables import user_features as table

_USERS_AT_ONCE = 5_000
_OF_USERS = select(table.c.user, table.c.name, table.c.value).where(in_list(table.c.user))
_KIND = select(table.c.kind).where(table.c.name == bindparam("name")).limit(1)
_FIRST_NAME = select(table.c.name, table.c.kind).order_by(table.c.name).limit(1)
_NEXT_NAME = _FIRST_NAME.where(table.c.name > bindparam("after"))


class UserWriteResult(NamedTuple):
    created: int
    updated: int


def of_users(connection: Connection, ids: Sequence[int] | Ints) -> dict[int, dict[str, Value]]:
    """A user who has no feature is left out."""
    found: dict[int, dict[str, Value]] = defaultdict(dict)
    for user, name, value in sorted(map(tuple, connection.execute(_OF_USERS, list_parameters(ids)))):
        found[user][name] = from_json(value)
    return dict(found)


def get(connection: Connection, name: str) -> dict[str, Value]:
    return next(iter(of_users(connection, list(users.ids_of(connection, [name]).values())).values()), {})


def kinds(connection: Connection) -> dict[str, FeatureType]:
    """It steps through the index from name to name, so its cost does not grow with the users."""
    found, row = {}, connection.execute(_FIRST_NAME).first()
    while row:
        found[row.name] = FeatureType(row.kind)
        row = connection.execute(_NEXT_NAME, {"after": row.name}).first()
    return found


def scan(connection: Connection) -> Iterator[list[tuple[str, dict[str, Value]]]]:
    """Every user with their features, a piece at a time."""
    after = 0
    while page := users.page(connection, after=after, limit=_USERS_AT_ONCE):
        found, after = of_users(connection, [id_ for id_, _, _ in page]), page[-1][0]
        yield [(name, found.get(id_, {})) for id_, name, _ in page]


def write(
    connection: Connection,
    changes: Mapping[str, Mapping[str, Value | None]],
    *,
    replace: bool = False,
    first_kinds: Mapping[str, FeatureType] | None = None,
) -> UserWriteResult:
    """Create users, or merge features into theirs; None removes one. `first_kinds` are for names with no type yet."""
    ids, is_known = users.lock(connection, list(changes))
    converters = _converters(connection, changes.values(), first_kinds or {})
    changed, pending = list[int](), zip(ids.tolist(), changes.items(), strict=True)
    while piece := list(islice(pending, _USERS_AT_ONCE)):
        held, written = of_users(connection, [id_ for id_, _ in piece]), {}
        for id_, (user, given) in piece:
            try:
                typed = {name: None if one is None else converters[name].conform(one) for name, one in given.items()}
                merged = item_changes.merge({} if replace else held.get(id_, {}), typed, owner="a user")
            except ValueError as error:
                raise Invalid(f"User {user!r}: {error}.".replace("one label an item", "one label a user")) from None
            if merged != held.get(id_, {}):
                written[id_] = merged
        _replace(connection, written, {name: converter.kind for name, converter in converters.items()})
        changed += written
    users.changed(connection, np.union1d(np.array(changed, ids.dtype), ids[~is_known]))
    return UserWriteResult(int((~is_known).sum()), int(np.isin(ids[is_known], changed).sum()))


def _converters(
    connection: Connection, changes: Iterable[Mapping[str, Value | None]], first_kinds: Mapping[str, FeatureType]
) -> dict[str, FeatureConverter]:
    values: dict[str, list[Value]] = defaultdict(list)
    for given in changes:
        for name, value in given.items():
            if value is not None:
                values[name].append(value)
    stored = _lock_kinds(connection, values)
    return {
        name: FeatureConverter(name, stored.get(name) or first_kinds.get(name) or infer_kind(held), held)
        for name, held in values.items()
    }


def _lock_kinds(connection: Connection, names: Collection[str]) -> dict[str, FeatureType]:
    """The types of those names that have one. Until this transaction ends, no other can give any of them another.

    The first writer of a name locks it alone. Later ones share the lock, since its last user may lose it meanwhile.
    """

    def read() -> dict[str, FeatureType]:
        stored = {name: FeatureType(kind) for name in names if (kind := connection.scalar(_KIND, {"name": name}))}
        if (new := len(names) - len(stored)) and len(kinds(connection)) + new > limits.FEATURE_NAMES:
            raise Invalid(f"Users have at most {limits.FEATURE_NAMES:,} feature names in all. Put tags in one list.")
        return stored

    stored, held_alone = read(), set[str]()
    while not dialect_of(connection).one_writer:
        held_alone.update(name for name in names if name not in stored)
        dialect_of(connection).lock_names(connection, {name: name in held_alone for name in names})
        if held_alone.union(stored := read()).issuperset(names):
            break
    return stored


def _replace(
    connection: Connection, features: Mapping[int, Mapping[str, Value]], known: Mapping[str, FeatureType]
) -> None:
    """`known` may lack the types of the names that these users have already."""
    removed = delete(table).where(in_list(table.c.user)).returning(table.c.name, table.c.kind)
    types = {**dict(connection.execute(removed, list_parameters(list(features))).all()), **known}
    rows = [
        (user, name, str(types[name]), to_json(value).decode())
        for user, held in features.items()
        for name, value in held.items()
    ]
    if rows:
        columns = dict(zip(table.c.keys(), np.array(rows, object).T, strict=True))
        dialect_of(connection).load(connection, table, columns)
