"""Read and check a table of items."""

import json
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from priorly.model.data import FeatureType
from priorly.model.data.feature_dates import format_date
from priorly.model.data.features import Value, is_text, read_number
from priorly.model.data.ids import check_id
from priorly.model.data.text import quoted
from priorly.model.data.times import SMALLEST_SECONDS, is_iso
from priorly.service import limits as item_limits
from priorly.service.errors import Invalid
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.text import is_no_date, notes_on_ids
from priorly.service.files.cells.times import TimeColumn
from priorly.service.files.formats.reader import TableReader, as_text
from priorly.service.files.items.features import FeatureColumn, split_type
from priorly.service.files.items.item_cells import Cells, ItemCells, find_feature_columns
from priorly.service.files.layouts.finder import Layout
from priorly.service.files.layouts.names import normalise_name
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.values import check_feature_name, check_title
from priorly.service.store.features import FeatureRow, holds_the_same, how_to_retype
from priorly.service.store.items import Change, Keep

_TOTALS = ("total", "totals", "total:", "grand total", "sum", "average", "summe", "gesamt")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(("false", "no", "n", "f", "0"), False)


@dataclass(frozen=True)
class ParsedItems:
    changes: list[Change]
    kinds: dict[str, FeatureType]
    chosen: set[str]
    """The features whose type was stated, rather than inferred from their cells."""
    named: list[str]
    """Every id in the file, those of bad rows too."""
    has_nameless_rows: bool
    bad_rows: BadRows
    notes: list[str]


def read_items(
    table: TableReader,
    layout: Layout,
    item_cells: ItemCells,
    options: ImportOptions,
    stored_features: Mapping[str, FeatureRow],
) -> ParsedItems:
    count, notes = len(item_cells.lines), list[str]()
    bad_rows = BadRows(table, np.array(item_cells.lines, np.uint32))
    bad_rows.add_each(item_cells.malformed)

    def convert(cells: Cells, read: Callable[[Any], Any], prefix: str = "", advice: str | None = None) -> Cells:
        values, causes = {}, {}
        for row, cell in cells.items():
            try:
                values[row] = read(cell)
            except ValueError as error:
                causes[row] = f"{prefix}{error}"
        bad_rows.add_each(causes, advice)
        return values

    def cells_of(role: str) -> Cells:
        return item_cells.columns[layout.roles[role]] if role in layout.roles else {}

    names = convert(dict.fromkeys(range(count)) | cells_of("item"), _read_id)
    titles, hidden = convert(cells_of("title"), _read_title), convert(cells_of("hidden"), _read_hidden)

    if table.names is None and names.get(count - 1, "").lower() in _TOTALS and not titles.get(count - 1):
        bad_rows.add_each({count - 1: "it is a row of totals, not an item"})

    features: list[dict[str, Value | None]] = [{} for _ in range(count)]
    kinds: dict[str, FeatureType] = {}
    chosen = set[str]()
    stated, existing = options.kinds(), {normalise_name(name): name for name in stored_features}
    columns = find_feature_columns(table, layout, item_cells, titles, notes)
    if unknown := set(map(normalise_name, stated)) - {normalise_name(split_type(header)[0]) for header, *_ in columns}:
        raise Invalid(f"{options.flag('types')} names {quoted(min(unknown))}, which is no feature in {table.name}.")
    stated = {normalise_name(name): kind for name, kind in stated.items()}
    for header, cells, usual, as_sent in columns:
        name, marked = split_type(header)
        if not marked and not as_sent and name not in stored_features:
            name = existing.get(normalise_name(name) or name, name)
        _check_name(name, kinds, table)
        kind = stated.get(normalise_name(name), marked)
        stored = stored_features[name].kind if stored_features.get(name, FeatureRow()).is_typed else None
        if kind and stored and not holds_the_same(stored, kind):
            raise Invalid(
                f"The feature {name!r} has the type {stored}. To make it {kind}, rename the column, "
                f"or first convert what is stored with {how_to_retype(name, json.dumps(kind))}."
            )
        if kind or (usual is FeatureType.LABEL and not stored):
            chosen.add(name)
        kind = kind or stored or usual
        column = FeatureColumn(
            name,
            list(cells.values()),
            kind,
            options,
            typed=table.names is not None,
            exact=bool(marked) or as_sent,
            separator=table.separator,
        )
        kinds[name] = column.kind
        advice = None
        if column.kind is FeatureType.DATE:
            cells = cells | _dates_as_iso(name, cells, bad_rows, options, notes, is_new=not stored)
        if column.kind is FeatureType.NUMBER and not stored:
            advice = f"If a column holds labels and not numbers, say so as in {options.flag('types', f'{name}=label')}."
        for row, value in convert(cells, column.read, f"in {quoted(name)}, ", advice).items():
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
    bad_rows.add(crowded, lambda row: f"an item has at most {most} features")
    notes += notes_on_ids(names.values(), "item")
    changes = [
        Change(names[row], titles.get(row, Keep.TITLE), features[row], hidden.get(row))
        for row in np.flatnonzero(~bad_rows.mask).tolist()
    ]
    return ParsedItems(changes, kinds, chosen, list(names.values()), len(names) < count, bad_rows, notes)


def _dates_as_iso(
    name: str, cells: Cells, bad_rows: BadRows, options: ImportOptions, notes: list[str], *, is_new: bool
) -> Cells:
    """Rewrite a column's dates that are not ISO 8601. They are read by the same rules as the times of ratings."""
    texts = {row: as_text(cell) or "" for row, cell in cells.items() if not isinstance(cell, list | dict)}
    if not (texts := {row: text for row, text in texts.items() if not is_iso(text) and not is_no_date(text)}):
        return {}
    times, wanted = TimeColumn(options), np.zeros_like(bad_rows.mask)
    wanted[list(texts)] = True
    times.add(pl.Series([texts.get(row) for row in range(len(wanted))], dtype=pl.String))
    try:
        seconds = times.finish(wanted & ~bad_rows.mask, bad_rows, math.inf).tolist()
    except Invalid as error:
        advice = f" If these are no dates, say {options.flag('types', f'{name}=label')}." if is_new else ""
        raise Invalid(f"The column {quoted(name)}: {error}{advice}") from None
    notes += [f"{quoted(name)}: {note}" for note in times.notes]

    def is_stray(row: int) -> bool:
        """Whether it is a small number. As epoch seconds that would be in 1970, so it is left to be refused."""
        return not options.date_format and read_number(texts[row]) == seconds[row] < SMALLEST_SECONDS

    good = (row for row in texts if not (bad_rows.mask[row] or math.isnan(seconds[row]) or is_stray(row)))
    return {row: format_date(seconds[row]) for row in good}


def _check_name(name: str, taken: Collection[str], table: TableReader) -> None:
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
