"""A feature's column, kept up by the changed items alone, with no query."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Features, FeatureValue
from priorly.model.lists.columns import Column, ListedLabels


class ChangedItem(NamedTuple):
    id: int
    row: int
    features: Features
    is_listable: bool


class KeptColumn:
    """It is not safe across threads. A *step* is a number that rises with each change of the catalogue."""

    def __init__(self, name: str, column: Column, listable: Bools, step: int) -> None:
        """`listable` is by entry. `column` is as it was at `step`, or newer."""
        self.name, self.step, self.changed_at = name, step, step
        self.whole = column
        """With every item, but for the changes in `pending`."""
        self.pending: dict[int, FeatureValue | None] = {}
        self.labels = ListedLabels.of(column, listable)
        """It is replaced only when a label comes or goes, and its `column.in_use` only if that is for all items."""
        order = np.argsort(column.items, kind="stable")
        self._items, self._values, self._listable = column.items[order], column.values[order], listable[order]
        self._since: dict[int, tuple[list[float], bool]] = {}
        codes = column.values.astype(np.intp) if column.has_labels else np.empty(0, np.intp)
        # By code: the entries that have the label, of all items and of the listable ones.
        self._held: list[int] = np.bincount(codes, minlength=len(column.in_use)).tolist()
        self._listed: list[int] = np.bincount(codes[listable[: len(codes)]], minlength=len(column.in_use)).tolist()

    def apply(self, item: ChangedItem, step: int) -> None:
        held = item.features.get(self.name)
        values, (old, was_listable) = self.whole.encoded(held), self._entries_of(item.id)
        if values == old and (item.is_listable == was_listable or not values):
            return
        self._since[item.id] = values, item.is_listable
        if values != old:
            self.pending[item.id], self.changed_at = held, step
        if self.whole.has_labels:
            self._count(old, was_listable, -1)
            self._count(values, item.is_listable, 1)
            self._relabel([int(code) for code in {*old, *values}])

    def _entries_of(self, id_: int) -> tuple[list[float], bool]:
        if id_ in self._since:
            return self._since[id_]
        start, end = self._items.searchsorted((id_, id_ + 1)).tolist()
        return self._values[start:end].tolist(), end > start and bool(self._listable[start])

    def _count(self, codes: list[float], is_listable: bool, by: int) -> None:
        for code in map(int, codes):
            for counts, gain in ((self._held, by), (self._listed, by * is_listable)):
                counts.extend([0] * (code + 1 - len(counts)))
                counts[code] += gain

    def _relabel(self, codes: list[int]) -> None:
        column, is_listed = self.labels.column, self.labels.is_listed
        in_use, now_listed = _flags(column.in_use, self._held, codes), _flags(is_listed, self._listed, codes)
        if in_use is not column.in_use or now_listed is not is_listed:
            self.labels = ListedLabels(replace(column, in_use=in_use), now_listed)


def _flags(flags: Bools, counts: list[int], codes: list[int]) -> Bools:
    """Whether each count is positive. It is `flags` itself unless one of `codes` has changed that."""
    if len(flags) == len(counts) and all(flags[code] == (counts[code] > 0) for code in codes):
        return flags
    flags = np.concatenate([flags, np.zeros(len(counts) - len(flags), bool)])
    flags[codes] = [counts[code] > 0 for code in codes]
    return flags
