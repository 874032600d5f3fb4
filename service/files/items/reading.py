"""Read and check a table of items."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from priorly.model.data import FeatureType
from priorly.model.data.features import Value
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.errors import Invalid
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.markup import has_tags, html_to_text
from priorly.service.files.cells.text import notes_on_ids
from priorly.service.files.formats.reader import as_text
from priorly.service.files.items.columns import Cells, ItemCells, check_for_totals, read_ids, read_texts
from priorly.service.files.items.feature_columns import FeatureFinder
from priorly.service.files.items.feature_values import FeatureValues
from priorly.service.files.items.variants import ProductRows
from priorly.service.files.layouts.layout import Layout
from priorly.service.files.layouts.words import NO, YES
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.values import check_title
from priorly.service.store.features import FeatureRow, how_to_retype
from priorly.service.store.item_changes import Change, Keep

_BOOLEANS = dict.fromkeys(YES.split(), True) | dict.fromkeys(NO.split(), False)


@dataclass(frozen=True)
class ParsedItems:
    changes: list[Change]
    features: FeatureValues
    named: list[str]
    """Every id in the file, those of bad rows too."""
    has_nameless_rows: bool
    repeated: int
    """The rows that were joined to another, or that are of a variant whose product the file lacks."""
    bad_rows: BadRows
    notes: list[str]


def read_items(
    layout: Layout, item_cells: ItemCells, options: ImportOptions, stored_features: Mapping[str, FeatureRow]
) -> ParsedItems:
    count = len(item_cells.lines)
    bad_rows = item_cells.bad_rows(layout, options)

    def cells_of(role: str) -> Cells:
        return item_cells.first_filled(layout.columns.get(role, ()))

    written = dict.fromkeys(range(count)) | cells_of("item")
    # A variant that names its parent needs no id of its own.
    written |= {row: "-" for row, parent in cells_of("parent").items() if parent and written[row] is None}
    ids, written_titles = read_ids(written, bad_rows), cells_of("title")
    rows = ProductRows(ids, layout, item_cells)
    notes = _notes_on_rows(rows, layout, written_titles, bad_rows)
    titles = read_texts(rows.join(written_titles), _read_title, limits.TITLE_LENGTH, bad_rows)
    if layout.is_shop:
        titles = {
            row: title and (html_to_text if has_tags(title) else html.unescape)(title) for row, title in titles.items()
        }
    hidden = bad_rows.convert(rows.join(cells_of("hidden")), _read_hidden)
    if "hidden" not in layout.roles:
        hidden = _hidden_by_status(layout, item_cells, rows, options, notes)
    if not titles.get(count - 1):
        check_for_totals(ids, bad_rows, "an item")
    _check_titles_are_whole(layout, item_cells, bad_rows)

    finder = FeatureFinder(layout, item_cells, rows, options)
    features = FeatureValues(finder.find(titles), stored_features, bad_rows, _retyping)
    if features.filter_only:
        notes.insert(0, f"Kept for filters only, and not learnt from: {', '.join(features.filter_only)}.")
    described = features.take(rows)
    _check_number_of_features(rows, described, bad_rows)

    good = rows.are_good(bad_rows, "item")
    fields = rows.by_item(titles, Keep.TITLE), described, rows.by_item(hidden)
    changes = list(compress(map(Change, rows.first_rows, *fields, strict=True), good))
    notes = [*finder.notes, *features.notes, *notes, *notes_on_ids(rows.first_rows, "item")]
    repeated = count - len(changes) - bad_rows.count
    return ParsedItems(changes, features, list(rows.first_rows), len(ids) < count, repeated, bad_rows, notes)


def _notes_on_rows(rows: ProductRows, layout: Layout, titles: Cells, bad_rows: BadRows) -> list[str]:
    """Says that rows were joined. Refuses the file if most of those seem to be of different items."""
    notes, table = rows.notes("item"), bad_rows.table
    if "parent" not in layout.roles and any("variation" in row.values() for row in layout.header.rows):
        notes.append(
            "Each variation is an item of its own. To join them to their products, name the column of parents with "
            f"{bad_rows.options.flag('columns', 'parent=NAME')}."
        )
    if not (disagreeing := rows.disagreeing(titles)):
        return notes
    one, other, *_ = disagreeing[0]
    cause = f"the item {quoted(rows.ids[one])} has the titles {quoted(titles[one])} and {quoted(titles[other])}"
    lost = sum(len(group) - 1 for group in disagreeing)
    if lost >= max(2, len(rows.ids) / 2) and "item" not in layout.named and not layout.export:
        raise Invalid(
            f"{layout.describe(layout.roles['item'])} of {table.name} would merge different items: {cause}. "
            f"Name a column of ids with {bad_rows.options.flag('columns', 'item=NAME')}, or name this one to insist."
        )
    return [*notes, f"Titles that differ from the item's first were dropped ({lost:,}): {cause}."]


def _hidden_by_status(
    layout: Layout, item_cells: ItemCells, rows: ProductRows, options: ImportOptions, notes: list[str]
) -> Cells:
    """A shop's drafts are hidden, and are shown again once a file has them as published."""
    hidden: dict[str, bool] = {}
    for column, rule in layout.statuses:
        for row, cell in rows.join(item_cells[column]).items():
            if text := as_text(cell):
                hidden[rows.ids[row]] = hidden.get(rows.ids[row], False) or rule.matches(text)
    if count := sum(hidden.values()):
        notes.append(f"Hidden, since they are drafts or not on show in the shop: {count:,}.")
    for column in () if layout.statuses else layout.header.usual("status state poststatus"):
        if any(type(cell) is str and cell.lower() == "draft" for cell in item_cells[column].values()):
            notes.append(
                f"{layout.describe(column)} has drafts, and is kept as a feature. To hide items, give the file a "
                f"column `hidden`, or name this one with {options.flag('columns', 'status=NAME')}."
            )
    return {rows.first_rows[id_]: value for id_, value in hidden.items()}


def _check_titles_are_whole(layout: Layout, item_cells: ItemCells, bad_rows: BadRows) -> None:
    """Where no header says how wide a row is, a few rows with one more cell show an unquoted separator."""
    last = len(layout.names) - 1
    if "title" not in layout.roles or not (separator := item_cells.table.separator) or layout.names[last]:
        return
    longer = [row for row, cell in item_cells[last].items() if cell is not None]
    if last not in layout.used and len(item_cells[last]) <= len(item_cells.lines) / 2:
        cause = f"it has more cells than most: is there a {separator!r} that needs quotes?"
        bad_rows.add_each(dict.fromkeys(longer, cause))


def _check_number_of_features(
    rows: ProductRows, described: Sequence[Mapping[str, Value | None]], bad_rows: BadRows
) -> None:
    most = limits.FEATURES_PER_ITEM
    crowded = (
        row
        for row, given in zip(rows.first_rows.values(), described, strict=True)
        if len(given) > most and sum(value is not None for value in given.values()) > most
    )
    bad_rows.add_each(dict.fromkeys(crowded, f"an item has at most {most} features"))


def _retyping(name: str, kind: FeatureType) -> str:
    return f"convert what is stored with {how_to_retype(name, json.dumps(kind))}"


def _read_title(cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        raise ValueError(f"a title is text, not {quoted(cell)}")
    return None if (text := as_text(cell)) is None else check_title(text)


def _read_hidden(cell: Any) -> bool | None:
    if (text := as_text(cell)) is not None and text.lower() not in _BOOLEANS:
        raise ValueError(f"`hidden` is true or false, not {quoted(text)}")
    return None if text is None else _BOOLEANS[text.lower()]
