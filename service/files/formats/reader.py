"""The interface of all formats: the first rows, to find the layout, and then all rows, by row or by column."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from priorly.model.data import Ints
from priorly.service.errors import TooLarge
from priorly.service.files import limits

ROWS_AT_ONCE = 50_000


class Row(NamedTuple):
    """`cells` are by column number, and lack those that a record does not name."""

    line: int
    cells: Mapping[int, Any]
    fault: str | None = None
    height: int = 1
    """How many lines the row takes, since a quoted cell can hold line ends."""


@dataclass(frozen=True)
class ColumnChunk:
    """Some columns of some rows, as text. `faults` has the rows that could not be split into cells, by position."""

    lines: Ints
    columns: Mapping[int, pl.Series]
    faults: Mapping[int, str] = field(default_factory=dict)


class TableReader(ABC):
    name: str
    unit = "line"
    """The word for a place in the file, as in "line 7" or "row 7", for messages."""
    names: list[str] | None = None
    """The columns' names, in formats that name columns and type values. In JSON they grow as new keys are read."""
    head: list[Row]
    """The first rows that are not empty, as text."""
    separator: str | None = None
    sheet: str | None = None
    notes: Sequence[str] = ()

    @abstractmethod
    def rows(self, start: int, width: int) -> Iterator[Row]:
        """The rows from the line `start` on. A line of text with more than `width` cells is faulty."""

    def chunks(self, start: int, width: int, columns: Sequence[int]) -> Iterator[ColumnChunk]:
        rows = self.rows(start, width)
        while (chunk := chunk_of(islice(rows, ROWS_AT_ONCE), columns)).lines.size:
            yield chunk

    @abstractmethod
    def fraction_read(self) -> float: ...

    def check_width(self, width: int) -> None:
        if width > limits.COLUMNS:
            raise TooLarge(f"{self.name} has more than {limits.COLUMNS:,} columns or keys, which is the limit.")


def as_text(value: object) -> str | None:
    """A typed value as CSV would have it. Spreadsheets and data frames turn the id 7 into 7.0."""
    if value is None or type(value) is str:
        return value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value)


def chunk_of(rows: Iterable[Row], columns: Sequence[int]) -> ColumnChunk:
    rows = list(rows)
    faults = {place: row.fault for place, row in enumerate(rows) if row.fault}
    texts = {column: text_column([row.cells.get(column) for row in rows], faults) for column in columns}
    return ColumnChunk(np.array([row.line for row in rows], np.uint32), texts, faults)


def text_column(values: list[Any], faults: dict[int, str]) -> pl.Series:
    """The values as text. The positions of lists and objects are added to `faults`."""
    types = set(map(type, values)) - {type(None)}
    if types & {list, dict}:
        places = (place for place, value in enumerate(values) if type(value) in (list, dict))
        faults |= dict.fromkeys(places, "it has a list or an object where a single value belongs")
    if types == {int}:
        return pl.Series([value if value is None else str(value) for value in values], dtype=pl.String)
    if types == {float}:
        return pl.Series(list(map(cache(as_text), values)), dtype=pl.String)
    return pl.Series(values if types <= {str} else list(map(as_text, values)), dtype=pl.String)


def head_of(rows: Iterable[Row]) -> list[Row]:
    texts = (
        Row(
            line,
            {column: text for column, value in cells.items() if (text := (as_text(value) or "").strip())},
            None,
            height,
        )
        for line, cells, _, height in rows
    )
    return list(islice((row for row in texts if row.cells), limits.HEAD_ROWS))
