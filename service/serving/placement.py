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
        self.editions: Ints = self.ids
        if live and model is not None:
            self.version, self.ids, self.editions = live.version, live.bundle.item_ids, live.bundle.item_editions
        self.model = model = Model.of(catalogue.scale) if model is None else model
        self.is_picked = model.ratings.item_counts > 0
        self.is_picked[: model.picks.trained] |= model.picks.counts > 0
        # The last entry stands for all later ids.
        self._rows = np.full(self.ids.max(initial=0) + 2, UNKNOWN_ITEM, np.int64)
        self._rows[self.ids] = np.arange(len(self.ids))
        self._is_picked = np.append(self.is_picked, False)[self._rows]

        of_picks, of_ratings = model.picks.token_weights.vocabulary, model.ratings.prior.cold_start.vocabulary
        self.has_tokens = model.picks.tables is not None and (
            not len(of_ratings.hashes) or _are_alike(of_picks, of_ratings)
        )
        """Whether the pick model has all the tokens that each row was placed by. A model in an old format may not."""

    def rows_of(self, ids: Ints) -> Ints:
        return self._rows.take(ids, mode="clip")

    def are_all_picked(self, ids: Ints) -> bool:
        return bool(np.count_nonzero(self._is_picked.take(ids, mode="clip")) == len(ids))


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
    empty: int
    """How many appended rows are empty."""

    @classmethod
    def of(cls, trained: TrainedRows, catalogue: Catalogue, read: ReadItems) -> Placement:
        """With no empty row among the appended ones."""
        size, no_rows = len(trained.model), np.full(len(catalogue), UNKNOWN_ITEM, np.int64)
        ids, rows, listable = map(VersionedArray.of, (np.zeros(size, np.int64), no_rows, np.zeros(size, bool)))
        unplaced = cls(trained, trained.model, ids, rows, listable, 0)
        return unplaced.moved(np.flatnonzero(catalogue.present), catalogue, read)

    @property
    def is_sparse(self) -> bool:
        return 2 * self.empty > len(self.model) - len(self.trained.model) + SPARE_ROWS

    def moved(self, ids: Ints, catalogue: Catalogue, read: ReadItems) -> Placement:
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
        rows, added = [], list[Features]()
        for row, home, description in zip(before[places].tolist(), homes[places].tolist(), descriptions, strict=True):
            if (row := self._row_like(description, home, row)) == UNKNOWN_ITEM:
                row = size + len(added)
                added.append(description)
            rows.append(row)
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
            self.empty + int(np.count_nonzero(left >= first)),
        )

    def _row_like(self, description: Features, *rows: int) -> int:
        """The first of these rows that was placed by the same tokens, or `UNKNOWN_ITEM`."""
        picks, first = self.model.picks, len(self.trained.model)
        if self.trained.version is None:  # nothing is read in any item
            return max(rows)
        if picks.tables is not None and self.trained.has_tokens and max(rows) != UNKNOWN_ITEM:
            wanted = picks.token_weights.vocabulary.columns_of(description)
            for row in (row for row in rows if row != UNKNOWN_ITEM):
                tokens, at = (
                    (picks.tables.tokens.by_item, row) if row < first else (picks.tables.added_tokens, row - first)
                )
                if sorted(tokens.columns[tokens.starts[at] : tokens.starts[at + 1]].tolist()) == wanted:
                    return row
        return UNKNOWN_ITEM

    def relisted(self, ids: Ints, catalogue: Catalogue) -> Placement:
        """After these items may have been hidden, shown or confirmed."""
        by_id = self.rows.changed(ids[:0], UNKNOWN_ITEM, len(catalogue), UNKNOWN_ITEM)
        rows = by_id.array.take(ids)
        has_row = rows != UNKNOWN_ITEM
        listable = self.listable.changed(rows[has_row], catalogue.listable_at(ids[has_row]))
        if listable is self.listable and by_id is self.rows:
            return self
        return Placement(self.trained, self.model, self.ids, by_id, listable, self.empty)

    def after(self, before: Catalogue, catalogue: Catalogue, changed: Ints, read: ReadItems) -> Placement:
        """From one revision to a later one. `changed` has the rising ids of the items that changed in between."""
        has_same_states = catalogue.states is before.states
        if has_same_states and (catalogue.editions is before.editions or self.trained.are_all_picked(changed)):
            return self
        placement, known = self, before.known(changed)
        is_edited = before.editions.array.take(known) != catalogue.editions.array.take(changed)
        if len(edited := changed[is_edited | ~before.present_at(known)]):
            placement = self.moved(edited, catalogue, read)
        if catalogue.needs_confirmation != before.needs_confirmation:
            return placement.relisted(np.arange(len(catalogue)), catalogue)
        return placement if has_same_states else placement.relisted(changed, catalogue)
