"""The cells of a table of items or users, collected by column."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import Any

import numpy as np
import polars as pl

from priorly.model.data.ids import ID_LENGTH, check_id
from priorly.model.data.text import CONTROL_CHARACTER
from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.spooled import Spooled
from priorly.service.files.cells.text import MAY_BE_ESCAPED, TOTALS, unescape_cell
from priorly.service.files.formats.archives import SourceFile
from priorly.service.files.formats.reader import ColumnChunk, Row, TableReader, as_text, dig
from priorly.service.files.layouts.finder import find_layout
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.recognition import TableKind
from priorly.service.files.layouts.selection import select_table
from priorly.service.files.options import ImportOptions

type Cells = dict[int, Any]
"""One column, by the position of the row. A row that does not name the column is left out; a blank is None."""


def is_blank(cell: Any) -> bool:
    return cell is None or cell in ("", []) or cell != cell


def read_texts(cells: Cells, read: Callable[[Any], Any], longest: int, bad_rows: BadRows) -> Cells:
    """`BadRows.convert`, for a `read` that keeps any text of 3 to `longest` characters with no control character."""
    are_texts = set(map(type, cells.values())) <= {str, type(None)}
    if not are_texts or CONTROL_CHARACTER.search("".join(filter(None, cells.values()))):
        return bad_rows.convert(cells, read)
    doubtful = {row: cell for row, cell in cells.items() if not (cell and 3 <= len(cell) <= longest)}
    values = cells | (good := bad_rows.convert(doubtful, read))
    for row in doubtful.keys() - good:
        del values[row]
    return values


def read_ids(cells: Cells, bad_rows: BadRows) -> dict[int, str]:
    return read_texts(cells, _read_id, ID_LENGTH, bad_rows)


def _read_id(cell: Any) -> str:
    if cell is None:
        raise ValueError("the id is missing")
    return check_id(cell if isinstance(cell, list | dict) else as_text(cell))


def check_for_totals(ids: Mapping[int, str], bad_rows: BadRows, noun: str) -> None:
    last = len(bad_rows.lines) - 1
    if bad_rows.table.names is None and ids.get(last, "").lower() in TOTALS:
        bad_rows.add_each({last: f"it is a row of totals, not {noun}"})


@dataclass
class ItemCells:
    """All the cells of a table, without its empty rows."""

    table: TableReader
    lines: list[int] = field(default_factory=list)
    """Each row's line in the file."""
    columns: dict[int, Cells] = field(default_factory=lambda: defaultdict(dict))
    malformed: dict[int, str] = field(default_factory=dict)
    """For each row that could not be split into cells, the cause."""

    def __getitem__(self, column: int) -> Cells:
        if column not in self.table.nested:
            return self.columns.get(column, {})
        outer, keys = self.table.nested[column]
        return {row: dig(cell, keys) for row, cell in self[outer].items()}

    def first_filled(self, columns: Collection[int]) -> Cells:
        """For each row, the first of these cells that is not blank."""
        cells: Cells = {}
        for column in columns:
            cells |= (
                {row: cell for row, cell in self[column].items() if is_blank(cells.get(row))} if cells else self[column]
            )
        return cells

    def add(self, line: int, cells: Mapping[int, Any], fault: str | None) -> None:
        row = len(self.lines)
        if fault:
            self.malformed[row] = fault
        elif all(cell is None for cell in cells.values()):
            return
        else:
            for column, cell in cells.items():
                self.columns[column][row] = cell
        self.lines.append(line)

    def add_chunk(self, chunk: ColumnChunk) -> None:
        """Add rows of a text file that have all their cells."""
        lines, *columns = chunk.lines.tolist(), *map(_unescaped, chunk.columns.values())
        if all(None in cells for cells in columns):
            is_filled = list(map(any, zip(*columns, strict=True)))
            lines, *columns = (list(compress(cells, is_filled)) for cells in (lines, *columns))
        rows = list(range(len(self.lines), len(self.lines) + len(lines)))
        for column, cells in zip(chunk.columns, columns, strict=True) if rows else ():
            self.columns[column].update(zip(rows, cells, strict=True))
        self.lines += lines

    def bad_rows(self, layout: Layout, options: ImportOptions) -> BadRows:
        """At first, the malformed ones."""
        found = BadRows(self.table, layout, Spooled.of(np.array(self.lines, np.uint32)), options)
        found.add_each(self.malformed)
        return found


def collect_table(
    sources: Sequence[SourceFile],
    name: str,
    kind: TableKind,
    options: ImportOptions,
    advance: Callable[[float], None] = lambda fraction: None,
) -> tuple[Layout, ItemCells]:
    table, layout = select_table(sources, name, kind, options)
    cells = collect_cells(table, layout, advance)
    # Only now are all the keys of a JSON file known.
    return find_layout(table, kind, options), cells


def collect_cells(
    table: TableReader,
    layout: Layout,
    advance: Callable[[float], None],
    only: Collection[str] | None = None,
    most: int | None = None,
) -> ItemCells:
    """Read all rows, or the first `most`.

    With `only`, keep the first row of each of those items, and only a known export's columns.
    """
    item_cells, width = ItemCells(table), len(layout.names)

    def check_progress() -> None:
        if len(item_cells.lines) > limits.ITEMS:
            raise TooLarge(f"{table.name} has more than {limits.ITEMS:,} rows, which is the limit. Split it.")
        advance(table.fraction_read())

    is_whole = only is None and most is None
    for block in table.blocks(layout.start, width) if is_whole else [islice(table.rows(layout.start, width), most)]:
        if isinstance(block, ColumnChunk):
            item_cells.add_chunk(block)
        else:
            rows = _as_text_rows(table, block, width) if table.names is None else block
            for line, cells, fault, _ in rows if only is None else _first_of_each(rows, layout, only):
                item_cells.add(line, cells, fault)
                if not len(item_cells.lines) % 10_000:
                    check_progress()
        check_progress()
    return item_cells


def _unescaped(texts: pl.Series) -> list[Any]:
    cells = texts.to_list()
    for row in texts.str.contains(MAY_BE_ESCAPED).arg_true().to_list():
        cells[row] = unescape_cell(cells[row])
    return cells


def _as_text_rows(table: TableReader, rows: Iterable[Row], width: int) -> Iterator[Row]:
    # A workbook leaves out the blank cells at the end of a row. In text, a short line leaves the rest unset.
    blanks = dict.fromkeys(range(width)) if table.sheet else {}
    for line, written, fault, _ in rows:
        cells = blanks | {column: unescape_cell(cell) for column, cell in written.items()}
        yield Row(line, cells, f"it has 1 cell, not {width}" if len(cells) == 1 and cells[0] and width > 1 else fault)


def _first_of_each(rows: Iterable[Row], layout: Layout, names: Collection[str]) -> Iterator[Row]:
    pending, features = set(names), layout.export.features if layout.export else ()
    kept = layout.used.union(*map(layout.header.find_all, features))
    for line, cells, fault, _ in rows:
        name = next(filter(None, (as_text(cells.get(column)) for column in layout.columns["item"])), "")
        if not fault and name in pending:
            pending.remove(name)
            yield Row(line, {column: cell for column, cell in cells.items() if column in kept and cell is not None})
