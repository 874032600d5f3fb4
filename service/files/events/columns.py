"""The columns of a table of events, collected so that each distinct text is read only once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from priorly.model.data import Bools, Floats, Ints
from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.categorical import CategoryEncoder, concatenate_and_free
from priorly.service.files.cells.text import is_missing, unescape_cell
from priorly.service.files.cells.times import TimeColumn
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.options import ImportOptions

_NO_TIME = ("", "NULL", "0000-00-00 00:00:00")


@dataclass(frozen=True)
class EncodedColumn:
    """Each row's text is `texts[codes[row]]`: None if it is blank."""

    codes: Ints
    texts: list[str | None]

    @classmethod
    def constant(cls, text: str | None, count: int) -> "EncodedColumn":
        return cls(np.broadcast_to(np.int32(0), count), [text])

    def __getitem__(self, row: int) -> str | None:
        return self.texts[int(self.codes[row])]

    def where(self, test: Callable[[str | None], bool]) -> Bools:
        passed = np.array([test(text) for text in self.texts], bool)
        if passed.all() or not passed.any():
            return np.full(len(self.codes), passed.any())
        return passed[self.codes]

    def map(self, rewrite: Callable[[str], str | None]) -> "EncodedColumn":
        return EncodedColumn(self.codes, [text and rewrite(text) for text in self.texts])

    def take(self, rows: Ints) -> "EncodedColumn":
        return EncodedColumn(self.codes[rows], self.texts)

    def replaced(self, rows: Bools, other: "EncodedColumn") -> "EncodedColumn":
        """With the other column's texts in those rows."""
        return EncodedColumn(np.where(rows, other.codes + len(self.texts), self.codes), self.texts + other.texts)

    def or_else(self, other: "EncodedColumn") -> "EncodedColumn":
        return self.replaced(~self.where(bool), other)

    def convert(
        self, rows: Bools, convert: Callable[[str | None], float], bad_rows: BadRows, advice: str | None = None
    ) -> Floats:
        """Each code's value. Where `convert` raises ValueError it is NaN, and its rows among `rows` are bad."""
        values, causes = np.full(len(self.texts), np.nan), {}
        for code, text in enumerate(self.texts):
            try:
                values[code] = convert(text)
            except ValueError as error:
                causes[code] = str(error)
        if causes:
            bad_rows.add(rows & np.isin(self.codes, list(causes)), lambda row: causes[self.codes[row]], advice)
        return values

    def varies_within(self, groups: Ints, rows: Bools) -> Bools:
        """The rows, among `rows`, of the groups in which this column has two different texts."""
        rows = rows & self.where(bool)
        frame = pl.DataFrame({"group": groups[rows], "text": pl.Series(self.texts, dtype=pl.String)[self.codes[rows]]})
        varying = np.zeros(len(rows), bool)
        varying[rows] = frame.select(pl.col("text").n_unique().over("group") > 1).to_series().to_numpy()
        return varying


class EventColumns:
    """Reads the table once, and holds the columns that the layout uses."""

    def __init__(
        self, table: TableReader, layout: Layout, options: ImportOptions, advance: Callable[[float], None]
    ) -> None:
        self.layout, self.options, self.times = layout, options, TimeColumn(options)
        timed = layout.columns.get("time", ())
        wanted = layout.used.difference(timed, layout.columns.get("title", ())).union(layout.columns["item"])
        encoders = {column: CategoryEncoder() for column in wanted}
        lines, malformed, count = [], dict[int, str](), 0
        for chunk in table.chunks(layout.start, len(layout.names), list({*encoders, *timed})):
            for column, encoder in encoders.items():
                encoder.add(chunk.columns[column])
            times = [chunk.columns[column] for column in timed] or [pl.Series(dtype=pl.String).clear(len(chunk.lines))]
            self.times.add(reduce(lambda time, other: time.replace(_NO_TIME, None).fill_null(other), times))
            malformed |= {count + row: cause for row, cause in chunk.faults.items()}
            lines.append(chunk.lines)
            if (count := count + len(chunk.lines)) > limits.RATINGS:
                raise TooLarge(f"{table.name} has more than {limits.RATINGS:,} rows, which is the limit. Split it.")
            advance(table.fraction_read())

        self.count = count
        self.bad_rows = BadRows(table, layout, concatenate_and_free(lines, np.uint32), options)
        self.bad_rows.add_each(malformed)
        self._columns = {}
        for column, encoder in encoders.items():
            codes, raw = encoder.finish()
            texts = [unescape_cell(text) if table.names is None else text or None for text in raw]
            self._columns[column] = EncodedColumn(codes, texts)
        self.first_lines = self._find_first_lines() if "order" in layout.roles else None
        """In a file of orders: for each row, the first of its order. Only that may have the customer and the time."""

    def __getitem__(self, column: int) -> EncodedColumn:
        return self._columns[column]

    def of(self, role: str) -> EncodedColumn:
        """The first of the role's columns that is not blank, row by row."""
        columns = [self[column] for column in self.layout.columns.get(role, ())]
        return reduce(EncodedColumn.or_else, columns or [EncodedColumn.constant(None, self.count)])

    def _find_first_lines(self) -> Ints:
        orders = self.of("order")
        _, first, places = np.unique(orders.codes, return_index=True, return_inverse=True)
        return np.where(orders.where(is_missing), np.arange(self.count), first[places])

    def filled_from_order(self, column: EncodedColumn) -> EncodedColumn:
        return column if self.first_lines is None else column.or_else(column.take(self.first_lines))
