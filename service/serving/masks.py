"""The rows that pass recently used conditions, kept across revisions of the catalogue.

A change of the catalogue only adds to a log. A mask catches up with the log when it is next used.
"""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from priorly.model.data import Bools, Features, Ints, ModelError
from priorly.model.data.date_order import AmbiguousDates
from priorly.model.lists import conditions
from priorly.model.lists.columns import Column, ListedLabels, RowColumn
from priorly.model.lists.conditions import Comparison, Disjunction
from priorly.model.lists.spec import Where
from priorly.service.serving.catalogue import Catalogue
from priorly.service.serving.filters import Filters, explained
from priorly.service.serving.kept_columns import ChangedItem, KeptColumn
from priorly.service.serving.placement import Placement
from priorly.service.serving.versioned import VersionedArray

MOST_LOGGED = 1_000
"""The changed items that the log holds. A mask that falls further behind is worked out anew."""
MOST_MASKS, MOST_BYTES = 512, 64 * 2**20
_BYTES_A_ROW = 2.25
"""A mask's `VersionedArray` has the memory of two versions, each with room to grow."""
_MOST_LABELS = 5_000
"""When a label comes or goes, a comparison is tested again on every label. With more, its mask is dropped."""


@dataclass(slots=True)
class _Mask:
    conditions: list[Comparison | Disjunction]
    columns: dict[str, tuple[KeptColumn, Column]]
    """By feature. The second has the labels that were in use when the conditions were last tested."""
    rows: VersionedArray
    step: int
    first_step: int
    """An earlier view may have items in rows that were empty when the mask was made."""


class RowMasks:
    """For views that follow from each other by logged changes, each with its `step`. Safe across threads.

    A view may get an answer that is newer than itself. No pass over the catalogue and no query holds the lock.
    """

    def __init__(self, filters: Filters, size: int) -> None:
        self._filters, self._size, self._lock = filters, size, threading.Lock()
        self.step = self._moved_at = 0
        """The number of changed items so far."""
        self._log: deque[ChangedItem] = deque(maxlen=MOST_LOGGED)
        self._masks: OrderedDict[str, _Mask] = OrderedDict()
        self._columns: dict[str, KeptColumn] = {}
        self._row_columns: dict[str, tuple[KeptColumn, int, RowColumn]] = {}

    def record(self, changed: Sequence[ChangedItem], size: int, *, has_moved: bool) -> None:
        """`size` is the number of rows now, and `has_moved` says whether any item has another row, or its first."""
        with self._lock:
            self._log.extend(changed)
            self.step, self._size = self.step + len(changed), size
            if has_moved:
                self._moved_at = self.step

    def get(self, where: Where, step: int) -> Bools | None:
        """The mask, if it is kept and can be brought up to date. It may have more rows than the caller's model."""
        key = str(where)
        with self._lock:
            if (mask := self._masks.get(key)) is None or step < mask.first_step:
                return None
            if mask.step != self.step and not self._catch_up(mask):
                del self._masks[key]
                return None
            self._masks.move_to_end(key)
            return mask.rows.array

    def compute(self, where: Where, user: Features, catalogue: Catalogue, placement: Placement, step: int) -> Bools:
        """By a pass over the catalogue. The mask is kept unless it depends on the user or on the time."""
        with explained():
            parsed = [conditions.parse(condition, catalogue.features) for condition in where]
            comparisons = list(conditions.comparisons(parsed))
            kept = {name: self._column(name, catalogue, step) for name in {one.name for one in comparisons}}
            columns = {name: self._whole(column) for name, column in kept.items()}
            by_id = conditions.passing(parsed, columns.__getitem__, len(catalogue), time.time(), user)
        found = by_id.take(placement.ids.array)
        if not any(map(_varies, comparisons)):
            tested = {name: (column, _without_entries(columns[name])) for name, column in kept.items()}
            mask = _Mask(parsed, tested, VersionedArray.of(found), step, min(step, self._moved_at))
            with self._lock:
                self._masks[str(where)] = mask
                while len(self._masks) > min(MOST_MASKS, max(1, MOST_BYTES / (_BYTES_A_ROW * self._size + 1))):
                    self._masks.popitem(last=False)
        return found

    def listed_labels(self, name: str, catalogue: Catalogue, step: int) -> ListedLabels:
        return self._column(name, catalogue, step).labels

    def row_column(self, name: str, catalogue: Catalogue, rows: Ints, step: int) -> RowColumn:
        """`rows` is by id. It is kept until an item moves, or gets another value of the feature."""
        kept = self._column(name, catalogue, step)
        made_of, made_at, found = self._row_columns.get(name, (None, 0, None))
        if found is None or made_of is not kept or made_at < kept.changed_at or min(made_at, step) < self._moved_at:
            whole = self._whole(kept)
            found = RowColumn(whole, rows[catalogue.known(whole.items)])
            self._row_columns[name] = kept, step, found
        return found

    def _column(self, name: str, catalogue: Catalogue, step: int) -> KeptColumn:
        """At least as new as the view that has this catalogue and step."""
        with self._lock:
            if (kept := self._columns.get(name)) and self._advance(kept):
                return kept
        column = self._filters.column(catalogue, name)
        kept = KeptColumn(name, column, catalogue.listable_at(catalogue.known(column.items)), step)
        with self._lock:
            # The type may have changed since, and then the log's values are of another.
            if column.kind is catalogue.features[name].kind and self._advance(kept):
                if (other := self._columns.get(name)) and self._advance(other):
                    return other
                self._columns[name] = kept
        return kept

    def _whole(self, kept: KeptColumn) -> Column:
        with self._lock:
            whole, pending, in_use = kept.whole, dict(kept.pending), kept.labels.column.in_use
        if not pending:
            return whole if whole.in_use is in_use else replace(whole, in_use=in_use)
        updated = replace(whole.updated(pending.items()), in_use=in_use)
        with self._lock:
            if kept.whole is whole:
                kept.whole = updated
                kept.pending = {id_: held for id_, held in kept.pending.items() if pending.get(id_, kept) is not held}
        return updated

    def _since(self, step: int) -> list[ChangedItem] | None:
        """None if the log no longer goes back that far."""
        if (count := self.step - step) > len(self._log):
            return None
        return list(islice(reversed(self._log), count))[::-1]

    def _advance(self, kept: KeptColumn) -> bool:
        if kept.step != self.step:
            if (changed := self._since(kept.step)) is None:
                return False
            for step, item in enumerate(changed, kept.step + 1):
                kept.apply(item, step)
            kept.step = self.step
        return True

    def _catch_up(self, mask: _Mask) -> bool:
        is_touched = self._moved_at > mask.step
        for name, (kept, tested) in mask.columns.items():
            if self._columns.get(name) is not kept or not self._advance(kept):
                return False
            is_touched |= kept.changed_at > mask.step
            if kept.labels.column.in_use is not tested.in_use:
                if not _mean_the_same(mask.conditions, name, tested, kept.labels.column):
                    return False
                mask.columns[name] = kept, _without_entries(kept.labels.column)
        if is_touched:
            if (changed := self._since(mask.step)) is None:
                return False
            items = list({item.row: item for item in changed}.values())
            columns = {name: _column_of(items, name, tested) for name, (_, tested) in mask.columns.items()}
            passes = conditions.passing(mask.conditions, columns.__getitem__, len(items), 0)
            mask.rows = mask.rows.changed(np.array([item.row for item in items], np.int64), passes, self._size)
        mask.step = self.step
        return True


