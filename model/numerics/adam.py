"""Adam (Kingma and Ba 2015), with β₁ = 0.9 and β₂ = 0.99."""

import numpy as np

from priorly.model.data import Floats


class Adam:
    """Updates `weights` in place.

    The first moment has no bias correction, which acts as a warm-up of about ten steps. The second is a plain mean
    for the first hundred steps, so it needs none.
    """

    def __init__(self, weights: Floats) -> None:
        self._weights, self._steps = weights, 0
        self._first_moment, self._second_moment = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Floats, rate: float | Floats) -> None:
        """`rate` is one learning rate, or one for each weight."""
        self._steps += 1
        self._first_moment += 0.1 * (gradient - self._first_moment)
        self._second_moment += max(0.01, 1 / self._steps) * (gradient * gradient - self._second_moment)
        self._weights -= rate * self._first_moment / (np.sqrt(self._second_moment) + 1e-6)
        # Weights that decay toward zero would otherwise turn subnormal, which is many times slower.
        self._weights[np.abs(self._weights) < 1e-12] = 0
