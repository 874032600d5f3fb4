"""The catalogue in memory, indexed by the items' ids, and kept up by reading only what changed."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from priorly.model.data import Bools, Ints, Scale
from priorly.service.serving.versioned import VersionedArray
from priorly.service.store.catalogue_changes import CatalogueChanges, FeatureTable
from priorly.service.store.features import FeatureRow

# An item's state is a sum of these. A bare item has neither a title nor a feature, and is confirmed by enough picks.
_PRESENT, _HIDDEN, _BARE, _CONFIRMED = 1, 2, 4, 8

# These tables go by state.
_STATES = np.arange(16)
_IS_PRESENT, _IS_HIDDEN, _IS_BARE = (_STATES & flag > 0 for flag in (_PRESENT, _HIDDEN, _BARE))
_IS_SHOWN = _IS_PRESENT & ~_IS_HIDDEN
_IS_TRUSTED = _IS_SHOWN & (~_IS_BARE | (_STATES & _CONFIRMED > 0))
# Bare items that were hidden do not count, so that deleting mistaken ids helps.
_LEAD = (_IS_PRESENT & ~_IS_BARE).astype(int) - (_IS_SHOWN & _IS_BARE)


@dataclass(eq=False)
class Catalogue:
    """One revision, which never changes. No item has the id 0, which stands for an unknown one.

    `names`, `titles` and `ids` are shared with later revisions, which add to them in place: copying them would cost a
    large catalogue more than a request does, and a reader can only ever see something newer.
    """

    revision: int = -1
    scale: Scale = field(default=Scale(0, 1))
    feature_table: FeatureTable = field(default_factory=lambda: FeatureTable({}, None))
    names: list[str] = field(default_factory=lambda: [""])
    titles: list[str | None] = field(default_factory=lambda: [None])
    ids: dict[str, int] = field(default_factory=dict)
    states: VersionedArray = field(default_factory=lambda: VersionedArray.of(np.zeros(1, np.uint8)))
    editions: VersionedArray = field(default_factory=lambda: VersionedArray.of(np.zeros(1, np.int64)))
    lead: int = 0
    """How many more items are described than are bare and shown."""

    def __len__(self) -> int:
        return len(self.states.array)

    @property
    def features(self) -> dict[str, FeatureRow]:
        return self.feature_table.rows

    @cached_property
    def present(self) -> Bools:
        return _IS_PRESENT.take(self.states.array)

    @cached_property
    def hidden(self) -> Bools:
        return _IS_HIDDEN.take(self.states.array)

    def known(self, ids: Ints) -> Ints:
        """The ids, with 0 for those that were given out after this revision."""
        return np.where(ids < len(self), ids, 0)

    def is_visible(self, name: str) -> bool:
        id_ = self.ids.get(name, 0)
        return bool(id_ < len(self) and _IS_SHOWN[self.states.array[id_]])

    @property
    def needs_confirmation(self) -> bool:
        """Where most items are described, a bare one is likely a mistake until it is confirmed."""
        return self.lead > 0

    def present_at(self, ids: Ints) -> Bools:
        return _IS_PRESENT.take(self.states.array.take(ids))

    def listable_at(self, ids: Ints) -> Bools:
        """Whether a list may have each of these items."""
        return (_IS_TRUSTED if self.needs_confirmation else _IS_SHOWN).take(self.states.array.take(ids))

    def after(self, changes: CatalogueChanges) -> Catalogue:
        """The catalogue after the changes since this revision. One thread at a time may call this."""
        changed, bare = changes.items, set(changes.bare)
        numbers = [row[0] for row in changed]
        size, ids = max(len(self), max(numbers, default=0) + 1), np.array(numbers, np.int64)
        old = self.states.array.take(ids if size == len(self) else self.known(ids))
        new = old & _CONFIRMED | np.array(
            [_PRESENT * (row[1] is not None) + _HIDDEN * row[3] + _BARE * (row[0] in bare) for row in changed], np.uint8
        )
        states, lead = self.states.changed(ids, new, size), self.lead
        if states is not self.states:
            lead += int((_LEAD.take(new) - _LEAD.take(old)).sum())
        if changes.confirmed:
            confirmed = np.array(changes.confirmed, np.int64)
            states = states.changed(confirmed, states.array[confirmed] | _CONFIRMED)
        editions = self.editions.changed(ids, np.array([row[4] for row in changed], np.int64), size)

        names, titles, index = self.names, self.titles, self.ids
        if has_purge(changes):  # a purge takes something away, which readers of this revision may still need
            names, titles, index = names.copy(), titles.copy(), index.copy()
        names.extend([""] * (size - len(names)))
        titles.extend([None] * (size - len(titles)))
        for id_, name, title, _, _ in changed:
            if name is not None:
                index[name] = id_
            elif index.get(names[id_]) == id_:
                del index[names[id_]]
            names[id_], titles[id_] = name or "", title
        return Catalogue(
            changes.revision, changes.scale, changes.features, names, titles, index, states, editions, lead
        )


def has_purge(changes: CatalogueChanges) -> bool:
    return any(row[1] is None for row in changes.items)
