"""Rows of numbers as record arrays, and the one value in which PostgreSQL sends them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Double, Select, func, literal, select
from sqlalchemy.sql.elements import ColumnElement

type Columns = Mapping[str, NDArray[Any]]
type Lists = Mapping[str, Sequence[Any]]
type Query = Select[*tuple[Any, ...]]


def layout(columns: Iterable[ColumnElement[Any]]) -> list[tuple[str, str]]:
    return [(column.name, "f8" if isinstance(column.type, Double) else "i4") for column in columns]


@lru_cache
def packed(query: Query) -> Query:
    """PostgreSQL packs the rows into one value, since a message for each row would be the client's main cost."""
    fields: list[ColumnElement[Any]] = [
        func.float8send(func.coalesce(column, float("nan")))
        if isinstance(column.type, Double)
        else func.int4send(column)
        for column in query.subquery().c
    ]
    return select(func.string_agg(reduce(lambda left, right: left.op("||")(right), fields), literal(b"")))


def unpacked(query: Query, value: bytes | None) -> NDArray[np.void]:
    """The rows in the value of `packed(query)`."""
    sent, native = _record_types(query)
    return np.frombuffer(value or b"", sent).astype(native)


@lru_cache
def _record_types(query: Query) -> tuple[np.dtype[np.void], np.dtype[np.void]]:
    native = np.dtype(layout(query.selected_columns))
    return native.newbyteorder(">"), native
