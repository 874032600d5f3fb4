"""Read and check a table of items."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from priorly.model.data import FeatureType
from priorly.model.data.feature_dates import format_date
from priorly.model.data.features import Value, is_text, read_number
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.model.data.times import SMALLEST_SECONDS, is_iso
from priorly.service import limits as item_limits
from priorly.service.errors import Invalid, TooLarge
from priorly.service.files import limits
from priorly.service.files.cells import doubts, is_no_date, unguard
from priorly.service.files.faults import Faults
from priorly.service.files.features import Column, is_nested, split_type
from priorly.service.files.formats.table import Table, as_text
from priorly.service.files.layout import Layout, plain
from priorly.service.files.options import Options
from priorly.service.files.times import Times
from priorly.service.schemas.values import check_feature_name, check_title
from priorly.service.store.features import Feature, holds_the_same, how_to_retype
from priorly.service.store.items import Change, Keep

_YEAR_IN_TITLE = re.compile(r"\((\d{4})(?:[-–]\d*)?\)(?: \(V\))?\s*$")
_TOTALS = ("total", "totals", "total:", "grand total", "sum", "average", "summe", "gesamt")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(("false", "no", "n", "f", "0"), False)

Cells = dict[int, Any]
"""One column, by the position of the row. A row that does not name the column is left out; a blank is None."""


@dataclass(frozen=True)
class ItemsRead:
    changes: list[Change]
    kinds: dict[str, FeatureType]
    chosen: set[str]
    """The features whose type was stated, and not told from their cells."""
    named: list[str]
    """Every id in the file, those of bad rows too."""
    has_nameless_rows: bool
    faults: Faults
    notes: list[str]


@dataclass
class Sheet:
    """All the cells of a table, without its empty rows."""

    lines: list[int] = field(default_factory=list)
    columns: dict[int, Cells] = field(default_factory=lambda: defaultdict(dict))
    unsplit: dict[int, str] = field(default_factory=dict)


class _Found(NamedTuple):
    """A feature in the file. `kind` is a known export's. Values that are `as_sent` to the API are not tidied."""

    header: str
    cells: Cells
    kind: FeatureType | None = None
    as_sent: bool = False


def gather(
    table: Table, layout: Layout, advance: Callable[[float], None], only: Collection[str] | None = None
) -> Sheet:
    """With `only`, the first row of each of those items, and of it just what the known export says about the item."""
    sheet, pending = Sheet(), set(only or ())
    kept = (
        {layout.column(name) for name in layout.export.features} | set(layout.roles.values())
        if layout.export
        else set()
    )
    # A workbook leaves out the blank cells at the end of a row. A short line of text says nothing of the rest.
    blanks = dict.fromkeys(range(len(layout.names))) if table.sheet else {}
    for line, cells, fault, _ in table.rows(layout.start, len(layout.names)):
        if table.names is None:
            cells = blanks | {column: unguard(cell) for column, cell in cells.items()}
            if len(cells) == 1 and cells[0] and len(layout.names) > 1:
                fault = f"it has 1 cell, not {len(layout.names)}"
        if only is not None:
            if fault or (name := as_text(cells.get(layout.roles["item"]))) not in pending:
                continue
            pending.remove(name)
            cells = {column: cell for column, cell in cells.items() if column in kept and cell is not None}
        if not fault and all(cell is None for cell in cells.values()):
            continue
        if (row := len(sheet.lines)) == limits.ITEMS:
            raise TooLarge(f"{table.name} has more than {limits.ITEMS:,} items, which is the limit. Split it.")
        sheet.lines.append(line)
        if fault:
            sheet.unsplit[row] = fault
            continue
        for column, cell in cells.items():
            sheet.columns[column][row] = cell
        if not row % 10_000:
            advance(table.fraction_read())
    return sheet


