"""A file's rows in parts that fit in memory, with all the rows of one user and item in the same part."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.service.files import limits
from priorly.service.files.cells.spooled import Mask, Spooled, blockwise, either


class Partitions:
    """Yields each part as the codes of its users, those of its items, and then the `others`.

    The parts follow the users' codes, and the rows of a part keep the file's order. A user who has more rows than a
    block holds is spread over several parts, by item.
    """

    def __init__(self, rows: Mask, user_count: int, users: Spooled, items: Spooled, *others: Spooled) -> None:
        self._rows, self._columns = rows, [users, items, *others]
        self._spans: list[list[tuple[int, int, int]]] = []
        """For each part, its slices of the sorted blocks. A file with one part needs no sorting."""
        if rows.count() > limits.BLOCK_ROWS:
            self._sort_blocks(user_count)

    def _sort_blocks(self, user_count: int) -> None:
        users, items, *_ = self._columns
        counts = users.histogram(self._rows, user_count)
        first, spread = (np.cumsum(counts) - counts) // limits.BLOCK_ROWS, counts // limits.BLOCK_ROWS + 1
        unused = int((first + spread).max())
        parts = either(
            ~self._rows, unused, blockwise(lambda user, item: first[user] + item % spread[user], users, items)
        )
        ordered, spans = [Spooled() for _ in self._columns], defaultdict(list)
        for number, block in enumerate(parts.blocks()):
            # NumPy sorts small integers in linear time.
            order = np.argsort(block.astype(np.min_scalar_type(unused)), kind="stable")
            for part, (start, stop) in enumerate(
                pairwise(np.searchsorted(block[order], np.arange(unused + 1)).tolist())
            ):
                if start < stop:
                    spans[part].append((number, start, stop))
            for column, target in zip(self._columns, ordered, strict=True):
                target.append(column.block(number)[order])
        self._columns, self._spans = ordered, [spans[part] for part in sorted(spans)]

    def __len__(self) -> int:
        return len(self._spans) or int(self._rows.any())

    def __iter__(self) -> Iterator[list[NDArray[Any]]]:
        if not self._spans and self._rows.any():
            yield [_joined(list(column.select(self._rows))) for column in self._columns]
        for spans in self._spans:
            yield [_joined([column.block(*span) for span in spans]) for column in self._columns]


def _joined(pieces: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(pieces) if pieces[1:] else pieces[0]
