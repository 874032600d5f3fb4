"""The pieces that kernels share, against NumPy."""

from itertools import pairwise

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from priorly.model.numerics import vectorised
from priorly.model.numerics.arrays import GrowingArray
from priorly.model.numerics.compiled import largest
from priorly.model.numerics.lapack import invert_cholesky, triangle_gram
from priorly.model.numerics.top import OUT, top


@pytest.mark.parametrize(
    ("name", "values"),
    [("exp", np.linspace(-87, 87, 999)), ("log", np.geomspace(1e-30, 1e30, 999))],
)
def test_the_vectorised_functions_have_six_digits(name, values):
    values = values.astype(np.float32)
    found = [getattr(vectorised, name).py_func(value) for value in values]
    assert_allclose(found, getattr(np, name)(values.astype(float)), rtol=6e-6, atol=1e-7)


@given(st.integers(0, 10_000), st.integers(0, 300), st.integers(0, 60), st.sampled_from([1e-4, 1, 30]))
def test_largest_gives_the_top_of_the_positive_values(seed, size, n, spread):
    rng = np.random.default_rng(seed)
    values = rng.choice(np.exp(rng.uniform(-spread, spread, 80)), size) * rng.choice([1, 1, 0, -1], size)
    values = values.astype(np.float32)
    assert_array_equal(largest(values, n), top(np.where(values > 0, values, OUT), n))


def test_every_version_of_a_growing_array_keeps_its_own_rows():
    rng, versions = np.random.default_rng(0), [(GrowingArray(np.zeros((1, 2))), np.zeros((1, 2)))]
    for _ in range(200):
        (grown, plain), rows = versions[-1 if rng.random() < 0.8 else rng.integers(len(versions))], rng.random((3, 2))
        versions.append((grown.appended(rows), np.vstack([plain, rows])))
    for grown, plain in versions:
        assert_array_equal(grown.array, plain)
    assert sum(np.shares_memory(a.array, b.array) for (a, _), (b, _) in pairwise(versions)) > 100


@numba.njit
def inverted(matrix):
    is_definite = invert_cholesky(matrix)
    factor = matrix.copy()
    triangle_gram(matrix, len(matrix))
    return is_definite, factor, matrix


@pytest.mark.parametrize("size", [1, 23, 24, 25, 48, 131])
def test_a_covariance_is_inverted_band_by_band(size):
    rows = np.random.default_rng(size).normal(size=(size, size + 10))
    covariance = rows @ rows.T / size + 0.1 * np.eye(size)
    is_definite, factor, inverse = inverted(np.tril(covariance).astype(np.float32))
    assert is_definite
    assert_allclose(factor, np.linalg.inv(np.linalg.cholesky(covariance)), atol=1e-4)
    assert_allclose(inverse, np.tril(np.linalg.inv(covariance)), atol=1e-4)
    covariance[-1, -1] = -1
    assert not inverted(covariance.astype(np.float32))[0]