def read_items(table: Table, layout: Layout, sheet: Sheet, options: Options, known: Mapping[str, Feature]) -> ItemsRead:
    count, notes = len(sheet.lines), list[str]()
    faults = Faults(table, np.array(sheet.lines, np.uint32))
    faults.add_each(sheet.unsplit)

    def convert(cells: Cells, read: Callable[[Any], Any], prefix: str = "", way_out: str | None = None) -> Cells:
        values, causes = {}, {}
        for row, cell in cells.items():
            try:
                values[row] = read(cell)
            except ValueError as error:
                causes[row] = f"{prefix}{error}"
        faults.add_each(causes, way_out)
        return values

    def cells_of(role: str) -> Cells:
        return sheet.columns[layout.roles[role]] if role in layout.roles else {}

    names = convert(dict.fromkeys(range(count)) | cells_of("item"), _read_id)
    titles, hidden = convert(cells_of("title"), _read_title), convert(cells_of("hidden"), _read_hidden)

    if table.names is None and names.get(count - 1, "").lower() in _TOTALS and not titles.get(count - 1):
        faults.add_each({count - 1: "it is a row of totals, not an item"})

    features: list[dict[str, Value | None]] = [{} for _ in range(count)]
    kinds: dict[str, FeatureType] = {}
    chosen = set[str]()
    stated, existing = options.kinds(), {plain(name): name for name in known}
    columns = _feature_columns(table, layout, sheet, titles, notes)
    if unknown := set(map(plain, stated)) - {plain(split_type(header)[0]) for header, *_ in columns}:
        raise Invalid(f"{options.flag('types')} names {quoted(min(unknown))}, which is no feature in {table.name}.")
    stated = {plain(name): kind for name, kind in stated.items()}
    for header, cells, usual, as_sent in columns:
        name, marked = split_type(header)
        if not marked and not as_sent and name not in known:
            name = existing.get(plain(name) or name, name)
        _check_name(name, kinds, table)
        kind = stated.get(plain(name), marked)
        stored = known[name].kind if known.get(name, Feature()).is_typed else None
        if kind and stored and not holds_the_same(stored, kind):
            raise Invalid(
                f"The feature {name!r} has the type {stored}. To make it {kind}, rename the column, "
                f"or first convert what is stored with {how_to_retype(name, json.dumps(kind))}."
            )
        if kind or (usual is FeatureType.LABEL and not stored):
            chosen.add(name)
        kind = kind or stored or usual
        column = Column(
            name,
            list(cells.values()),
            kind,
            options,
            typed=table.names is not None,
            exact=bool(marked) or as_sent,
            separator=table.separator,
        )
        kinds[name] = column.kind
        way_out = None
        if column.kind is FeatureType.DATE:
            cells = cells | _respelled(name, cells, faults, options, notes, is_new=not stored)
        if column.kind is FeatureType.NUMBER and not stored:
            way_out = (
                f"If a column holds labels and not numbers, say so as in {options.flag('types', f'{name}=label')}."
            )
        for row, value in convert(cells, column.read, f"in {quoted(name)}, ", way_out).items():
            features[row][name] = value
        if column.kind is FeatureType.NUMBER and column.numbers.unit:
            notes.append(f"{quoted(name)} was read as numbers, in {column.numbers.unit}.")
        if column.not_a_date:
            notes.append(
                f"{quoted(name)} was not read as dates, since {quoted(column.not_a_date)} is none. "
                f"To insist, use {options.flag('types', f'{name}=date')}."
            )
        if column.kind is FeatureType.LABEL and not column.exact:
            texts = [cell for cell in cells.values() if type(cell) is str]
            if any("|" in text for text in texts) and not is_text(texts):
                notes.append(
                    f"{quoted(name)} holds one label an item, so a|b was not split. "
                    f"For lists, use {how_to_retype(name, json.dumps(FeatureType.LABELS))}."
                )

    most = item_limits.FEATURES_PER_ITEM
    crowded = np.array(
        [len(given) > most and sum(v is not None for v in given.values()) > most for given in features], bool
    )
    faults.add(crowded, lambda row: f"an item has at most {most} features")
    notes += doubts(names.values(), "item")
    changes = [
        Change(names[row], titles.get(row, Keep.TITLE), features[row], hidden.get(row))
        for row in np.flatnonzero(~faults.bad).tolist()
    ]
    return ItemsRead(changes, kinds, chosen, list(names.values()), len(names) < count, faults, notes)


