"""Preconditioned conjugate gradients for A x = b. Unlike SciPy's, it can solve for many columns of b at once."""

from collections.abc import Callable

import numpy as np

from priorly.model.data import Floats


def conjugate_gradients(
    multiply: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    start: Floats,
    residual: Floats,
    steps: int,
    *,
    by_column: bool = False,
    tolerance: float = 0,
) -> Floats:
    """x after at most `steps` steps from `start`, where `residual` is b − A `start`.

    `multiply` applies the positive definite A, and `precondition` an approximation M of its inverse. With `by_column`
    each column is a system of its own; otherwise the whole array is one vector. It stops once rᵀMr < `tolerance`.
    """

    def dot(left: Floats, right: Floats) -> Floats:
        return np.asarray((left * right).sum(0) if by_column else np.vdot(left, right))

    solution, direction, size = start.copy(), np.zeros_like(residual), np.ones(1, np.float32)
    for _ in range(steps):
        # The tiny terms keep a column that is already solved from dividing zero by zero.
        preconditioned = precondition(residual)
        size, previous = dot(residual, preconditioned) + 1e-30, size
        if (size < tolerance).all():
            break
        direction = preconditioned + size / previous * direction
        product = multiply(direction)
        length = size / (dot(direction, product) + 1e-20)
        solution += length * direction
        residual = residual - length * product
    return solution
