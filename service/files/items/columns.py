"""The cells of a table of items or users, collected by column."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from priorly.model.data.ids import check_id
from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.spooled import Spooled
from priorly.service.files.cells.text import TOTALS, unescape_cell
from priorly.service.files.formats.archives import SourceFile
from priorly.service.files.formats.reader import TableReader, as_text, dig
from priorly.service.files.layouts.finder import find_layout
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.recognition import TableKind
from priorly.service.files.layouts.selection import select_table
from priorly.service.files.options import ImportOptions

Cells: TypeAlias = dict[int, Any]
"""One column, by the position of the row. A row that does not name the column is left out; a blank is None."""


def is_blank(cell: Any) -> bool:
    return cell is None or cell in ("", []) or cell != cell


def read_id(cell: Any) -> str:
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
            cells |= {row: cell for row, cell in self[column].items() if is_blank(cells.get(row))}
        return cells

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
            raise TooLarge(f"{table.name} has more than {limits.ITEMS:,} rows, which is the limit. Split it.")
        item_cells.lines.append(line)
        if fault:
            item_cells.malformed[row] = fault
            continue
        for column, cell in cells.items():
            item_cells.columns[column][row] = cell
        if not row % 10_000:
            advance(table.fraction_read())
    return item_cells
