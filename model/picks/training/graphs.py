"""Sparse graphs between items, in which each item keeps only its strongest neighbours."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from priorly.model.data import Floats, Ints
from priorly.model.numerics.compiled import compiled, largest
from priorly.model.numerics.shards import NO_SHARDS, Shards
from priorly.model.numerics.threads import Threads, slices
from priorly.model.picks.signals.tables import SparseRows

ENTRIES = 12_000_000
"""A graph's rows are shortened, down to `SHORTEST`, until all of them together hold no more than this."""
SHORTEST = 8
SPARE, _PRUNED_AT = 1.5, 1.5
"""While shards are added up, rows are so much longer, and are cut back at so many times `ENTRIES`."""
WINDOW = 8
"""A pick follows another if it comes within so many places of it."""
DEGREE_POWER = 0.3
"""A neighbour's strength is scaled by its popularity over the item's own, to this power."""


def together(
    picked: sparse.csr_array, totals: Floats, longest: int, threads: Threads, rest: Shards[sparse.csr_array] = NO_SHARDS
) -> SparseRows:
    """RᵀR, where R is the users × items matrix with each entry divided by the roots of its row's and column's sums.

    `rest` has further rows, and `totals` the sums of the columns over all. Each shard gives only each item's strongest
    neighbours in it, since all pairs of items would be too many to keep.
    """
    by_item, longest = totals + np.float32(1e-3), _within_bound(longest, np.count_nonzero(totals))
    kept = int(longest * SPARE) if len(rest) else longest
    found = _of_users(by_item, kept, picked, threads.map)
    for part in rest.each(partial(_of_users, by_item, kept)):
        found = found + part
        if found.nnz > _PRUNED_AT * ENTRIES:
            found = _strongest(found, _identity(found), kept, threads.map)
    if len(rest):
        found = _strongest(found, _identity(found), longest, threads.map)
    return _scaled(found, by_item**DEGREE_POWER)


def _of_users(by_item: Floats, longest: int, picked: sparse.csr_array, over: Any = map) -> sparse.csr_array:
    by_user = picked.sum(axis=1) + np.float32(1e-3)
    scaled = _diagonal(by_user**-0.5) @ picked @ _diagonal(by_item**-0.5)
    return _strongest(scaled.T.tocsr(), scaled, longest, over)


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
    longest = _within_bound(longest, np.count_nonzero(np.diff(matrix.indptr)))
    return _scaled(_strongest(matrix, _identity(matrix), longest, threads.map), (counts + 3.0) ** DEGREE_POWER)


def _diagonal(values: Floats) -> sparse.csr_array:
    return sparse.diags_array(values.astype(np.float32), format="csr")


def _identity(square: sparse.csr_array) -> sparse.csr_array:
    return _diagonal(np.ones(square.shape[0]))


def _within_bound(longest: int, rows: int | np.intp) -> int:
    return min(longest, max(ENTRIES // max(int(rows), 1), SHORTEST))


def _strongest(left: sparse.csr_array, right: sparse.csr_array, longest: int, over: Any) -> sparse.csr_array:
    """The largest entries of each row of `left` × `right`, off the diagonal, largest first. `over` is a `map`."""
    factors, size = (SparseRows.of_matrix(left), SparseRows.of_matrix(right)), left.shape[0]
    blocks = over(lambda rows: _strongest_of_rows(*factors, rows.start, rows.stop, longest), slices(size, 1024))
    lengths, columns, values = (np.concatenate(part) for part in zip(*blocks, strict=True))
    return sparse.csr_array((values, columns, np.append(0, np.cumsum(lengths)).astype(np.int32)), (size, size))


def _scaled(graph: sparse.csr_array, scales: Floats) -> SparseRows:
    """A typical row's first entry becomes about 1."""
    starts, columns, scales = graph.indptr, graph.indices, scales.astype(np.float32)
    values = graph.data * (scales[columns] / np.repeat(scales, lengths := np.diff(starts)))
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
