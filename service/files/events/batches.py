"""The good rows of a file as batches for the store, of which only one is in memory at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from priorly.service.files.cells.spooled import Mask, Spooled
from priorly.service.files.events.encoded import EncodedColumn
from priorly.service.files.events.partitions import Partitions
from priorly.service.store.events import Batch


class Batches:
    """The rows that can conflict or add up are in the same batch. `columns` are values, times and any amounts."""

    def __init__(
        self, rows: Mask, users: EncodedColumn, items: EncodedColumn, *columns: Spooled, are_ratings: bool
    ) -> None:
        self.rows, self.are_ratings = rows.count(), are_ratings
        (user_codes, self.user_names), (item_codes, self.item_names) = _renumber(users, rows), _renumber(items, rows)
        self._parts = Partitions(rows, len(self.user_names), user_codes, item_codes, *columns)

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Batch]:
        for part in self._parts:
            batch = Batch(self.user_names, self.item_names, *part)
            yield batch if len(batch) == self.rows else batch.without_unused_names()

    def as_one(self) -> Batch:
        """All the rows at once. There must be some."""
        return Batch(self.user_names, self.item_names, *map(np.concatenate, zip(*self._parts, strict=True)))


def _renumber(ids: EncodedColumn, rows: Mask) -> tuple[Spooled, list[str]]:
    """Keep the names that those rows have, each once, in the order in which they first appear."""
    distinct: dict[str, int] = {}
    renumbered = np.full(len(ids.texts), -1, np.int32)
    for codes in ids.codes.select(rows):
        used = pl.Series(codes).unique(maintain_order=True).to_numpy()
        new = used[renumbered[used] < 0].tolist()
        renumbered[new] = [distinct.setdefault(ids.texts[code] or "", len(distinct)) for code in new]
    return ids.codes.look_up(renumbered.clip(0)), list(distinct)
