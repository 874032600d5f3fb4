"""The live model joined to the catalogue as it is now. What is cached hangs on a view, and goes when it does."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache

from priorly.model.data import UNKNOWN_ITEM, Bools, Ints
from priorly.model.model import Model
from priorly.service.serving.catalogue import Catalogue
from priorly.service.serving.live_model import LiveModel
from priorly.service.store import items, state
from priorly.service.store.database import Database
from priorly.service.store.state import Stamp


class Cache:
    """Keeps what was used last, up to a number of bytes. Safe across threads."""

    def __init__(self, size: int) -> None:
        self._entries: LRUCache[Any, tuple[Any, int]] = LRUCache(size, getsizeof=lambda entry: entry[1])
        self._lock = threading.Lock()

    def get(self, key: Any) -> Any:
        with self._lock:
            entry = self._entries.get(key)
        return entry and entry[0]

    def put(self, key: Any, value: Any, size: int) -> None:
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = (value, size)


@dataclass(frozen=True, eq=False)
class View:
    """`model` has the trained rows, then one for each item that came or changed since. A replaced row is left empty."""

    live: LiveModel | None
    version: int | None
    """Of the model that answers: None also while the live one was fitted to ratings that the scale no longer holds."""
    erased: int
    catalogue: Catalogue
    model: Model
    ids: Ints
    """By row; 0 for a row that was replaced, or whose item was purged."""
    editions: Ints
    """By row: the item's edition when it was placed."""
    cache_bytes: int = field(repr=False)

    @cached_property
    def rows(self) -> Ints:
        """By id."""
        rows = np.full(len(self.catalogue), UNKNOWN_ITEM, np.int64)
        rows[self.ids] = np.arange(len(self.ids))
        rows[0] = UNKNOWN_ITEM
        return rows

    @cached_property
    def visible(self) -> Bools:
        """By row: the items that a list may have."""
        return self.catalogue.listable()[self.ids]

    @cached_property
    def item_counts(self) -> Ints:
        """By row, with a last entry for `UNKNOWN_ITEM`."""
        return np.append(self.model.ratings.item_counts, 0)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.cache_bytes)

    @property
    def live_version(self) -> int | None:
        return self.live.version if self.live else None

    def has_data_of(self, stamp: Stamp) -> bool:
        return self.catalogue.revision >= stamp.catalogue and self.erased >= stamp.erased


def build_view(database: Database, live: LiveModel | None, previous: View | None, cache_bytes: int) -> View:
    """The view of the database as it is now. It takes from the previous one all that still holds."""
    with database.snapshot() as connection:
        stamp = state.stamp(connection)
        catalogue = (previous.catalogue if previous else Catalogue()).refreshed(connection, stamp.catalogue)
        rescaled = live and live.bundle.model.ratings.on_scale(catalogue.scale)
        answering = live if rescaled else None
        if previous and previous.live is live and previous.catalogue.scale == catalogue.scale:
            model, ids, editions = previous.model, previous.ids, previous.editions
        elif live and rescaled:
            model, ids, editions = (
                Model(rescaled, live.bundle.model.picks),
                live.bundle.item_ids,
                live.bundle.item_editions,
            )
        else:
            model, ids, editions = Model.of(catalogue.scale), np.empty(0, np.int64), np.empty(0, np.int64)

        # What ratings have taught about an item outweighs a change of its features until the next training.
        holds = (editions == catalogue.editions[ids]) | (model.ratings.item_counts > 0) | (answering is None)
        ids = np.where(holds & catalogue.present[ids], ids, 0)
        is_placed = np.zeros(len(catalogue), bool)
        is_placed[ids] = True
        if len(new := np.flatnonzero(catalogue.present & ~is_placed)):
            if answering:
                model = model.with_items(
                    [item.description(catalogue.features) for item in items.with_ids(connection, new)]
                )
            else:
                model = model.with_items([{}] * len(new))
            ids, editions = np.concatenate([ids, new]), np.concatenate([editions, catalogue.editions[new]])
    version = answering.version if answering else None
    return View(live, version, stamp.erased, catalogue, model, ids, editions, cache_bytes)
