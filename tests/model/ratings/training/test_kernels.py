import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array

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
