"""The cells of a table of items, collected by column."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeAlias

from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.cells.text import unescape_cell
from priorly.service.files.formats.reader import TableReader, as_text, dig
from priorly.service.files.layouts.layout import Layout

Cells: TypeAlias = dict[int, Any]
"""One column, by the position of the row. A row that does not name the column is left out; a blank is None."""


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
            cells |= {row: cell for row, cell in self[column].items() if cells.get(row) is None}
        return cells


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
    item_cells, pending = ItemCells(table), set(only or ())
    features = layout.export.features if layout.export else ()
    kept = layout.used.union(*map(layout.header.find_all, features))
    # A workbook leaves out the blank cells at the end of a row. In text, a short line leaves the rest unset.
    blanks = dict.fromkeys(range(len(layout.names))) if table.sheet else {}
    for line, cells, fault, _ in islice(table.rows(layout.start, len(layout.names)), most):
        if table.names is None:
            cells = blanks | {column: unescape_cell(cell) for column, cell in cells.items()}
            if len(cells) == 1 and cells[0] and len(layout.names) > 1:
                fault = f"it has 1 cell, not {len(layout.names)}"
        if only is not None:
            name = next(filter(None, (as_text(cells.get(column)) for column in layout.columns["item"])), "")
            if fault or name not in pending:
                continue
            pending.remove(name)
            cells = {column: cell for column, cell in cells.items() if column in kept and cell is not None}
        if not fault and all(cell is None for cell in cells.values()):
            continue
        if (row := len(item_cells.lines)) == limits.ITEMS:
            raise TooLarge(f"{table.name} has more than {limits.ITEMS:,} items, which is the limit. Split it.")
        item_cells.lines.append(line)
        if fault:
            item_cells.malformed[row] = fault
            continue
        for column, cell in cells.items():
            item_cells.columns[column][row] = cell
        if not row % 10_000:
            advance(table.fraction_read())
    return item_cells
