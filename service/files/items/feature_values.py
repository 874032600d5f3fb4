"""Give each feature of a file its name and type, and read its cells."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import polars as pl

from priorly.model.data import FeatureType
from priorly.model.data.feature_dates import format_date
from priorly.model.data.features import Value, is_text, read_number
from priorly.model.data.text import quoted
from priorly.model.data.times import SMALLEST_SECONDS, is_iso
from priorly.service.errors import Invalid
from priorly.service.files.bad_rows import BadRows
from priorly.service.files.cells.markup import is_link
from priorly.service.files.cells.numbers import share_decimal_mark
from priorly.service.files.cells.spooled import Spooled
from priorly.service.files.cells.text import is_no_date
from priorly.service.files.cells.times import TimeColumn
from priorly.service.files.formats.reader import TableReader, as_text
from priorly.service.files.items.columns import Cells
from priorly.service.files.items.feature_columns import FeatureCells
from priorly.service.files.items.features import FeatureColumn, split_type
from priorly.service.files.items.variants import ProductRows
from priorly.service.files.layouts.names import normalise_name
from priorly.service.files.options import ImportOptions
from priorly.service.schemas.values import check_feature_name
from priorly.service.store.features import FeatureRow, holds_the_same

_SHARE_OF_LINKS = 0.8
"""So many of a feature's values must be addresses for it to be one of links. The rest are such as "none"."""


class FeatureValues:
    """The features of one file. `retyping` says how to give a stored feature another type, for messages."""

    def __init__(
        self,
        found: Sequence[FeatureCells],
        stored: Mapping[str, FeatureRow],
        bad_rows: BadRows,
        retyping: Callable[[str, FeatureType], str],
    ) -> None:
        self._retyping = retyping
        self._stored, self._bad_rows, self._options = stored, bad_rows, bad_rows.options
        self._stated = {normalise_name(name): kind for name, kind in self._options.feature_types().items()}
        self._spellings = {normalise_name(name): name for name in stored}
        self.kinds: dict[str, FeatureType] = {}
        self.chosen: set[str] = set()
        """The features whose type was stated, rather than inferred from their cells."""
        self.filter_only: list[str] = []
        """The new features that are not to be learnt from."""
        self._values: dict[str, Cells] = {}
        self.notes: list[str] = []

        if unknown := self._stated.keys() - {normalise_name(split_type(feature.header)[0]) for feature in found}:
            flag = self._options.flag("types")
            raise Invalid(f"{flag} names {quoted(min(unknown))}, which is no feature in {bad_rows.table.name}.")
        columns = [self._typed(feature) for feature in found]
        share_decimal_mark([column.numbers for column in columns if column.kind is FeatureType.NUMBER])
        for feature, column in zip(found, columns, strict=True):
            values = self._values[column.name] = self._read(column, feature.cells)
            filled = [value for value in values.values() if value]
            if column.name not in stored and filled and (feature.filter_only or _are_links(filled)):
                self.filter_only.append(column.name)

    def take(self, rows: ProductRows) -> list[dict[str, Value | None]]:
        """Each item's values. They are given only once, so that a large catalogue is not held twice."""
        described: list[dict[str, Value | None]] = [{} for _ in rows.first_rows]
        for name in list(self._values):
            for given, value in rows.paired(described, self._values.pop(name)):
                given[name] = value
        return described

    def _stored_kind(self, name: str) -> FeatureType | None:
        return self._stored[name].kind if self._stored.get(name, FeatureRow()).is_typed else None

    def _typed(self, feature: FeatureCells) -> FeatureColumn:
        table = self._bad_rows.table
        name, marked = split_type(feature.header)
        if not marked and not feature.as_sent and name not in self._stored:
            name = self._spellings.get(normalise_name(name) or name, name)
        _check_name(name, self.kinds, table)
        kind, stored = self._stated.get(normalise_name(name), marked), self._stored_kind(name)
        if kind and stored and not holds_the_same(stored, kind):
            raise Invalid(
                f"The feature {name!r} has the type {stored}. To make it {kind}, rename the column, "
                f"or first {self._retyping(name, kind)}."
            )
        is_filled = any(cell is not None for cell in feature.cells.values())
        if kind or (feature.kind is FeatureType.LABEL and is_filled and not stored):
            self.chosen.add(name)
        column = FeatureColumn(
            name,
            list(feature.cells.values()),
            kind or stored or feature.kind,
            self._options,
            typed=table.names is not None,
            exact=bool(marked) or feature.as_sent,
            lenient=self._bad_rows.layout.is_shop,
            separator=table.separator,
        )
        self.kinds[name] = column.kind
        return column

    def _read(self, column: FeatureColumn, cells: Cells) -> Cells:
        name, flag, advice = column.name, self._options.flag, None
        is_new = not self._stored_kind(name)
        if column.kind is FeatureType.DATE:
            cells = cells | _dates_as_iso(name, cells, self._bad_rows, self._options, self.notes, is_new=is_new)
        if column.kind is FeatureType.NUMBER and is_new:
            advice = f"If a column holds labels and not numbers, say so as in {flag('types', f'{name}=label')}."
        values = self._bad_rows.convert(cells, column.read, f"in {quoted(name)}, ", advice)
        if column.kind is FeatureType.NUMBER and column.numbers.unit:
            self.notes.append(f"{quoted(name)} was read as numbers, in {column.numbers.unit}.")
        if column.not_a_date:
            self.notes.append(
                f"{quoted(name)} was not read as dates, since {quoted(column.not_a_date)} is none. "
                f"To insist, use {flag('types', f'{name}=date')}."
            )
        if column.kind is FeatureType.LABEL and not column.exact:
            texts = [cell for cell in cells.values() if type(cell) is str]
            if any("|" in text for text in texts) and not is_text(texts):
                self.notes.append(
                    f"{quoted(name)} holds a single label, so a|b was not split. "
                    f"For lists, first {self._retyping(name, FeatureType.LABELS)}."
                )
        return values


def _are_links(values: Sequence[Value]) -> bool:
    sample = [value[0] if isinstance(value, list) else value for value in values[:: len(values) // 1000 + 1]]
    return sum(isinstance(value, str) and is_link(value) for value in sample) >= _SHARE_OF_LINKS * len(sample)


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
        read = times.finish(Spooled.of(wanted) & bad_rows.good, bad_rows, math.inf)
    except Invalid as error:
        advice = f" If these are no dates, say {options.flag('types', f'{name}=label')}." if is_new else ""
        raise Invalid(f"The column {quoted(name)}: {error}{advice}") from None
    seconds = np.concatenate(list(read.blocks())).tolist()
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
