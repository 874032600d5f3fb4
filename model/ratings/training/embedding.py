"""Embeddings of the items, from who rated them, how they did and how many did."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Floats
from priorly.model.numerics.svd import singular_vectors, unit_rows
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe


class AudienceEmbedding(NamedTuple):
    """The leading right singular vectors of the degree-normalised 0/1 matrix of who rated what."""

    vectors: Floats
    """Scaled by their singular values; zero for an item with no ratings."""
    z_embeddings: Floats
    """What each item adds to the embedding z of a user who rates it."""

    @classmethod
    def of(cls, ratings: RatingMatrix, recipe: Recipe, threads: Threads) -> AudienceEmbedding:
        matrix, by_item = _normalised(ratings, np.float32(1), recipe)
        vectors, values = singular_vectors(matrix, recipe.embedding + 1, recipe.power_steps, threads.matmul)
        # The first only repeats popularity.
        return cls((vectors * values)[:, 1:], (vectors * by_item[:, None]).astype(np.float32)[:, 1:])


def taste_embedding(ratings: RatingMatrix, residuals: Floats, recipe: Recipe, threads: Threads) -> Floats:
    """Items are alike in it if the same users rate them above their means. Over the ratings its length is about one."""
    vectors, values = singular_vectors(_normalised(ratings, residuals, recipe)[0], recipe.tastes + 1, 3, threads.matmul)
    # The last singular value stands for what chance alone gives.
    counts, excess = ratings.popularity, np.sqrt(np.maximum(values**2 - values[-1:] ** 2, 0))
    vectors = vectors * excess * (np.sqrt(counts) / (counts + recipe.trusted_count))[:, None]
    return np.asarray(vectors / np.sqrt(np.average(np.vecdot(vectors, vectors), weights=counts) + 1e-20), np.float32)


def _normalised(ratings: RatingMatrix, entries: Floats | np.float32, recipe: Recipe) -> tuple[csr_array, Floats]:
    """The entries over the roots of their users' and their items' counts, and that factor for each item."""
    by_user, by_item = ((counts + recipe.damping) ** -0.5 for counts in (ratings.lengths, ratings.popularity))
    return ratings.sparse((entries * ratings.per_rating(by_user) * by_item[ratings.items]).astype(np.float32)), by_item


def popularity_basis(ratings: RatingMatrix, spacing: float) -> Floats:
    """Radial basis functions of log popularity, whose inner products are close to a Gaussian kernel on it."""
    position = np.log1p(ratings.popularity)
    centres = np.arange(0, position.max() + spacing, spacing)
    return unit_rows(np.exp(-np.minimum((position[:, None] - centres) ** 2, 20)))
