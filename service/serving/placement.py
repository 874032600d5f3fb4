"""Which row of the model each item has.

An item has the row that it was trained in for as long as that suits it, and otherwise an appended row, placed by its
features. It moves only if its tokens change, and leaves its row empty.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Features, Ints
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.model import Model
from priorly.service.serving.catalogue import Catalogue
from priorly.service.serving.live_model import LiveModel
from priorly.service.serving.versioned import VersionedArray
from priorly.service.store.items import ItemRow

SPARE_ROWS = 500
"""Appended rows are laid out anew once the empty ones outnumber the others by so many."""

ReadItems = Callable[[Sequence[int]], Iterable[ItemRow]]
"""Gives the items that have these ids, in the order of the ids, which rise."""


class TrainedRows:
    """The model as it was trained, on the catalogue's scale."""

    def __init__(self, live: LiveModel | None, catalogue: Catalogue) -> None:
        model = live.bundle.model.on_scale(catalogue.scale) if live else None
        self.version: int | None = None
        self.ids: Ints = np.empty(0, np.int64)
        self.editions = self.ids
        if live and model is not None:
            self.version, self.ids, self.editions = live.version, live.bundle.item_ids, live.bundle.item_editions
        self.model = model = Model.of(catalogue.scale) if model is None else model
        self.is_picked = model.ratings.item_counts > 0
        self.is_picked[: model.picks.trained] |= model.picks.counts > 0
        # The last entry stands for all later ids.
        self._rows = np.full(self.ids.max(initial=0) + 2, UNKNOWN_ITEM, np.int64)
        self._rows[self.ids] = np.arange(len(self.ids))

        of_picks, of_ratings = model.picks.token_weights.vocabulary, model.ratings.prior.cold_start.vocabulary
        is_shared = not len(of_ratings.hashes) or _are_alike(of_picks, of_ratings)
        self._vocabularies = [of_picks] if is_shared else [of_picks, of_ratings]
        self._tokens = model.picks.tables.tokens.by_item if is_shared and model.picks.tables is not None else None

    def rows_of(self, ids: Ints) -> Ints:
        return self._rows.take(ids, mode="clip")

    def digest(self, description: Features) -> int:
        """A hash of all that the model reads in an item."""
        return hash(tuple(tuple(vocabulary.columns_of(description)) for vocabulary in self._vocabularies))

    def digest_at(self, row: int) -> int | None:
        """That of the item at its training, if the model has kept its tokens."""
        if self._tokens is None or row == UNKNOWN_ITEM:
            return None
        starts, columns, _ = self._tokens
        return hash((tuple(sorted(columns[starts[row] : starts[row + 1]].tolist())),))


def _are_alike(one: Vocabulary, other: Vocabulary) -> bool:
    is_read_alike = (one.names, one.kinds, one.knots) == (other.names, other.kinds, other.knots)
    return is_read_alike and np.array_equal(one.hashes, other.hashes)


