"""τ, learnt from the folds of held-out ratings one after another. Equation (12a) of docs/model.md."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats
from priorly.model.ratings.training.recipe import Recipe

_RANGE = 0.1, 4
"""Of τ over its first value."""


@dataclass
class StrengthFit:
    """An EM step moves K in step with the rate 1 / (m + τ). Each fold measures that rate, with Gaussian noise."""

    recipe: Recipe
    _precision: float = 0
    _weighted: float = 0

    def observe(self, errors: Floats, slopes: Floats, blocks: int, strength: float) -> float:
        """The next τ, from a fit that used `strength`. `slopes` are the derivatives of `errors` in the log rate."""
        first, used = (1 / (blocks + value) for value in (self.recipe.strength, strength))
        noise = float(np.mean(np.square(errors), dtype=float)) + 1e-9
        precision = float(slopes @ slopes) / noise / used**2
        self._precision += precision
        self._weighted += precision * used - float(errors @ slopes) / noise / used
        prior_precision = (self.recipe.strength_doubt * first) ** -2
        rate = (self._weighted + prior_precision * first) / (self._precision + prior_precision)
        least, most = (self.recipe.strength * factor for factor in _RANGE)
        return max(1 / max(rate, 1 / (blocks + most)) - blocks, least)
