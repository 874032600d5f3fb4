"""The interface of all formats: the first rows, to find the layout, and then all rows, by row or by column."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
from priorly.service.files.cells.text import unescape_cell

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
    nested: Mapping[int, tuple[int, tuple[str, ...]]] = {}
    """For a column with a dotted name, such as `movie.ids.imdb`: the column that holds it, and the keys down to it."""
    objects: Collection[int] = ()
    """The columns that hold objects, or lists of them."""

    @abstractmethod
    def rows(self, start: int, width: int) -> Iterator[Row]:
        """The rows from the line `start` on. A line of text with more than `width` cells is faulty."""

    def blocks(self, start: int, width: int) -> Iterator[ColumnChunk | Iterable[Row]]:
        """As `rows`, but by column where that is quicker. The rows of a chunk have all their cells, and no fault."""
        yield self.rows(start, width)

    def chunks(self, start: int, width: int, columns: Sequence[int]) -> Iterator[ColumnChunk]:
        rows = self.rows(start, width)
        if self.nested.keys() & columns:
            rows = (row._replace(cells={column: self.cell(row, column) for column in columns}) for row in rows)
        while (chunk := chunk_of(islice(rows, ROWS_AT_ONCE), columns)).lines.size:
            yield chunk

    @abstractmethod
    def fraction_read(self) -> float: ...

    def cell(self, row: Row, column: int) -> Any:
        """A row holds only the outermost cells. This also finds the nested ones."""
        if column not in self.nested:
            return row.cells.get(column)
        outer, keys = self.nested[column]
        return dig(row.cells.get(outer), keys)

    def _find_nested(self, names: list[str], rows: Sequence[Row]) -> None:
        """Add the keys within these rows' objects to `names`, and read the head with them."""
        paths = dict.fromkeys(
            (column, keys)
            for row in rows
            for column, cell in row.cells.items()
            if type(cell) in (dict, list)
            for keys in _paths(cell)
        )
        self.objects = {column for column, _ in paths}
        nested = {}
        for column, keys in sorted(paths, key=lambda path: len(path[1]))[: limits.NESTED_KEYS]:
            if (name := ".".join((names[column], *keys))) not in names:
                nested[len(names)] = column, keys
                names.append(name)
        self.nested = nested
        self.head = head_of(
            row._replace(cells={**row.cells, **{column: self.cell(row, column) for column in nested}}) for row in rows
        )

    def check_width(self, width: int) -> None:
        if width > limits.COLUMNS:
            raise TooLarge(f"{self.name} has more than {limits.COLUMNS:,} columns or keys, which is the limit.")


class ReshapedTable(TableReader):
    """Makes several rows of each row of another table. They all have that row's line."""

    names: list[str]

    def __init__(self, source: TableReader, start: int, source_names: Sequence[str], names: list[str]) -> None:
        self.source, self.source_start, self.source_names, self.names = source, start, source_names, names
        self.name, self.unit, self.sheet, self.notes = source.name, source.unit, source.sheet, source.notes
        self.separator = source.separator
        self.head = head_of(self.rows(1, 0))

    def source_rows(self) -> Iterator[Row]:
        return self.source.rows(self.source_start, len(self.source_names))

    def text(self, row: Row, column: int | None) -> str | None:
        """A cell of one of the source's rows."""
        text = None if column is None else as_text(self.source.cell(row, column))
        return unescape_cell(text) if self.source.names is None else text

    def fraction_read(self) -> float:
        return self.source.fraction_read()


def dig(value: Any, keys: Sequence[str]) -> Any:
    """The value under those keys, or None. Through a list it is the list of them."""
    for depth, key in enumerate(keys):
        if isinstance(value, list):
            return [dig(part, keys[depth:]) for part in value]
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _paths(value: Any, depth: int = 4) -> Iterator[tuple[str, ...]]:
    """The keys down to each value within an object, or within the first of a list of them."""
    if isinstance(value, list) and value:
        value = value[0]
    for key, inner in value.items() if isinstance(value, dict) and depth else ():
        yield from [(key, *keys) for keys in _paths(inner, depth - 1)] or [(key,)]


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
