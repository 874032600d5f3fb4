"""One shard's part in each pass that `MeanFit` makes. Every function is given the shard's ratings and covariates."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats
from priorly.model.ratings.training.estep import UserTerms
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe


class Curvature(NamedTuple):
    """An approximation of each user's weighted A: its diagonal, less one outer product that makes 1ᵀA1 right."""

    precision: Floats
    pooled: Floats
    """For each user, the factor on that outer product."""


class ItemSums(NamedTuple):
    """Over each item's ratings."""

    gradient: Floats
    """(items, covariates): of the log likelihood, in the item's coefficients."""
    precision: Floats
    squared_errors: Floats
    """This and the next are of the leave-one-out errors, in standard deviations."""
    large_errors: Floats
    """The part of each beyond one, with its sign turned."""


def rough_terms(recipe: Recipe, coefficients: Floats, ratings: RatingMatrix, covariates: Floats) -> UserTerms:
    """α and A under K = a constant + noise, for which they are known without an E-step."""
    residuals = ratings.values - ratings.dots(covariates, coefficients)
    offset, noise = recipe.rough_offset, recipe.rough_noise
    pooled = (offset / (noise + offset * ratings.lengths)).astype(np.float32)
    alpha = (residuals - ratings.per_rating(pooled * ratings.user_sums(residuals))) / noise
    return UserTerms(alpha, ratings.per_rating((1 - pooled) / noise), ratings.lengths * pooled / offset)


def rough_alpha(recipe: Recipe, coefficients: Floats, ratings: RatingMatrix, covariates: Floats) -> Floats:
    return rough_terms(recipe, coefficients, ratings, covariates).alpha


def first_pass(
    ratings: RatingMatrix, covariates: Floats, terms: UserTerms, weights: Floats
) -> tuple[Curvature, ItemSums]:
    each = ratings.per_rating(weights.astype(np.float32))
    alpha, precision = terms.alpha * each, terms.precision * each
    errors, totals = alpha / np.sqrt(precision), ratings.user_sums(precision) + 1e-12
    pooled = ((1 - terms.offset_precision * weights / totals) / totals).astype(np.float32)
    by_item = map(ratings.item_sums, (precision, errors**2, np.clip(errors, -1, 1) - errors))
    return Curvature(precision, pooled), ItemSums(_by_item(ratings, covariates, alpha), *by_item)


def curvature_times(step: Floats, ratings: RatingMatrix, covariates: Floats, curvature: Curvature) -> Floats:
    """`step` is a change of the coefficients."""
    precision, pooled = curvature
    values = precision * ratings.dots(covariates, step)
    return _by_item(ratings, covariates, values - precision * ratings.per_rating(pooled * ratings.user_sums(values)))


def _by_item(ratings: RatingMatrix, covariates: Floats, entries: Floats) -> Floats:
    """The transpose of the design matrix times `entries`, which has one number for each rating."""
    return np.asarray(ratings.sparse(entries).T @ covariates, np.float32)
