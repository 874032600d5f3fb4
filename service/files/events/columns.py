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
from priorly.service.files.cells.categorical import CategoryEncoder
from priorly.service.files.cells.spooled import Mask, Spooled, SpoolWriter, blockwise, either
from priorly.service.files.cells.text import is_missing, unescape_cell
from priorly.service.files.cells.times import TimeColumn
from priorly.service.files.events.partitions import Partitions
from priorly.service.files.formats.reader import TableReader
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.options import ImportOptions

_NO_TIME = ("", "NULL", "0000-00-00 00:00:00")


@dataclass(frozen=True)
class EncodedColumn:
    """Each row's text is `texts[codes[row]]`: None if it is blank."""

    codes: Spooled
    texts: list[str | None]

    @classmethod
    def constant(cls, text: str | None, count: int) -> "EncodedColumn":
        return cls(Spooled.full(count, np.int32(0)), [text])

    def __getitem__(self, row: int) -> str | None:
        return self.texts[int(self.codes[row])]

    def where(self, test: Callable[[str | None], bool]) -> Mask:
        return self.codes.look_up(np.fromiter(map(test, self.texts), bool, len(self.texts)))

    def map(self, rewrite: Callable[[str], str | None]) -> "EncodedColumn":
        return EncodedColumn(self.codes, [text and rewrite(text) for text in self.texts])

    def replaced(self, rows: Mask, other: "EncodedColumn") -> "EncodedColumn":
        """With the other column's texts in those rows."""
        return EncodedColumn(either(rows, other.codes + len(self.texts), self.codes), self.texts + other.texts)

    def or_else(self, other: "EncodedColumn") -> "EncodedColumn":
        return self.replaced(~self.where(bool), other)

    def in_use(self, rows: Mask) -> Bools:
        """For each code, whether one of those rows has it."""
        return self.codes.histogram(rows, len(self.texts)) > 0

    def convert(
        self, rows: Mask, convert: Callable[[str | None], float], bad_rows: BadRows, advice: str | None = None
    ) -> Floats:
        """Each code's value. Where `convert` raises ValueError it is NaN, and its rows among `rows` are bad."""
        values, causes = np.full(len(self.texts), np.nan), {}
        for code, text in enumerate(self.texts):
            try:
                values[code] = convert(text)
            except ValueError as error:
                causes[code] = str(error)
        if causes:
            is_bad = self.codes.look_up(np.isin(np.arange(len(values)), list(causes)))
            bad_rows.add(rows & is_bad, lambda row: causes[self.codes[row]], advice)
        return values

    def _canonical_codes(self) -> Spooled:
        """Codes that are the same wherever the texts are."""
        codes = {text: code for code, text in enumerate(self.texts)}
        return self.codes.look_up(np.array([codes[text] for text in self.texts], np.int32))

    def varies_within(self, groups: "EncodedColumn", rows: Mask) -> Mask:
        """The rows, among `rows`, of the groups in which this column has two different texts."""
        rows &= self.where(bool)
        lowest, highest = np.full(len(groups.texts), len(self.texts), np.int32), np.zeros(len(groups.texts), np.int32)
        for group, code in zip(groups.codes.select(rows), self._canonical_codes().select(rows), strict=True):
            np.minimum.at(lowest, group, code)
            np.maximum.at(highest, group, code)
        return rows & groups.codes.look_up(lowest < highest)

    def varies_within_pairs(self, users: "EncodedColumn", items: "EncodedColumn", rows: Mask) -> Mask:
        """The same for each user's rows of one item, which are too many groups to have an entry for each."""
        rows &= self.where(bool)
        varying = [np.empty(0, np.int64)]
        for user, item, code in Partitions(rows, len(users.texts), users.codes, items.codes, self._canonical_codes()):
            pairs = pl.DataFrame({"pair": _pair_keys(user, item), "code": code}).unique()["pair"]
            varying.append(pairs.filter(pairs.is_duplicated()).to_numpy())
        return rows & blockwise(_pair_keys, users.codes, items.codes).is_in(np.concatenate(varying))


def _pair_keys(users: Ints, items: Ints) -> Ints:
    return users.astype(np.int64) << 32 | items


class Orders:
    """The lines of each order, of which only the first may have the customer and the time."""

    def __init__(self, orders: EncodedColumn) -> None:
        self._orders, self._has_order = orders, ~orders.where(is_missing)
        is_seen = np.zeros(len(orders.texts), bool)

        def first_lines(codes: Ints) -> Bools:
            distinct, first = np.unique(codes, return_index=True)
            is_first = np.zeros(len(codes), bool)
            is_first[first], is_seen[distinct] = ~is_seen[distinct], True
            return is_first

        self._is_first = Spooled(map(first_lines, orders.codes.blocks())) & self._has_order

    def of_first_line(self, values: Spooled) -> Spooled:
        """For each row, the value in the first line of its order. A row with no order keeps its own."""
        if not self._is_first.any():
            return values
        by_order = np.zeros(len(self._orders.texts), values.block(0, 0, 0).dtype)
        for orders, firsts in zip(
            self._orders.codes.select(self._is_first), values.select(self._is_first), strict=True
        ):
            by_order[orders] = firsts
        return either(self._has_order, self._orders.codes.look_up(by_order), values)

    def with_first_lines(self, rows: Mask) -> Mask:
        return rows | (self._is_first & self._orders.codes.look_up(self._orders.in_use(rows)))


class EventColumns:
    """Reads the table once, and holds the columns that the layout uses."""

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
