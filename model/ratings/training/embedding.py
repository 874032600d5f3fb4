"""Short vectors for items, from who rated them and from their features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from priorly.model.data import Floats
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.table import Table

_DAMPING = 3
"""Added to each count, or a few items rated by a few users of their own would take the leading directions."""


class Audience(NamedTuple):
    """The leading right singular vectors of the degree-normalised 0/1 matrix of who rated what."""

    vectors: Floats
    """Scaled by their singular values; zero for an item with no ratings."""
    contributions: Floats
    """What rating an item adds to the user's own embedding."""

    @classmethod
    def of(cls, ratings: Table, width: int, steps: int, threads: Threads) -> "Audience":
        by_user, by_item = ((counts + np.float32(_DAMPING)) ** -0.5 for counts in (ratings.lengths, ratings.popularity))
        matrix = ratings.matrix((ratings.each(by_user) * by_item[ratings.items]).astype(np.float32))
        vectors, values = singular_vectors(matrix, width + 1, threads, steps)
        # The first only repeats popularity.
        return cls((vectors * values)[:, 1:], (vectors * by_item[:, None]).astype(np.float32)[:, 1:])


def singular_vectors(matrix: csr_array, width: int, threads: Threads, steps: int = 2) -> tuple[Floats, Floats]:
    """At most `width` right singular vectors and their values, by subspace iteration from a fixed start."""
    height, count = matrix.shape
    if not matrix.nnz:
        return np.zeros((count, 0), np.float32), np.zeros(0, np.float32)
    transposed = matrix.T.tocsr()
    start = np.random.default_rng(0).standard_normal((height, min(width + 8, height, count)), np.float32)
    vectors, values = orthonormal(threads.matmul(transposed, start), threads)
    for _ in range(steps):
        vectors, values = orthonormal(threads.matmul(transposed, threads.matmul(matrix, vectors)), threads)
    return vectors[:, :width], np.sqrt(values[:width])


def orthonormal(vectors: Floats, threads: Threads, precision: DTypeLike = np.float32) -> tuple[Floats, Floats]:
    """The left singular vectors and values of a tall matrix, less any that are lost in rounding at `precision`."""
    vectors = vectors.astype(precision, copy=False)
    squares, rotation = np.linalg.eigh(threads.call(lambda: vectors.T @ vectors).astype(float))
    kept = np.flatnonzero(squares > 10 * np.finfo(vectors.dtype).eps * squares[-1])[::-1]
    values = np.sqrt(squares[kept])
    rotated = threads.matmul(vectors, (rotation[:, kept] / values).astype(precision))
    return rotated.astype(np.float32, copy=False), values.astype(np.float32)


def unit_rows(vectors: Floats) -> Floats:
    """A zero row stays zero."""
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-20)[:, None], np.float32)


def popularity_basis(ratings: Table) -> Floats:
    """Bumps along log popularity, whose inner products are close to a Gaussian kernel on it."""
    position = np.log1p(ratings.popularity)
    centres = np.arange(0, position.max() + 0.75, 0.75)
    return unit_rows(np.exp(-np.minimum((position[:, None] - centres) ** 2, 20)))
