"""Users whose ratings are erratic count for less."""

from functools import partial

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.shards import Shards
from priorly.model.ratings.training.estep import UserTerms
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe


def equal_weights(ratings: RatingMatrix) -> Floats:
    return np.ones(ratings.user_count)


def learn_weights(shards: Shards[RatingMatrix, UserTerms], recipe: Recipe) -> Shards[Floats] | None:
    """They leave the sum of all users' rᵀAr as it is. None where that is zero."""
    weights, (plain, weighted) = shards.map_and_sum(partial(_unscaled, recipe), (0.0, 0.0))
    return weights.map(partial(np.multiply, plain / weighted)) if plain else None


def _unscaled(recipe: Recipe, ratings: RatingMatrix, terms: UserTerms) -> tuple[Floats, tuple[float, float]]:
    worth = recipe.user_prior_ratings
    weights = np.minimum((worth + ratings.lengths) / (worth + terms.mahalanobis), recipe.most_user_weight)
    return weights, (float(terms.mahalanobis.sum()), float(weights @ terms.mahalanobis))
