"""Bad rows: all are counted, the first few are named, and on request all are written out."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic_core import to_json

from priorly.model.data import Ints
from priorly.service.errors import Fault, Invalid, OutOfScale
from priorly.service.files import limits
from priorly.service.files.cells.spooled import Mask, Spooled
from priorly.service.files.cells.text import escape_cell, unescape_cell
from priorly.service.files.formats.reader import ReshapedTable, TableReader, as_text
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.names import BAD_ROW_COLUMNS
from priorly.service.files.options import ImportOptions


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class BadRows:
    """The rows of a file that failed a check, as a `mask`. Each keeps the first cause that was found."""

    def __init__(self, table: TableReader, layout: Layout, lines: Spooled, options: ImportOptions) -> None:
        self.table, self.layout, self.lines, self.options = table, layout, lines, options
        # Zeros take no memory until they are written to.
        self.mask = np.zeros(len(lines), bool)
        self.count = 0
        self.out_of_scale = False
        self.not_to_skip: str | None = None
        """Why leaving the bad rows out would spoil the others, if it would."""
        self._causes: dict[int, str] = {}
        self._advice: dict[str, None] = {}

    def add(self, rows: Mask | Ints, cause: Callable[[int], str], advice: str | None = None) -> bool:
        """Mark rows, given by a mask or by rising positions. Returns whether any was new."""
        before = self.count
        for marked in rows.true_rows() if isinstance(rows, Spooled) else [rows]:
            places = marked[~self.mask[marked]]
            self.mask[places] = True
            shown = None if self.options.write_bad_rows else max(limits.FAULTS_SHOWN - (self.count - before), 0)
            self._causes |= {row: cause(row) for row in places[:shown].tolist()}
            self.count += len(places)
        if advice and self.count > before:
            self._advice[advice] = None
        return self.count > before

    def add_each(self, causes: dict[int, str], advice: str | None = None) -> None:
        self.add(np.array(sorted(causes), np.intp), causes.__getitem__, advice)

    def convert(
        self, cells: Mapping[int, Any], read: Callable[[Any], Any], prefix: str = "", advice: str | None = None
    ) -> dict[int, Any]:
        """Read a cell of each of some rows. Where `read` raises ValueError the row is bad, and is left out."""
        with suppress(ValueError):
            return dict(zip(cells, map(read, cells.values()), strict=True))
        values, causes = {}, {}
        for row, cell in cells.items():
            try:
                values[row] = read(cell)
            except ValueError as error:
                causes[row] = f"{prefix}{error}"
        self.add_each(causes, advice)
        return values

    @property
    def good(self) -> Mask:
        return ~Spooled.of(self.mask) if self.count else Spooled.full(len(self.mask), True)

    def first(self) -> list[Fault]:
        """The first few faults. Each one's `index` is its line in the file."""
        rows = sorted(self._causes)[: limits.FAULTS_SHOWN]
        return [Fault(f"{self.table.unit} {self.lines[row]}: {self._causes[row]}", self.lines[row]) for row in rows]

    def refuse_unless_skipped(self, good: int) -> None:
        options = self.options
        if options.write_bad_rows:
            options.write_bad_rows(self._as_csv())
        if not self.count or (options.skip_bad and good and not self.not_to_skip):
            return
        first = self.first()
        lines = [f"{self.table.name} has {counted(self.count, 'bad row')}, so nothing was stored."]
        lines += [f"  {fault.detail}" for fault in first]
        if self.count > len(first):
            listing = "" if options.write_bad_rows else f", which {options.listing_bad_rows()} lists"
            lines.append(f"  and {self.count - len(first):,} more{listing}")
        lines += [self.layout.note(), *self._advice]
        if options.skip_bad:
            lines.append(self.not_to_skip or "No row is good.")
        elif not self.not_to_skip:
            lines.append(f"Mend the file, or leave such rows out with {options.flag('skip_bad')}.")
        raise (OutOfScale if self.out_of_scale else Invalid)("\n".join(lines), first)

    def _as_csv(self) -> Iterator[bytes]:
        """Each bad row as the file has it, behind its line and its causes. Once mended, this can be imported."""
        causes: dict[int, dict[str, None]] = defaultdict(dict)
        for place, cause in self._causes.items():
            causes[self.lines[place]][cause] = None
        table, start, names = self.table, self.layout.start, self.layout.names
        if isinstance(table, ReshapedTable):
            start, names, table = table.source_start, table.source_names, table.source
        names = table.names or names
        skipped = {*table.nested, *(column for column, name in enumerate(names) if name in BAD_ROW_COLUMNS)}
        header = [name for column, name in enumerate(names) if column not in skipped]
        yield _csv_line([*BAD_ROW_COLUMNS, *header])
        for row in table.rows(start, len(names)) if causes else ():
            if row.line in causes:
                width = max(len(names), max(row.cells, default=0) + 1)
                cells = [_as_cell(row.cells.get(column)) for column in range(width) if column not in skipped]
                cells = cells if table.names else list(map(unescape_cell, cells))
                yield _csv_line([str(row.line), "; ".join(causes[row.line]), *cells])


def _as_cell(value: Any) -> str | None:
    return to_json(value, fallback=str).decode() if isinstance(value, list | dict) else as_text(value)


def _csv_line(cells: Sequence[str | None]) -> bytes:
    csv.writer(line := io.StringIO()).writerow(escape_cell(cell) if cell else "" for cell in cells)
    return line.getvalue().encode(errors="replace")