@dataclass(slots=True, eq=False)
class Placement:
    """For one revision of the catalogue. It never changes."""

    trained: TrainedRows
    model: Model
    ids: VersionedArray
    """By row; 0 for an empty one."""
    rows: VersionedArray
    """By id."""
    listable: VersionedArray
    """By row."""
    digests: VersionedArray
    """By appended row."""
    empty: int
    """How many appended rows are empty."""

    @classmethod
    def of(cls, trained: TrainedRows, catalogue: Catalogue, read: ReadItems) -> "Placement":
        """With no empty row among the appended ones."""
        size, no_rows = len(trained.model), np.full(len(catalogue), UNKNOWN_ITEM, np.int64)
        arrays = np.zeros(size, np.int64), no_rows, np.zeros(size, bool), np.empty(0, np.int64)
        ids, rows, listable, digests = map(VersionedArray.of, arrays)
        unplaced = cls(trained, trained.model, ids, rows, listable, digests, 0)
        return unplaced.moved(np.flatnonzero(catalogue.present), catalogue, read)

    @property
    def is_sparse(self) -> bool:
        return 2 * self.empty > len(self.digests.array) + SPARE_ROWS

    def moved(self, ids: Ints, catalogue: Catalogue, read: ReadItems) -> "Placement":
        """With each of these items, whose ids rise, in the row that suits it now, or in none if it was purged."""
        trained, size, first = self.trained, len(self.model), len(self.trained.model)
        before = self.rows.array.take(np.where(ids < len(self.rows.array), ids, 0))
        homes, is_present = trained.rows_of(ids), catalogue.present_at(ids)
        # What picks have taught about an item outweighs a change of its features until the next training.
        stays = is_present & (homes != UNKNOWN_ITEM)
        if first:
            stays &= trained.is_picked[homes] | (trained.editions[homes] == catalogue.editions.array[ids])
        after = np.where(stays, homes, UNKNOWN_ITEM)

        places = np.flatnonzero(is_present & ~stays)
        descriptions: Iterable[Features] = [{}] * len(places)
        if trained.version is not None and len(places):
            descriptions = (item.description(catalogue.features) for item in read(ids[places].tolist()))
        rows, added, digests = [], list[Features](), []
        for row, home, description in zip(before[places].tolist(), homes[places].tolist(), descriptions, strict=True):
            digest = trained.digest(description) if trained.version is not None else 0
            if digest == trained.digest_at(home):
                rows.append(home)
            elif row >= first and digest == self.digests.array[row - first]:
                rows.append(row)
            else:
                rows.append(size + len(added))
                added.append(description)
                digests.append(digest)
        after[places] = rows
        if not np.count_nonzero(moves := before != after):
            return self.relisted(ids, catalogue)

        left, comes = before[moves & (before != UNKNOWN_ITEM)], after != UNKNOWN_ITEM
        touched = np.concatenate([left, after[comes]])
        owners, size = np.concatenate([np.zeros(len(left), np.int64), ids[comes]]), size + len(added)
        return Placement(
            trained,
            self.model.with_items(added) if added else self.model,
            self.ids.changed(touched, owners, size),
            self.rows.changed(ids, after, len(catalogue), UNKNOWN_ITEM),
            self.listable.changed(touched, catalogue.listable_at(owners), size),
            self.digests.changed(np.arange(len(self.model), size) - first, np.array(digests, np.int64), size - first),
            self.empty + int(np.count_nonzero(left >= first)),
        )

    def relisted(self, ids: Ints, catalogue: Catalogue) -> "Placement":
        """After these items may have been hidden, shown or confirmed."""
        by_id = self.rows.changed(ids[:0], UNKNOWN_ITEM, len(catalogue), UNKNOWN_ITEM)
        rows = by_id.array.take(ids)
        has_row = rows != UNKNOWN_ITEM
        listable = self.listable.changed(rows[has_row], catalogue.listable_at(ids[has_row]))
        if listable is self.listable and by_id is self.rows:
            return self
        return Placement(self.trained, self.model, self.ids, by_id, listable, self.digests, self.empty)

    def after(self, before: Catalogue, catalogue: Catalogue, changed: Ints, read: ReadItems) -> "Placement":
        """From one revision to a later one. `changed` has the rising ids of the items that changed in between."""
        placement = self
        if catalogue.editions is not before.editions or catalogue.states is not before.states:
            known = before.known(changed)
            is_edited = before.editions.array.take(known) != catalogue.editions.array.take(changed)
            if len(edited := changed[is_edited | ~before.present_at(known)]):
                placement = placement.moved(edited, catalogue, read)
        if catalogue.needs_confirmation != before.needs_confirmation:
            return placement.relisted(np.arange(len(catalogue)), catalogue)
        return placement if catalogue.states is before.states else placement.relisted(changed, catalogue)
