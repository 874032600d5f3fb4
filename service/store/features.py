"""The names of features, each with its type. A name is known from its first use until an admin deletes it."""

from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

from sqlalchemy import Connection, delete, select, update

from priorly.model.data import FeatureType
from priorly.service import limits
from priorly.service.errors import Invalid
from priorly.service.store import direct, state, trainings
from priorly.service.store.database import before_commit
from priorly.service.store.dialect import dialect_of
from priorly.service.store.tables import features

_EVERY = select(features)


class TypedBy(StrEnum):
    """Where a feature's type comes from."""

    NOTHING = "nothing"
    """It has been named, but has had no value. Its `kind` is a placeholder."""
    VALUES = "values"
    CHOICE = "choice"
    """An admin or an import stated it, so it never changes by itself."""


class FeatureRow(NamedTuple):
    kind: FeatureType = FeatureType.LABEL
    filter_only: bool = False
    typed_by: TypedBy = TypedBy.NOTHING

    @property
    def is_typed(self) -> bool:
        return self.typed_by is not TypedBy.NOTHING

    @property
    def may_become_text(self) -> bool:
        return self.kind is FeatureType.LABEL and self.typed_by is TypedBy.VALUES


def how_to_retype(name: str, type_: str = "...") -> str:
    """The request that changes a feature's type, for messages."""
    return f'PATCH /v1/admin/features/{quote(name, safe="")} {{"type": {type_}}}'


def every(connection: Connection) -> dict[str, FeatureRow]:
    return {row[0]: _feature(*row[1:]) for row in sorted(direct.fetch(connection, _EVERY))}


@cache
def _feature(kind: str, filter_only: int, typed_by: str) -> FeatureRow:
    return FeatureRow(FeatureType(kind), bool(filter_only), TypedBy(typed_by))


def declare(connection: Connection, kinds: Mapping[str, FeatureType]) -> dict[str, FeatureRow]:
    """Type the features that have no type yet. Returns all that are known: another writer may have typed one first."""
    insert = dialect_of(connection).insert(features)
    statement = insert.on_conflict_do_update(
        index_elements=[features.c.name],
        set_={"kind": insert.excluded.kind, "typed_by": insert.excluded.typed_by},
        where=features.c.typed_by == TypedBy.NOTHING.value,
    )
    rows = [{"name": name, "kind": kinds[name].value, "typed_by": TypedBy.VALUES.value} for name in sorted(kinds)]
    connection.execute(statement, rows)
    state.catalogue_changed(connection)
    return _check_count(connection)


def _check_count(connection: Connection) -> dict[str, FeatureRow]:
    if len(declared := every(connection)) > limits.FEATURE_NAMES:
        raise Invalid(
            f"A catalogue has at most {limits.FEATURE_NAMES:,} feature names. "
            "Put tags in one list of labels, not in a feature each."
        )
    return declared


def put(connection: Connection, name: str, feature: FeatureRow) -> None:
    """Create or replace a feature. Its values are the caller's to convert."""
    row = {"kind": feature.kind.value, "filter_only": feature.filter_only, "typed_by": feature.typed_by.value}
    insert = dialect_of(connection).insert(features).values(name=name, **row)
    connection.execute(insert.on_conflict_do_update(index_elements=[features.c.name], set_=row))
    _check_count(connection)
    state.catalogue_changed(connection)


def holds_the_same(kind: FeatureType, other: FeatureType) -> bool:
    """Whether a feature can go from one type to the other with its values as they are."""
    return kind is other or {kind, other} == {FeatureType.LABEL, FeatureType.TEXT}


def adjust(connection: Connection, name: str, before: FeatureRow, after: FeatureRow) -> None:
    """Give a feature a type that holds the same values. An inferred type never replaces a stated one."""
    statement = update(features).where(features.c.name == name)
    if after.typed_by is not TypedBy.CHOICE:
        statement = statement.where(features.c.typed_by != TypedBy.CHOICE.value)
    connection.execute(statement.values(kind=after.kind.value, typed_by=after.typed_by.value))
    state.catalogue_changed(connection)
    if after.kind is not before.kind and not after.filter_only:
        retrain(connection)


def remove(connection: Connection, name: str) -> None:
    connection.execute(delete(features).where(features.c.name == name))
    state.catalogue_changed(connection)


def retrain(connection: Connection) -> None:
    """Queue a training as the transaction ends, since that takes a lock which a long import must not hold."""
    before_commit(connection, _refit)


def _refit(connection: Connection) -> None:
    trainings.refit(connection, "the features to learn from changed")
