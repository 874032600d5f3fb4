"""For every item, a short list of the items that users picked just after or before it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from priorly.model.data import Floats, Ints

LONGEST, SHORTEST = 64, 8
ENTRIES = 6_000_000
"""The lists are shortened, down to `SHORTEST`, until all of them together hold no more than this."""
BACKWARD = 0.6
"""What an earlier pick counts, against a later one."""
BLOCK = 1 << 16


@dataclass(frozen=True)
class Neighbours:
    """Item k's list is `items[starts[k] : starts[k + 1]]`."""

    starts: Ints
    items: Ints
    strengths: Floats

    @classmethod
    def find(cls, users: Ints, items: Ints, counts: Ints, window: int) -> "Neighbours":
        """From picks sorted by user and time. Pairing only picks within `window` places keeps the work linear."""
        size = len(counts)
        # Users are separated by a window's width of a filler item, whose norm is zero.
        places = np.arange(len(items)) + users.astype(np.int64) * window
        sequence = np.full(places[-1] + 2 * window + 1, size, np.int32)
        sequence[places + window] = items
        surroundings = sliding_window_view(sequence, 2 * window + 1)
        norms = np.append(1 / np.sqrt(counts + 3), 0).astype(np.float32)
        offsets = np.arange(-window, window + 1)
        closeness = (np.where(offsets < 0, BACKWARD, offsets > 0) / (np.abs(offsets) + 2)).astype(np.float32)

        places = np.sort(items.astype(np.int64) << 40 | places) & (1 << 40) - 1
        bounds = np.append(0, np.cumsum(counts))
        cuts = np.unique(np.append(np.searchsorted(bounds, np.arange(0, len(items), BLOCK)), size))
        longest = int(np.clip(ENTRIES // size, SHORTEST, LONGEST))
        blocks = []
        for first, last in pairwise(cuts):
            near = surroundings[places[bounds[first] : bounds[last]]]
            starts = (bounds[first : last + 1] - bounds[first]) * len(offsets)
            repeated = sparse.csr_array(
                ((norms[near] * closeness).ravel(), near.ravel(), starts.astype(np.int32)), (last - first, size + 1)
            )
            # The product sums repeated entries and drops zeros, in linear time.
            blocks.append(_strongest(sparse.diags_array(norms[first:last], format="csr") @ repeated, longest))
        lengths, found, strengths = (np.concatenate(part) for part in zip(*blocks, strict=True))
        return cls(np.append(0, np.cumsum(lengths)), found, strengths)

    def of(self, items: Ints) -> tuple[Ints, Ints, Floats]:
        """The length of each of these items' lists, and the lists' items and strengths end to end."""
        ends = self.starts[items + 1]
        lengths = ends - self.starts[items]
        entries = np.repeat(ends - lengths.cumsum(), lengths)
        entries += np.arange(len(entries))
        return lengths, self.items.take(entries), self.strengths.take(entries)


def _strongest(matrix: sparse.csr_array, longest: int) -> tuple[Ints, Ints, Floats]:
    """Each row's largest entries, for a positive float32 matrix of at most `BLOCK` rows.

    One sort of integers does it: 16 bits of row, the leading 19 of the value, and 28 of column.
    """
    lengths = np.diff(matrix.indptr)
    keys = np.repeat(np.arange(len(lengths), dtype=np.int64) << 47, lengths)
    keys |= (matrix.data.view(np.int32) >> 12).astype(np.int64) << 28
    keys |= matrix.indices
    keys.sort()
    kept = np.minimum(lengths, longest)
    keys = keys[np.repeat(matrix.indptr[1:] - kept.cumsum(), kept) + np.arange(kept.sum())]
    strengths = ((keys >> 28 & (1 << 19) - 1) << 12).astype(np.int32).view(np.float32)
    return kept, (keys & (1 << 28) - 1).astype(np.int32), strengths
