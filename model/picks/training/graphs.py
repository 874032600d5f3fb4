"""Sparse graphs between items, in which each item keeps only its strongest neighbours."""

import numpy as np
from scipy import sparse

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import compiled, largest
from priorly.model.numerics.threads import Threads, slices
from priorly.model.picks.signals.tables import SparseRows

ENTRIES = 12_000_000
"""A graph's rows are shortened, down to `SHORTEST`, until all of them together hold no more than this."""
SHORTEST = 8
WINDOW = 8
"""A pick follows another if it comes within so many places of it."""
DEGREE_POWER = 0.3
"""A neighbour's strength is scaled by its popularity over the item's own, to this power."""


def together(picked: sparse.csr_array, longest: int, threads: Threads) -> SparseRows:
    """RᵀR, where R is the users × items matrix with each entry divided by the roots of its row's and column's sums."""
    by_user, by_item = (picked.sum(axis=axis) + np.float32(1e-3) for axis in (1, 0))
    scaled = _diagonal(by_user**-0.5) @ picked @ _diagonal(by_item**-0.5)
    return _strongest(scaled.T.tocsr(), scaled, by_item**DEGREE_POWER, longest, threads)


def following(users: Ints, items: Ints, weights: Floats, size: int, window: int) -> sparse.csr_array:
    """How often each item (a column) came within `window` places after another, the nearer counting more."""
    total: sparse.csr_array = _diagonal(np.zeros(size))
    for gap in range(1, window + 1):
        later = gap + np.flatnonzero(users[gap:] == users[:-gap])
        cells = items[later - gap], items[later]
        total = total + sparse.csr_array((weights[later] / np.float32(gap**0.5), cells), (size, size))
    return total


def normalised(pairs: sparse.csr_array, counts: Ints) -> sparse.csr_array:
    scale = _diagonal((counts + 3.0) ** -0.5)
    return sparse.csr_array(scale @ pairs @ scale)


def pruned(matrix: sparse.csr_array, counts: Ints, longest: int, threads: Threads) -> SparseRows:
    return _strongest(matrix, _diagonal(np.ones(len(counts))), (counts + 3.0) ** DEGREE_POWER, longest, threads)


def _diagonal(values: Floats) -> sparse.csr_array:
    return sparse.diags_array(values.astype(np.float32), format="csr")


def _strongest(
    left: sparse.csr_array, right: sparse.csr_array, scales: Floats, longest: int, threads: Threads
) -> SparseRows:
    """The largest entries of each row of `left` × `right`, off the diagonal. A typical row's first is about 1."""
    longest = min(longest, max(ENTRIES // max(int(np.count_nonzero(np.diff(left.indptr))), 1), SHORTEST))
    factors = SparseRows.of_matrix(left), SparseRows.of_matrix(right)
    blocks = threads.map(
        lambda rows: _strongest_of_rows(*factors, rows.start, rows.stop, longest), slices(len(scales), 1024)
    )
    lengths, columns, values = (np.concatenate(part) for part in zip(*blocks, strict=True))
    starts, scales = np.append(0, np.cumsum(lengths)), scales.astype(np.float32)
    values *= scales[columns] / np.repeat(scales, lengths)
    if len(values):
        values /= np.median(values[starts[:-1][lengths > 0]])
    return SparseRows.of(starts, columns, values)


@compiled
def _strongest_of_rows(
    left: SparseRows, right: SparseRows, first: int, last: int, longest: int
) -> tuple[Ints, Ints, Floats]:
    size = len(left.starts) - 1
    sums, reached, found = np.zeros(size, np.float32), np.empty(size + 1, np.int32), np.empty(size, np.float32)
    lengths, total = np.zeros(last - first, np.int64), 0
    columns, values = np.empty((last - first) * longest, np.int32), np.empty((last - first) * longest, np.float32)
    for row in range(first, last):
        count = 0
        for entry in range(left.starts[row], left.starts[row + 1]):
            middle, weight = left.columns[entry], left.values[entry]
            for other in range(right.starts[middle], right.starts[middle + 1]):
                column = np.uint32(right.columns[np.uint64(other)])
                reached[np.uint32(count)] = column
                count += sums[column] == 0
                sums[column] += weight * right.values[np.uint64(other)] + np.float32(1e-30)
        for place in range(count):
            found[place] = sums[reached[place]] if reached[place] != row else 0
            sums[reached[place]] = 0
        for place in largest(found[:count], longest):
            columns[total], values[total] = reached[place], found[place]
            lengths[row - first] += 1
            total += 1
    return lengths, columns[:total].copy(), values[:total].copy()
