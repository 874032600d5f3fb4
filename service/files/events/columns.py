"""The columns of a table of events that its layout uses."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import polars as pl

from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.categorical import CategoryEncoder
from priorly.service.files.cells.spooled import SpoolWriter, either
from priorly.service.files.cells.text import unescape_cell
from priorly.service.files.cells.times import TimeColumn
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.events.orders import Orders
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.options import ImportOptions

_NO_TIME = ("", "NULL", "0000-00-00 00:00:00")


class EventColumns:
    """Reads the table once."""

    def __init__(
        self, table: TableReader, layout: Layout, options: ImportOptions, advance: Callable[[float], None]
    ) -> None:
        self.layout, self.options, self.times = layout, options, TimeColumn(options)
        timed = layout.columns.get("time", ())
        wanted = layout.used.difference(timed, layout.columns.get("title", ())).union(layout.columns["item"])
        encoders = {column: CategoryEncoder() for column in wanted}
        lines, malformed, count = SpoolWriter(np.uint32), dict[int, str](), 0
        for chunk in table.chunks(layout.start, len(layout.names), list({*encoders, *timed})):
            for column, encoder in encoders.items():
                encoder.add(chunk.columns[column])
            times = [chunk.columns[column] for column in timed] or [pl.Series(dtype=pl.String).clear(len(chunk.lines))]
            self.times.add(reduce(lambda time, other: time.replace(_NO_TIME, None).fill_null(other), times))
            malformed |= {count + row: cause for row, cause in chunk.faults.items()}
            lines.add(chunk.lines)
            if (count := count + len(chunk.lines)) > limits.RATINGS:
                raise TooLarge(f"{table.name} has more than {limits.RATINGS:,} rows, which is the limit. Split it.")
            advance(table.fraction_read())

        self.count = count
        self.bad_rows = BadRows(table, layout, lines.finish(), options)
        self.bad_rows.add_each(malformed)
        self._columns = {}
        for column, encoder in encoders.items():
            codes, raw = encoder.finish()
            texts = [unescape_cell(text) if table.names is None else text or None for text in raw]
            self._columns[column] = EncodedColumn(codes, texts)
        self.orders = Orders(self.of("order")) if "order" in layout.roles else None

    def __getitem__(self, column: int) -> EncodedColumn:
        return self._columns[column]

    def of(self, role: str) -> EncodedColumn:
        """The first of the role's columns that is not blank, row by row."""
        columns = [self[column] for column in self.layout.columns.get(role, ())]
        return reduce(EncodedColumn.or_else, columns or [EncodedColumn.constant(None, self.count)])

    def filled_from_order(self, column: EncodedColumn) -> EncodedColumn:
        if self.orders is None:
            return column
        return EncodedColumn(
            either(column.where(bool), column.codes, self.orders.of_first_line(column.codes)), column.texts
        )
