import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array, random_array

from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.embedding import singular_vectors
from priorly.model.ratings.training.kernels import Linear, Peaked, SparseLinear

SPARSE = random_array((30, 12), density=0.3, rng=0, format="csr", dtype=np.float32)
DENSE = SPARSE.toarray()


@pytest.mark.parametrize(
    ("component", "matrix"),
    [
        (Linear(DENSE, 10), DENSE @ DENSE.T),
        (Linear(DENSE[:, :1], 10), np.outer(DENSE[:, 0], DENSE[:, 0])),
        (SparseLinear(SPARSE, 10), DENSE @ DENSE.T),
        (Peaked(SparseLinear(SPARSE, 10), 2), np.exp(2 * (DENSE @ DENSE.T - 1))),
    ],
)
def test_every_view_of_a_component_is_its_formula(component, matrix):
    blocks = np.array([[3, 29, 11], [0, 3, 20]])
    assert_allclose(component.against(slice(5, 25)), matrix[5:25, :10], rtol=1e-5)
    assert_allclose(component.within(blocks), matrix[blocks[:, :, None], blocks[:, None]], rtol=1e-5)


def test_the_leading_singular_vectors_equal_a_dense_decompositions():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((80, 3)) * [4, 2, 1] @ rng.standard_normal((3, 50)) + rng.normal(0, 0.1, (80, 50))
    with Threads.start() as threads:
        vectors, values = singular_vectors(csr_array(matrix.astype(np.float32)), 3, threads)
    _, true_values, true_vectors = np.linalg.svd(matrix)
    assert_allclose(values, true_values[:3], rtol=1e-3)
    assert_allclose(np.abs(true_vectors[:3] @ vectors), np.eye(3), atol=1e-3)
