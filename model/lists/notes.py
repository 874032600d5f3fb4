"""Sentences on what the caller of a list probably did not mean.

An item that cannot be listed counts as absent, so that a note gives away nothing that is hidden.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from priorly.model.data import UNKNOWN_ITEM, Features
from priorly.model.data.ids import Id
from priorly.model.lists import conditions
from priorly.model.lists.columns import ListedLabels
from priorly.model.lists.index import ItemIndex
from priorly.model.lists.spec import ListSpec
from priorly.model.model import Model

_MOST_NAMED = 5
_MOST_KEPT = 256


def on_options(model: Model, index: ItemIndex, spec: ListSpec) -> list[str]:
    """What holds for whomever the list is for."""
    notes: list[str] = []
    if spec.candidates is None and not (spec.pin or spec.where or spec.boost or spec.min_ratings):
        return notes
    for what, items in (("candidates", spec.candidates), ("pins", [pin.item_id for pin in spec.pin])):
        if items is not None and len(items) and (absent := _absent(index, items)):
            notes.append(f"These {what} are unknown, or cannot be listed: {_some(absent)}.")
    for name, sign, value in _comparisons(index, spec):
        is_literal = sign in ("=", "!=") and not value.startswith(conditions.USER)
        if is_literal and (labels := _unheld(index.listed_labels(name), name, value)):
            notes.append(f"No item has {_some(labels)} as its {name!r}.")
    if spec.min_ratings and not (index.listable & (model.ratings.item_counts >= spec.min_ratings)).any():
        notes.append(f"No item had {spec.min_ratings:,} or more ratings at the last training.")
    return notes


def on_users(index: ItemIndex, spec: ListSpec, users: Sequence[Features]) -> list[str]:
    if not spec.is_personal:
        return []
    named = (value for _, _, value in _comparisons(index, spec) if value.startswith(conditions.USER))
    return [
        f"The user has no feature {name!r}, so no item passes the condition on it."
        for name in dict.fromkeys(value.removeprefix(conditions.USER) for value in named)
        if not all(name in features for features in users)
    ]


def on_page(index: ItemIndex, spec: ListSpec, listed: Sequence[Id], has_more: bool) -> list[str]:
    notes = []
    if due := [item for item, place in spec.pin if 0 < place - spec.offset <= spec.n]:
        expected = {*map(str, listed), *map(str, _absent(index, due))}
        if left_out := [item for item in due if str(item) not in expected]:
            notes.append(f"These pins are left out, since they are seen, filtered or listed before: {_some(left_out)}.")
    if has_more and len(listed) < spec.n:
        notes.append(f"The caps leave room for only {len(listed):,} of {spec.n:,} entries.")
    return notes


def _comparisons(index: ItemIndex, spec: ListSpec) -> Iterator[conditions.Comparison]:
    return conditions.comparisons([conditions.parse(condition, index.feature_names) for condition in spec.conditions])


def _absent(index: ItemIndex, items: Sequence[Id]) -> list[Id]:
    rows = index.rows_of(items).tolist()
    return [item for item, row in zip(items, rows, strict=True) if row == UNKNOWN_ITEM or not index.listable[row]]


def _unheld(labels: ListedLabels, name: str, value: str) -> list[str]:
    """The first few labels of `a|b` that match no item."""
    if not labels.column.has_labels:
        return []
    if (found := labels.unheld.get(value)) is None:
        suspects = (label for part in value.split("|") if (label := part.strip()) not in labels)
        named = [] if value in labels else islice(suspects, _MOST_NAMED)
        found = [label for label in named if not _has_other_spelling(labels, name, label)]
        if len(labels.unheld) >= _MOST_KEPT:
            labels.unheld.clear()
        labels.unheld[value] = found
    return found


def _has_other_spelling(labels: ListedLabels, name: str, label: str) -> bool:
    """A date or a word for true may match a label that is written differently."""
    listed, equal = labels.column.of_labels(labels.is_listed), conditions.Comparison(name, "=", label)
    return bool(conditions.passing([equal], lambda _: listed, len(labels.is_listed), time.time()).any())


def _some(names: Sequence[Id]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"{name!r:.60}" for name in names[:_MOST_NAMED]) + more
