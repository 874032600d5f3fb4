"""Learning a `Predictor` from ratings."""

from priorly.model.training.fit import Progress, fit_predictor
from priorly.model.training.parallel import Executor
from priorly.model.training.recipe import FULL, PAPER, QUICK, Part, Recipe

__all__ = ["FULL", "PAPER", "QUICK", "Executor", "Part", "Progress", "Recipe", "fit_predictor"]
