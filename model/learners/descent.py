"""SciPy's L-BFGS over several arrays at once."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from priorly.model.data import Floats, ModelError
from priorly.model.numerics.threads import Heartbeat

type Objective = Callable[..., tuple[float, Sequence[Floats]]]
"""From the arrays to a value, and its gradient in each of them."""


def minimise(
    objective: Objective,
    start: Sequence[Floats],
    curvatures: Sequence[Floats | float],
    steps: int,
    heartbeat: Heartbeat = lambda: None,
) -> list[Floats]:
    """`curvatures` are rough second derivatives, broadcast to each array. They speed the descent up severalfold."""
    ends = np.cumsum([part.size for part in start]).tolist()
    scales = _flat([np.broadcast_to(c, part.shape) for c, part in zip(curvatures, start, strict=True)]) ** -0.5

    def arrays(point: Floats) -> list[Floats]:
        point = point * scales
        return [point[end - part.size : end].reshape(part.shape) for part, end in zip(start, ends, strict=True)]

    def scaled(point: Floats) -> tuple[float, Floats]:
        heartbeat()
        value, gradients = objective(*arrays(point))
        return value, _flat(gradients) * scales

    found = minimize(
        scaled,
        _flat(start) / scales,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "maxcor": 6, "ftol": 1e-7},
    )
    if not np.isfinite(found.fun):
        raise ModelError("The fit went wrong: its objective is not finite.")
    return arrays(found.x)


def square(array: Floats) -> float:
    """The squared norm."""
    return float(np.vdot(array, array))


def _flat(arrays: Sequence[Floats]) -> Floats:
    return np.concatenate([np.ravel(array) for array in arrays], dtype=float)
