"""One feature of every item, as arrays that conditions are tested on."""

import math
import threading
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Bools, FeatureType, FeatureValue, Floats, Ints
from priorly.model.data.feature_dates import read_period
from priorly.model.data.features import read_number
from priorly.model.data.spelled_dates import read_spelled_date
from priorly.model.data.times import iso_seconds

_ADDING = threading.Lock()


def fold(label: str) -> str:
    """The form in which labels are compared: case, spaces at the ends and the encoding of accents do not count."""
    return unicodedata.normalize("NFC", label.casefold()).replace("\xa0", " ").strip()


class Labels:
    """Folded labels, numbered as they come. They only grow, so the versions of a column share them.

    A label is read as a number or a date only when a condition first needs that, and only once.
    """

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.codes: dict[str, int] = {}
        self._numbers: Floats = np.empty(0)
        self._dates: Floats = np.empty((0, 2))

    def add(self, label: str) -> int:
        if (text := fold(label)) not in self.codes:
            with _ADDING:
                if text not in self.codes:
                    self.texts.append(text)
                    self.codes[text] = len(self.codes)
        return self.codes[text]

    def numbers(self, count: int) -> Floats:
        """Of the first `count` labels; NaN for one that is no number."""
        numbers = self._numbers = self._extended(self._numbers, count, read_number)
        return numbers[:count]

    def dates(self, count: int) -> Floats:
        """Of the first `count` labels, a row each as `read_spelled_date` gives it. A year or a month is its start."""
        dates = self._dates = self._extended(self._dates, count, self._date)
        return dates[:count]

    def _date(self, text: str) -> tuple[float, float]:
        return (period.start,) * 2 if (period := read_period(text)) else read_spelled_date(text)

    def _extended(self, read: Floats, count: int, reader: Callable[[str], object]) -> Floats:
        if count <= len(read):
            return read
        return np.concatenate([read, np.array([reader(text) for text in self.texts[len(read) : count]], float)])


@dataclass(frozen=True)
class Column:
    """An entry for each value that an item has, and so several for a list of labels."""

    kind: FeatureType
    items: Ints
    values: Floats
    """A number, a date's epoch seconds, or a label's code."""
    labels: Labels
    in_use: Bools
    """By code: whether any item has that label now."""

    @classmethod
    def empty(cls, kind: FeatureType) -> Column:
        return cls(kind, np.empty(0, np.int64), np.empty(0), Labels(), np.empty(0, bool))

    def updated(self, changes: Iterable[tuple[int, FeatureValue | None]]) -> Column:
        """With each of these items given a value of the column's type, or none."""
        replaced, items, values = [], [], []
        for item, held in changes:
            replaced.append(item)
            for value in self.encoded(held):
                items.append(item)
                values.append(value)
        kept = ~np.isin(self.items, replaced)
        all_items = np.concatenate([self.items[kept], np.array(items, np.int64)])
        all_values = np.concatenate([self.values[kept], np.array(values, float)])
        in_use = np.zeros(len(self.labels.texts), bool)
        if self.has_labels:
            in_use[all_values.astype(np.intp)] = True
        return Column(self.kind, all_items, all_values, self.labels, in_use)

    def encoded(self, held: FeatureValue | None) -> list[float]:
        """The entries of an item that holds this."""
        return [self._encode(value) for value in ([held] if isinstance(held, str | int | float) else held or ())]

    def of_labels(self, wanted: Bools) -> Column:
        """A column in which each wanted label is held by an item numbered as its code. Conditions mean the same."""
        codes = np.flatnonzero(wanted)
        return replace(self, items=codes, values=codes.astype(float))

    @property
    def has_labels(self) -> bool:
        return self.kind not in (FeatureType.NUMBER, FeatureType.DATE)

    def code(self, label: str) -> int | None:
        """None unless some item has the label."""
        code = self.labels.codes.get(fold(label), len(self.in_use))
        return code if code < len(self.in_use) and self.in_use[code] else None

    def _encode(self, value: float | str) -> float:
        if self.has_labels:
            return self.labels.add(str(value))
        if isinstance(value, str):
            return iso_seconds(value) if self.kind is FeatureType.DATE else math.nan
        return value


class RowColumn:
    """A column in the model's rows, in which one row's values are quick to find."""

    def __init__(self, column: Column, rows: Ints) -> None:
        """`rows` has the row of each of the column's entries, or `UNKNOWN_ITEM`."""
        order = np.argsort(rows, kind="stable")
        order = order[(rows[order] != UNKNOWN_ITEM) & ~np.isnan(column.values[order])]
        self._rows, self._values = rows[order], column.values[order]

    def values_of(self, row: int) -> set[float]:
        start, end = self._rows.searchsorted([row, row + 1])
        return set(self._values[start:end].tolist())

    def rows_with(self, values: Sequence[float]) -> Ints:
        return np.asarray(self._rows[np.isin(self._values, values)])


@dataclass(frozen=True, eq=False)
class ListedLabels:
    """Which labels of a column are held by an item that can be listed. The column's entries play no part."""

    column: Column
    is_listed: Bools
    """By code."""
    unheld: dict[str, list[str]] = field(default_factory=dict)
    """What the notes have found so far, by a condition's value."""

    @classmethod
    def of(cls, column: Column, listable: Bools) -> ListedLabels:
        """`listable` is by entry."""
        is_listed = np.zeros_like(column.in_use)
        if column.has_labels:
            is_listed[column.values[listable].astype(np.intp)] = True
        return cls(column, is_listed)

    def __contains__(self, label: str) -> bool:
        return (code := self.column.code(label)) is not None and bool(self.is_listed[code])
