import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from priorly.model.numerics.conjugate_gradients import conjugate_gradients
from priorly.model.numerics.svd import singular_vectors


def test_the_leading_singular_vectors_equal_a_dense_decompositions():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((80, 3)) * [4, 2, 1] @ rng.standard_normal((3, 50)) + rng.normal(0, 0.1, (80, 50))
    vectors, values = singular_vectors(csr_array(matrix.astype(np.float32)), 3)
    _, true_values, true_vectors = np.linalg.svd(matrix)
    assert_allclose(values, true_values[:3], rtol=1e-3)
    assert_allclose(np.abs(true_vectors[:3] @ vectors), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("by_column", [False, True])
def test_conjugate_gradients_solve_in_as_many_steps_as_there_are_unknowns(by_column):
    rng = np.random.default_rng(0)
    root, start, solution = rng.normal(size=(6, 6)), rng.normal(size=(6, 3)), rng.normal(size=(6, 3))
    matrix = root @ root.T + np.eye(6)
    solution[:, 0] = start[:, 0]  # a column that is solved already
    found = conjugate_gradients(
        lambda x: matrix @ x,
        lambda residual: residual / matrix.diagonal()[:, None],
        start,
        matrix @ (solution - start),
        6,
        by_column=by_column,
    )
    assert_allclose(found, solution, atol=1e-6)
