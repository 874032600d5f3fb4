"""Embeddings of the items, from who rated them, how they did and how many did."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Floats, Ints
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.svd import singular_vectors, unit_rows
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe
from priorly.model.ratings.training.sharded import ShardedRatings


class AudienceEmbedding(NamedTuple):
    """The leading right singular vectors of the degree-normalised 0/1 matrix of who rated what."""

    vectors: Floats
    """Scaled by their singular values; zero for an item with no ratings."""
    z_embeddings: Floats
    """What each item adds to the embedding z of a user who rates it."""

    @classmethod
    def of(cls, ratings: ShardedRatings, recipe: Recipe, threads: Threads) -> AudienceEmbedding:
        by_item = (ratings.popularity + recipe.damping) ** -0.5
        normalised = partial(_normalised, by_item, recipe.damping)
        vectors, values = singular_vectors(
            normalised(ratings.sample), recipe.embedding + 1, recipe.power_steps, threads.matmul,
            ratings.rest.map(normalised),
        )  # fmt: skip
        # The first only repeats popularity.
        return cls((vectors * values)[:, 1:], (vectors * by_item[:, None]).astype(np.float32)[:, 1:])


def taste_embedding(
    ratings: ShardedRatings, residuals: Floats, other_residuals: Shards[Floats], recipe: Recipe, threads: Threads
) -> Floats:
    """Items are alike in it if the same users rate them above their means. Over the ratings its length is about one.

    `residuals` are those of the sample, and `other_residuals` those of the rest.
    """
    normalised = partial(_normalised, (ratings.popularity + recipe.damping) ** -0.5, recipe.damping)
    sample, rest = normalised(ratings.sample, residuals), ratings.rest.beside(other_residuals).map(normalised)
    vectors, values = singular_vectors(sample, recipe.tastes + 1, 3, threads.matmul, rest)
    # The last singular value stands for what chance alone gives.
    counts, excess = ratings.popularity, np.sqrt(np.maximum(values**2 - values[-1:] ** 2, 0))
    vectors = vectors * excess * (np.sqrt(counts) / (counts + recipe.trusted_count))[:, None]
    return np.asarray(vectors / np.sqrt(np.average(np.vecdot(vectors, vectors), weights=counts) + 1e-20), np.float32)


def _normalised(by_item: Floats, damping: float, ratings: RatingMatrix, entries: Floats | float = 1.0) -> csr_array:
    """The entries over the roots of their users' and their items' counts. `by_item` has that factor for each item."""
    by_user = (ratings.lengths + damping) ** -0.5
    return ratings.sparse((entries * ratings.per_rating(by_user) * by_item[ratings.items]).astype(np.float32))


def popularity_basis(popularity: Ints, spacing: float) -> Floats:
    """Radial basis functions of log popularity, whose inner products are close to a Gaussian kernel on it."""
    position = np.log1p(popularity)
    centres = np.arange(0, position.max() + spacing, spacing)
    return unit_rows(np.exp(-np.minimum((position[:, None] - centres) ** 2, 20)))