def _respelled(name: str, cells: Cells, faults: Faults, options: Options, notes: list[str], *, is_new: bool) -> Cells:
    """In ISO 8601, the dates of a column that are spelled otherwise. They are read as the times of ratings are."""
    texts = {row: as_text(cell) or "" for row, cell in cells.items() if not isinstance(cell, list | dict)}
    if not (texts := {row: text for row, text in texts.items() if not is_iso(text) and not is_no_date(text)}):
        return {}
    times, wanted = Times(options), np.zeros_like(faults.bad)
    wanted[list(texts)] = True
    times.add(pl.Series([texts.get(row) for row in range(len(wanted))], dtype=pl.String))
    try:
        seconds = times.finish(wanted & ~faults.bad, faults, math.inf).tolist()
    except Invalid as error:
        way_out = f" If these are no dates, say {options.flag('types', f'{name}=label')}." if is_new else ""
        raise Invalid(f"The column {quoted(name)}: {error}{way_out}") from None
    notes += [f"{quoted(name)}: {note}" for note in times.notes]

    def is_stray(row: int) -> bool:
        """A small number is left to be refused, since it would pass for a moment of 1970."""
        return not options.date_format and read_number(texts[row]) == seconds[row] < SMALLEST_SECONDS

    good = (row for row in texts if not (faults.bad[row] or math.isnan(seconds[row]) or is_stray(row)))
    return {row: format_date(seconds[row]) for row in good}


def _feature_columns(table: Table, layout: Layout, sheet: Sheet, titles: Cells, notes: list[str]) -> list[_Found]:
    export, found = layout.export, list[_Found]()
    columns = {column: cells for column, cells in sorted(sheet.columns.items()) if column not in layout.roles.values()}
    flags = {layout.names.index(flag): flag for flag in export.flags} if export else {}
    renamed = {layout.column(header): feature for header, feature in export.features.items()} if export else {}
    for column, cells in columns.items():
        header = layout.names[column] if column < len(layout.names) else ""
        if column in renamed:
            found.append(_Found(renamed[column][0], cells, renamed[column][1]))
        elif header == "features" and any(isinstance(cell, dict) for cell in cells.values()):
            nested: dict[str, Cells] = defaultdict(dict)
            for row, cell in cells.items():
                for name, value in cell.items() if isinstance(cell, dict) else ():
                    nested[name][row] = value
            table.check_width(len(nested))
            found += [_Found(name, values, as_sent=True) for name, values in nested.items()]
        elif table.names is not None and is_nested(list(cells.values())):
            notes.append(f"{quoted(header)} holds objects, so it was left out.")
        elif header and column not in flags:
            found.append(_Found(header, cells))
        elif not export and any(cell is not None for cell in cells.values()):
            notes.append(f"Column {column + 1} has no name, so it was left out.")
    if flags:
        genres = {
            row: "|".join(flag for column, flag in flags.items() if columns[column].get(row) == "1") or None
            for row in titles
        }
        found.append(_Found("genres", genres, FeatureType.LABELS))
    if export and export.year_in_title and "year" not in {plain(header) for header, *_ in found}:
        years = {row: match[1] for row, title in titles.items() if (match := _YEAR_IN_TITLE.search(title or ""))}
        found.append(_Found("year", years, FeatureType.NUMBER))
    return found


def _check_name(name: str, taken: Collection[str], table: Table) -> None:
    try:
        check_feature_name(name)
    except ValueError as error:
        raise Invalid(f"The column {quoted(name)} of {table.name} cannot be a feature: {error}. Rename it.") from None
    if name in taken:
        raise Invalid(f"{table.name} has two columns for the feature {quoted(name)}. Rename one.")


def _read_id(cell: Any) -> str:
    if cell is None:
        raise ValueError("the id is missing")
    return check_id(cell if isinstance(cell, list | dict) else as_text(cell))


def _read_title(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        raise ValueError(f"a title is text, not {quoted(cell)}")
    return None if (text := as_text(cell)) is None else check_title(text)


def _read_hidden(cell: Any) -> bool | None:
    if (text := as_text(cell)) is not None and text.lower() not in _BOOLEANS:
        raise ValueError(f"`hidden` is true or false, not {quoted(text)}")
    return None if text is None else _BOOLEANS[text.lower()]
