"""The names of features. A name is known for good once used, with its type."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from priorly.model.data import Kind
from priorly.service import limits
from priorly.service.errors import Invalid, NotFound
from priorly.service.store import state
from priorly.service.store.dialect import dialect_of
from priorly.service.store.tables import features


class Feature(NamedTuple):
    kind: Kind
    filter_only: bool


def known(connection: Connection) -> dict[str, Feature]:
    rows = connection.execute(select(features)).all()
    return {name: Feature(Kind(kind), filter_only) for name, kind, filter_only in sorted(map(tuple, rows))}


def declare(connection: Connection, kinds: Mapping[str, Kind]) -> dict[str, Feature]:
    """Add the names that are new. Returns all that are known: another writer may have typed one first."""
    if kinds:
        rows = [{"name": name, "kind": kind.value} for name, kind in sorted(kinds.items())]
        connection.execute(dialect_of(connection).insert(features).on_conflict_do_nothing(), rows)
        state.catalogue_changed(connection)
    declared = known(connection)
    if len(declared) > limits.FEATURE_NAMES:
        raise Invalid(
            f"A catalogue has at most {limits.FEATURE_NAMES:,} feature names. "
            "Put tags in one list of labels, not in a feature each."
        )
    return declared


def set_filter_only(connection: Connection, name: str, filter_only: bool) -> Feature:
    statement = update(features).where(features.c.name == name).values(filter_only=filter_only)
    if (kind := connection.scalar(statement.returning(features.c.kind))) is None:
        raise NotFound(f"No item has had a feature {name!r}. Known: {', '.join(known(connection)) or 'none'}.")
    state.catalogue_changed(connection)
    return Feature(Kind(kind), filter_only)
