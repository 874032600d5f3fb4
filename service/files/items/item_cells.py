"""The cells of a table of items, collected by column, and which of those columns are features."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from priorly.model.data import FeatureType
from priorly.model.data.text import quoted
from priorly.service.errors import TooLarge
from priorly.service.files import limits
from priorly.service.files.cells.text import unescape_cell
from priorly.service.files.formats.reader import TableReader, as_text
from priorly.service.files.items.features import is_nested
from priorly.service.files.layouts.finder import Layout
from priorly.service.files.layouts.names import normalise_name

_YEAR_IN_TITLE = re.compile(r"\((\d{4})(?:[-–]\d*)?\)(?: \(V\))?\s*$")

Cells = dict[int, Any]
"""One column, by the position of the row. A row that does not name the column is left out; a blank is None."""


@dataclass
class ItemCells:
    """All the cells of a table, without its empty rows."""

    lines: list[int] = field(default_factory=list)
    """Each row's line in the file."""
    columns: dict[int, Cells] = field(default_factory=lambda: defaultdict(dict))
    malformed: dict[int, str] = field(default_factory=dict)
    """For each row that could not be split into cells, the cause."""


class FeatureCells(NamedTuple):
    """One feature's cells. `kind` is set if a known export fixes it, and `as_sent` if they are in the API's form."""

    header: str
    cells: Cells
    kind: FeatureType | None = None
    as_sent: bool = False


def collect_cells(
    table: TableReader, layout: Layout, advance: Callable[[float], None], only: Collection[str] | None = None
) -> ItemCells:
    """Read all rows. With `only`, keep the first row of each of those items, and only a known export's columns."""
    item_cells, pending = ItemCells(), set(only or ())
    kept = (
        {layout.column(name) for name in layout.export.features} | set(layout.roles.values())
        if layout.export
        else set()
    )
    # A workbook leaves out the blank cells at the end of a row. In text, a short line leaves the rest unset.
    blanks = dict.fromkeys(range(len(layout.names))) if table.sheet else {}
    for line, cells, fault, _ in table.rows(layout.start, len(layout.names)):
        if table.names is None:
            cells = blanks | {column: unescape_cell(cell) for column, cell in cells.items()}
            if len(cells) == 1 and cells[0] and len(layout.names) > 1:
                fault = f"it has 1 cell, not {len(layout.names)}"
        if only is not None:
            if fault or (name := as_text(cells.get(layout.roles["item"]))) not in pending:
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


def find_feature_columns(
    table: TableReader, layout: Layout, item_cells: ItemCells, titles: Cells, notes: list[str]
) -> list[FeatureCells]:
    export, found = layout.export, list[FeatureCells]()
    columns = {
        column: cells for column, cells in sorted(item_cells.columns.items()) if column not in layout.roles.values()
    }
    flags = {layout.names.index(flag): flag for flag in export.flags} if export else {}
    renamed = {layout.column(header): feature for header, feature in export.features.items()} if export else {}
    for column, cells in columns.items():
        header = layout.names[column] if column < len(layout.names) else ""
        if column in renamed:
            found.append(FeatureCells(renamed[column][0], cells, renamed[column][1]))
        elif header == "features" and any(isinstance(cell, dict) for cell in cells.values()):
            nested: dict[str, Cells] = defaultdict(dict)
            for row, cell in cells.items():
                for name, value in cell.items() if isinstance(cell, dict) else ():
                    nested[name][row] = value
            table.check_width(len(nested))
            found += [FeatureCells(name, values, as_sent=True) for name, values in nested.items()]
        elif table.names is not None and is_nested(list(cells.values())):
            notes.append(f"{quoted(header)} holds objects, so it was left out.")
        elif header and column not in flags:
            found.append(FeatureCells(header, cells))
        elif not export and any(cell is not None for cell in cells.values()):
            notes.append(f"Column {column + 1} has no name, so it was left out.")
    if flags:
        genres = {
            row: "|".join(flag for column, flag in flags.items() if columns[column].get(row) == "1") or None
            for row in titles
        }
        found.append(FeatureCells("genres", genres, FeatureType.LABELS))
    if export and export.year_in_title and "year" not in {normalise_name(header) for header, *_ in found}:
        years = {row: match[1] for row, title in titles.items() if (match := _YEAR_IN_TITLE.search(title or ""))}
        found.append(FeatureCells("year", years, FeatureType.NUMBER))
    return found
