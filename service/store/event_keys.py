"""The primary key of `ratings` or `interactions` as one integer: 31 bits of user, 29 of item, and 3 of kind."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Integer, Table, cast, select, tuple_

from priorly.model.data import Ints
from priorly.service.store.expressions import list_column

_CHUNK = 100_000
_KINDS, _ITEMS = 2**3, 2**29


def pack(user_ids: Ints, item_ids: Ints, kinds: NDArray[Any] | None = None) -> Ints:
    keys = user_ids.astype(np.int64) << 32
    keys |= item_ids.astype(np.int64) * _KINDS
    return keys if kinds is None else keys | kinds.astype(np.int64)


def unpack(keys: Ints) -> dict[str, Ints]:
    """The columns user, item and kind."""
    return {"user": keys >> 32, "item": keys // _KINDS % _ITEMS, "kind": keys % _KINDS}


def is_listed(table: Table) -> ColumnElement[bool]:
    """Whether a row's key is among those that the statement is run with: see `list_parameters`."""
    key = list_column(BigInteger())
    parts: list[ColumnElement[Any]] = [key // 2**32, key // _KINDS % _ITEMS, key % _KINDS]
    columns = list(table.primary_key)
    return tuple_(*columns).in_(select(*(cast(part, Integer) for part in parts[: len(columns)])))


def in_order(keys: Ints) -> Iterator[Ints]:
    """Row numbers in the order of their keys, a chunk at a time. The rows of one key stay together, in their order."""
    order = np.argsort(keys, kind="stable")
    start = 0
    while start < len(order):
        last_key = keys[order[min(start + _CHUNK, len(order)) - 1]]
        end = int(np.searchsorted(keys, last_key, side="right", sorter=order))
        yield order[start:end]
        start = end
