"""What has happened to the catalogue since one of its revisions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Subquery,
    Table,
    Text,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    true,
)

from priorly.model.data import Scale
from priorly.service.store import bare_items, features, items, state
from priorly.service.store import tables as t
from priorly.service.store.database import Database
from priorly.service.store.features import FeatureRow
from priorly.service.store.items import ItemRow

FEW = 32
"""The most items, and the most confirmations, that `read_few` gives."""


class FeatureTable(NamedTuple):
    rows: dict[str, FeatureRow]
    signature: str | None
    """Changes whenever the rows do."""


class CatalogueChanges(NamedTuple):
    revision: int
    scale: Scale
    features: FeatureTable
    items: Sequence[tuple[int, str | None, str | None, bool, int]]
    """As `items.changed_since` gives them."""
    bare: Sequence[int]
    """The ids of those of `items` that are bare."""
    confirmed: Sequence[int]


def _few_since(table: Table, *columns: str) -> Subquery:
    # The order makes the planner use the index, whatever it believes of the table.
    query = select(*(table.c[name] for name in columns)).where(table.c.revision > bindparam("since", 0, BigInteger))
    return query.order_by(table.c.revision).limit(FEW + 1).subquery()


_COMMA: Any = literal_column("','", Text)
_FEATURE = t.features.c.kind + t.features.c.typed_by + cast(t.features.c.filter_only, Text)
_NAME = cast(func.length(t.features.c.name), Text) + _COMMA + t.features.c.name
_SIGNATURE = select(func.aggregate_strings(_FEATURE + _COMMA + _NAME, _COMMA))
_CONFIRMED = select(func.aggregate_strings(cast(_few_since(t.confirmed_items, "item").c.item, Text), _COMMA))
_ITEMS = _few_since(t.items, *ItemRow._fields)
_FEW_CHANGES = select(
    t.state.c.catalogue_revision,
    t.state.c.scale_low,
    t.state.c.scale_high,
    _SIGNATURE.scalar_subquery(),
    _CONFIRMED.scalar_subquery(),
    *_ITEMS.c,
).select_from(t.state.outerjoin(_ITEMS, true()))


def read(connection: Connection, since: int) -> CatalogueChanges:
    """Any number of changes, without the items' features. It needs a snapshot."""
    return CatalogueChanges(
        state.shared_revisions(connection).catalogue,
        state.get_scale(connection),
        FeatureTable(features.every(connection), connection.scalar(_SIGNATURE)),
        items.changed_since(connection, since),
        *bare_items.changed_since(connection, since),
    )


def read_few(database: Database, since: int, known: FeatureTable) -> tuple[CatalogueChanges, list[ItemRow]] | None:
    """The changes and the changed items, in one query. None if they are many, or the features are no longer `known`."""
    rows = database.fetch_direct(_FEW_CHANGES, {"since": since})
    revision, low, high, signature, confirmations, first = rows[0][:6]
    confirmed = [int(id_) for id_ in confirmations.split(",")] if confirmations else []
    if len(rows) > FEW or len(confirmed) > FEW or signature != known.signature:
        return None
    changed = [] if first is None else [items.item_of(row[5:]) for row in rows]
    heads = [(item.id, item.name, item.title, item.hidden, item.edition) for item in changed]
    bare = [item.id for item in changed if item.is_bare]
    return CatalogueChanges(revision, Scale(low, high), known, heads, bare, confirmed), changed
