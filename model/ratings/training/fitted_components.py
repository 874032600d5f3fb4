"""The base kernel's components that are fitted to the ratings' values, and those again without some ratings.

Their weights must be learnt on ratings that they have not seen.
"""

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.embedding import taste_embedding
from priorly.model.ratings.training.mean import MeanFit
from priorly.model.ratings.training.recipe import Recipe
from priorly.model.ratings.training.sharded import ShardedRatings
from priorly.model.ratings.training.weights import Vectors

_MOST_LEFT_OUT = 1 / 3


def quality(mean: MeanFit, ratings: ShardedRatings, recipe: Recipe) -> Floats:
    """How far each item's f0 lies above the average, for users who follow the crowd more or less than others."""
    centre, factors = _scaling(mean, ratings, recipe)
    return np.asarray((mean.coefficients[:, 0] - centre) * factors)[:, None]


def unseen_quality(mean: MeanFit, ratings: ShardedRatings, recipe: Recipe) -> Vectors:
    (centre, factors), means = _scaling(mean, ratings, recipe), mean.means_without_each()
    return lambda rows: ((means[rows] - centre) * factors[ratings.sample.items[rows]])[:, :, None]


def _scaling(mean: MeanFit, ratings: ShardedRatings, recipe: Recipe) -> tuple[float, Floats]:
    """A rare item's mean largely repeats its raters' own ratings, so it is left out by degrees."""
    counts = ratings.popularity
    return float(np.average(mean.coefficients[:, 0], weights=counts)), 2 * counts / (counts + recipe.trusted_count)


def unseen_tastes(
    mean: MeanFit, ratings: ShardedRatings, blocks: list[Ints], recipe: Recipe, threads: Threads
) -> Vectors:
    """The blocks are dealt into a few groups, and each group gets an embedding from all the other ratings."""
    count = int(np.ceil(sum(rows.size for rows in blocks) / len(ratings.sample) / _MOST_LEFT_OUT))
    groups, dealt, (residuals, others) = np.full(len(ratings.sample), -1, np.int8), 0, mean.rough_alpha()
    for rows in blocks:
        groups[rows] = (dealt + np.arange(len(rows))[:, None]) % count
        dealt += len(rows)
    embeddings = np.zeros((count, ratings.item_count, recipe.tastes + 1), np.float32)
    for group, embedding in enumerate(embeddings):
        found = taste_embedding(ratings, residuals * (groups != group), others, recipe, threads)
        embedding[:, : found.shape[1]] = found
    return lambda rows: embeddings[groups[rows], ratings.sample.items[rows]]
