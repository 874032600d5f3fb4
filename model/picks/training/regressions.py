"""Two ridge regressions among the most picked items, each a dense matrix from picked items to scores.

EASE (Steck 2019) regresses each item's column of the users × items matrix X on all the others:

    P = (XᵀX + Λ)⁻¹,  weight of item k for item i = −P[k,i] / P[i,i]

The other regresses each pick on the few before it.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from priorly.model.data import Floats, Ints, ModelError
from priorly.model.numerics.shards import NO_SHARDS, Shards

DENSE_SHARE = 0.03
"""A user with this share of the items is cheaper to add to XᵀX as a dense row."""
DENSE_ROWS = 2048
EASE_PENALTY = 2.5
"""Against that of the other regression."""
REACH, WINDOW = 2.0, 6
"""An earlier pick's weight falls by a factor of e every `REACH` places, and ends after `WINDOW`."""
BACKWARD = 0.3
"""What it counts that the two came the other way round."""


def ease(picked: sparse.csr_array, head: Ints, rest: Shards[sparse.csr_array] = NO_SHARDS) -> Floats:
    """Among the columns in `head`, with the diagonal zero. `rest` has further rows. Heavy users count less."""
    lengths = np.diff(picked[:, head].indptr)
    mean_weight = float(np.average(_user_weights(lengths), weights=lengths))
    gram = rest.sum_with(picked, partial(_weighted_gram, head, mean_weight))
    lower, _ = lapack.spotri(_factor(gram, EASE_PENALTY), lower=True, overwrite_c=True)
    solved: Floats = np.add(lower, lower.T, order="C")
    solved /= -np.diag(lower)
    return _off_diagonal(solved)


def _user_weights(lengths: Ints) -> Floats:
    return 1 / np.sqrt(lengths + 5)


def _weighted_gram(head: Ints, mean_weight: float, picked: sparse.csr_array) -> Floats:
    picked = picked[:, head]
    roots = np.sqrt(_user_weights(np.diff(picked.indptr)) / mean_weight, dtype=np.float32)
    return gram_matrix(sparse.diags_array(roots, format="csr") @ picked)


def next_pick_ridge(users: Ints, ranks: Ints, weights: Floats, head: int) -> Floats:
    """The picks are by user and time. Those outside the head only keep their places."""
    if not len(users):
        return np.empty((0, 0))
    gram, cross = np.zeros(head * head, np.float32), np.zeros(head * head, np.float32)
    inside = ranks < head
    # A pick and one `gap` places before it stand together in the inputs of several later picks, whose weights add up.
    overlap = np.cumsum(np.exp(-2 * np.arange(WINDOW) / REACH))[::-1]
    for gap in range(WINDOW + 1):
        earlier = slice(max(len(users) - gap, 0))
        later = gap + np.flatnonzero((users[gap:] == users[earlier]) & inside[gap:] & inside[earlier])
        cells = ranks[later - gap].astype(np.int64) * head + ranks[later]
        if gap < WINDOW:
            np.add.at(gram, cells, weights[later] * np.float32(np.exp(-gap / REACH) * overlap[gap] / (1 + (gap == 0))))
        if gap:
            np.add.at(cross, cells, weights[later] * np.float32(np.exp((1 - gap) / REACH)))
    square, targets = gram.reshape(head, head), cross.reshape(head, head)
    factor = _factor(np.add(square, square.T, order="F"), 1)
    solved, _ = lapack.spotrs(factor, np.add(targets, BACKWARD * targets.T, order="F"), lower=True, overwrite_b=True)
    return _off_diagonal(np.ascontiguousarray(solved))


def gram_matrix(picked: sparse.csr_array) -> Floats:
    """The lower triangle of XᵀX, in Fortran order. Above the diagonal it is undefined."""
    size = picked.shape[1]
    heavy = np.diff(picked.indptr) > DENSE_SHARE * size
    light = picked[np.flatnonzero(~heavy)]
    gram: Floats = (light.T @ light).toarray(order="F")
    rows = np.flatnonzero(heavy)
    for start in range(0, len(rows), DENSE_ROWS):
        block = picked[rows[start : start + DENSE_ROWS]].toarray()
        gram = blas.ssyrk(1.0, block.T, beta=1.0, c=gram, lower=True, overwrite_c=True)
    return gram


def _factor(gram: Floats, strength: float) -> Floats:
    """The Cholesky factor of `gram` + Λ, in its place. Λ grows as the root of an item's popularity."""
    counts = np.diag(gram) + 1
    typical = np.average(counts, weights=counts)
    np.fill_diagonal(gram, counts + strength * (15 + 100 / np.sqrt(typical)) * np.sqrt(counts))
    factor, failed = lapack.spotrf(gram, lower=True, overwrite_a=True)
    if failed:
        raise ModelError("the items' co-occurrence matrix could not be inverted")
    return np.asarray(factor)


def _off_diagonal(weights: Floats) -> Floats:
    """Scaled so that a typical row's largest entry is 1, as in the graphs."""
    np.fill_diagonal(weights, 0)
    weights /= max(float(np.median(weights.max(axis=1))), 1e-6)
    return weights
