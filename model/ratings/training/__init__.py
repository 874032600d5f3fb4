"""Learning a `RatingModel` from ratings."""

from priorly.model.ratings.training.fit import Progress, train_rating_model
from priorly.model.ratings.training.recipe import FULL, PAPER, QUICK, ModelPart, Recipe

__all__ = ["FULL", "PAPER", "QUICK", "ModelPart", "Progress", "Recipe", "train_rating_model"]
