"""Rows of numbers as a record array, sent by the database in one value or one for each column.

Row by row, the driver's objects would be most of a history's cost, and SQLite's would trade the GIL for each.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Double, Integer, case, cast, func, literal_column, select

from priorly.service.store.database import Database
from priorly.service.store.records import Query, layout, packed, unpacked


def fetch_records(database: Database, query: Query, parameters: Mapping[str, Any]) -> NDArray[np.void]:
    """In any order. NULL is NaN."""
    if not database.dialect.in_process:
        return unpacked(query, database.fetch_direct(packed(query), parameters)[0][0])
    statement, record = _as_texts(query)
    count, *texts = database.fetch_direct(statement, parameters)[0]
    records = np.empty(count, record)
    for name, text in zip(record.names or (), texts if count else (), strict=False):
        if text.count("nan") == count:
            records[name] = np.nan
        else:
            records[name] = np.fromstring(text, float if "." in text or "n" in text else np.int64, sep=",")
    return records


@lru_cache
def _as_texts(query: Query) -> tuple[Query, np.dtype[np.void]]:
    columns = [_exact(column) if isinstance(column.type, Double) else column for column in query.subquery().c]
    return select(func.count(), *map(func.group_concat, columns)), np.dtype(layout(query.selected_columns))


def _exact(column: ColumnElement[float]) -> ColumnElement[Any]:
    """A whole number is far quicker to write and to read. For any other, `quote` gives as many digits as it needs."""
    whole = cast(column, Integer)
    return case((column.is_(None), literal_column("'nan'")), (column == whole, whole), else_=func.quote(column))
