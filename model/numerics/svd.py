"""Truncated SVD by randomised subspace iteration (Halko, Martinsson and Tropp 2011), from a fixed seed."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from priorly.model.data import Floats
from priorly.model.numerics.shards import NO_SHARDS, Shards

type Matmul = Callable[[Any, Floats], Floats]
"""Multiplies a dense or sparse matrix by a dense one. `Threads.matmul` does it on several cores."""

_OVERSAMPLING = 8


def singular_vectors(
    matrix: csr_array, width: int, steps: int = 2, matmul: Matmul = operator.matmul, rest: Shards[csr_array] = NO_SHARDS
) -> tuple[Floats, Floats]:
    """At most `width` right singular vectors, as columns, and their singular values. `steps` is at least 1.

    `rest` has further rows of the matrix. Each step is a pass over them.
    """
    height, count = matrix.shape
    if not matrix.data.any():
        return np.zeros((count, 0), np.float32), np.zeros(0, np.float32)
    transposed = matrix.T.tocsr()
    sketch = matmul(transposed, gaussian_sketch(height, min(width + _OVERSAMPLING, height, count)))
    start = _orthonormalise(sketch, matmul, np.float32)[0]

    def multiply(basis: Floats) -> Floats:
        return rest.sum(partial(_gram_times, basis), matmul(transposed, matmul(matrix, basis)))

    vectors, squares = subspace_iteration(multiply, start, steps, matmul)
    return vectors[:, :width], np.sqrt(squares[:width])


def _gram_times(basis: Floats, rows: csr_array) -> Floats:
    return np.asarray(rows.T @ (rows @ basis))


def subspace_iteration(
    multiply: Callable[[Floats], Floats], start: Floats, steps: int, matmul: Matmul, precision: DTypeLike = np.float32
) -> tuple[Floats, Floats]:
    """The leading eigenvectors and eigenvalues of the positive semi-definite matrix that `multiply` applies."""
    vectors = start
    for _ in range(steps):
        vectors, values = _orthonormalise(multiply(vectors), matmul, precision)
    return vectors, values


def gaussian_sketch(height: int, width: int) -> Floats:
    return np.random.default_rng(0).standard_normal((height, width), np.float32)


def unit_rows(vectors: Floats) -> Floats:
    """Each row scaled to length one. A zero row stays zero."""
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-20)[:, None], np.float32)


def _orthonormalise(vectors: Floats, matmul: Matmul, precision: DTypeLike) -> tuple[Floats, Floats]:
    """The left singular vectors and values of a tall matrix, less any that are lost in rounding at `precision`."""
    vectors = vectors.astype(precision, copy=False)
    squares, rotation = np.linalg.eigh((vectors.T @ vectors).astype(float))
    kept = np.flatnonzero(squares > 10 * np.finfo(vectors.dtype).eps * squares[-1])[::-1]
    values = np.sqrt(squares[kept])
    rotated = matmul(vectors, (rotation[:, kept] / values).astype(precision))
    return rotated.astype(np.float32, copy=False), values.astype(np.float32)
