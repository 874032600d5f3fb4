"""The catalogue in memory, indexed by the items' ids, and kept up by reading only what changed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from priorly.model.data import Bools, Ints, Scale
from priorly.service.store import bare_items, features, items, state
from priorly.service.store.features import FeatureRow


def _grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy, filled up to `size`."""
    return np.concatenate([array, np.zeros(size - len(array), array.dtype)])


@dataclass(frozen=True)
class Catalogue:
    """One revision. No item has the id 0, which stands for an unknown one.

    `names`, `titles` and `ids` are shared with later revisions, which add to them in place: copying them would cost a
    large catalogue more than a request does, and a reader can only ever see something newer.
    """

    revision: int = -1
    scale: Scale = field(default=Scale(0, 1))
    features: dict[str, FeatureRow] = field(default_factory=dict)
    names: list[str] = field(default_factory=lambda: [""])
    titles: list[str | None] = field(default_factory=lambda: [None])
    ids: dict[str, int] = field(default_factory=dict)
    present: Bools = field(default_factory=lambda: np.zeros(1, bool))
    hidden: Bools = field(default_factory=lambda: np.zeros(1, bool))
    editions: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    bare: Bools = field(default_factory=lambda: np.zeros(1, bool))
    """With neither a title nor a feature."""
    confirmed: Bools = field(default_factory=lambda: np.zeros(1, bool))
    """Picked by enough users to be listed though bare."""

    def __len__(self) -> int:
        return len(self.present)

    def ids_of(self, names: Iterable[str]) -> Ints:
        lookup = self.ids.get
        return self.known(np.array([lookup(name, 0) for name in names], np.int64))

    def known(self, ids: Ints) -> Ints:
        """The ids, with 0 for those that were given out after this revision."""
        return np.where(ids < len(self), ids, 0)

    def is_visible(self, name: str) -> bool:
        id_ = self.ids.get(name, 0)
        return bool(id_ < len(self) and self.present[id_] and not self.hidden[id_])

    def listable(self) -> Bools:
        """The items that a list may have. Where most are described, a bare one is likely a mistake until confirmed."""
        shown = self.present & ~self.hidden
        # Bare items that were hidden do not count, so that deleting mistaken ids helps.
        if np.count_nonzero(self.present & ~self.bare) > np.count_nonzero(shown & self.bare):
            shown &= ~self.bare | self.confirmed
        return shown

    def refreshed(self, connection: Connection, revision: int) -> "Catalogue":
        """The catalogue in a snapshot that has this revision. One thread at a time may call this."""
        if revision == self.revision:
            return self
        changed = items.changed_since(connection, self.revision)
        ids = np.array([row[0] for row in changed], np.int64)
        size = max(len(self), int(ids.max(initial=0)) + 1)
        present, hidden, editions = (_grown(array, size) for array in (self.present, self.hidden, self.editions))
        present[ids] = [row[1] is not None for row in changed]
        hidden[ids] = [row[3] for row in changed]
        editions[ids] = [row[4] for row in changed]
        bare, confirmed = _grown(self.bare, size), _grown(self.confirmed, size)
        now_bare, now_confirmed = bare_items.changed_since(connection, self.revision)
        bare[ids] = False
        bare[now_bare] = confirmed[now_confirmed] = True

        names, titles, index = self.names, self.titles, self.ids
        if not present[ids].all():  # a purge takes something away, which readers of this revision may still need
            names, titles, index = names.copy(), titles.copy(), index.copy()
        names.extend([""] * (size - len(names)))
        titles.extend([None] * (size - len(titles)))
        for id_, name, title, _, _ in changed:
            if name is not None:
                index[name] = id_
            elif index.get(names[id_]) == id_:
                del index[names[id_]]
            names[id_], titles[id_] = name or "", title
        scale, known = state.get_scale(connection), features.every(connection)
        return Catalogue(revision, scale, known, names, titles, index, present, hidden, editions, bare, confirmed)