def _varies(comparison: Comparison) -> bool:
    """Whether it depends on the user or on the time."""
    times = (text for part in comparison.value.split("|") if (text := part.strip()).lower().startswith("now"))
    with suppress(AmbiguousDates):
        is_timed = any(conditions.read_span(text, 0) != conditions.read_span(text, 1) for text in times)
        return is_timed or comparison.value.startswith(conditions.USER)
    return True


def _without_entries(column: Column) -> Column:
    return replace(column, items=np.empty(0, np.int64), values=np.empty(0))


def _column_of(items: Sequence[ChangedItem], name: str, like: Column) -> Column:
    """Of these items alone, numbered from 0. Conditions mean on it what they mean on `like`."""
    encoded = [like.encoded(item.features.get(name)) for item in items]
    places = np.array([place for place, values in enumerate(encoded) for _ in values], np.int64)
    values = np.array([value for values in encoded for value in values], float)
    if like.has_labels:  # a label that came and went before the column was read has no place in `in_use`
        is_known = values < len(like.in_use)
        places, values = places[is_known], values[is_known]
    return Column(like.kind, places, values, like.labels, like.in_use)


def _mean_the_same(parsed: Sequence[Comparison | Disjunction], name: str, old: Column, new: Column) -> bool:
    """Whether the comparisons on a feature can still be made, and pass the same of the labels that have stayed."""
    if len(new.in_use) > _MOST_LABELS:
        return False
    stayed = old.in_use & new.in_use[: len(old.in_use)]

    def passed(comparison: Comparison, column: Column) -> bytes:
        return conditions.passing([comparison], lambda _: column.of_labels(stayed), len(stayed), 0).tobytes()

    try:
        return all(passed(one, old) == passed(one, new) for one in conditions.comparisons(parsed) if one.name == name)
    except ModelError:
        return False
