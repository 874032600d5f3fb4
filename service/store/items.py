"""Read the catalogue. `item_writes.py` changes it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Connection, select, true

from priorly.model.data import Ints
from priorly.model.data.features import (
    Value,
)
from priorly.service.store import direct
from priorly.service.store.expressions import in_list, list_parameters
from priorly.service.store.features import FeatureRow
from priorly.service.store.tables import items

_CHUNK = 20_000


class ItemRow(NamedTuple):
    id: int
    name: str
    title: str | None
    features: dict[str, Value]
    hidden: bool
    missing: bool
    edition: int

    @property
    def is_bare(self) -> bool:
        return not (self.title or self.features)

    def description(self, stored_features: Mapping[str, FeatureRow]) -> dict[str, Value]:
        """What the model learns from."""
        learnt = {name: value for name, value in self.features.items() if not stored_features[name].filter_only}
        return learnt | {"title": self.title} if self.title else learnt


_ITEM = select(*(items.c[name] for name in ItemRow._fields))
_NAMED = _ITEM.where(in_list(items.c.name))
_LOCK = _NAMED.order_by(items.c.id).with_for_update(key_share=True)
_NUMBERED = _ITEM.where(in_list(items.c.id)).order_by(items.c.id)


def item_of(row: Any) -> ItemRow:
    return ItemRow(row[0], row[1], row[2], from_json(row[3]), bool(row[4]), bool(row[5]), row[6])


def find(connection: Connection, names: Sequence[str], *, lock: bool = False) -> dict[str, ItemRow]:
    rows = direct.fetch(connection, _LOCK if lock else _NAMED, list_parameters(names))
    return {row[1]: item_of(row) for row in rows}


def scan(connection: Connection) -> Iterator[ItemRow]:
    """Every item, in the order of creation, in bounded memory."""
    return _scan(connection, items.c.name.is_not(None), _CHUNK)


def having(connection: Connection, feature: str, chunk: int = _CHUNK) -> Iterator[ItemRow]:
    """As `scan`, but only the items that have a feature."""
    mentions = items.c.features.contains(to_json(feature).decode(), autoescape=True)
    return (item for item in _scan(connection, mentions, chunk) if feature in item.features)


def _scan(connection: Connection, condition: ColumnElement[bool], chunk: int) -> Iterator[ItemRow]:
    query = _ITEM.where(condition).order_by(items.c.id)
    after = 0
    while rows := connection.execute(query.where(items.c.id > after).limit(chunk)).all():
        yield from map(item_of, rows)
        after = rows[-1][0]


def with_ids(connection: Connection, ids: Sequence[int] | Ints) -> Iterator[ItemRow]:
    for start in range(0, len(ids), _CHUNK):
        rows = connection.execute(_NUMBERED, list_parameters(ids[start : start + _CHUNK]))
        yield from map(item_of, rows.all())


def changed_since(connection: Connection, revision: int) -> Sequence[tuple[int, str | None, str | None, bool, int]]:
    """(id, name, title, hidden, edition) of each item changed after a revision of the catalogue, purged ones too."""
    query = select(items.c.id, items.c.name, items.c.title, items.c.hidden, items.c.edition)
    return connection.execute(query.where(items.c.revision > revision if revision else true())).all()


def names(connection: Connection) -> dict[int, str]:
    query = select(items.c.id, items.c.name).where(items.c.name.is_not(None))
    return dict(connection.execute(query).all())
