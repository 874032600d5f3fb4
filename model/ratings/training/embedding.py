"""Embeddings of the items, from who rated them and from how many did."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.svd import singular_vectors, unit_rows
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.matrix import RatingMatrix

_DAMPING = 3
"""Added to each count, or a few items rated by a few users of their own would take the leading directions."""


class AudienceEmbedding(NamedTuple):
    """The leading right singular vectors of the degree-normalised 0/1 matrix of who rated what."""

    vectors: Floats
    """Scaled by their singular values; zero for an item with no ratings."""
    z_embeddings: Floats
    """What each item adds to the embedding z of a user who rates it."""

    @classmethod
    def of(cls, ratings: RatingMatrix, width: int, steps: int, threads: Threads) -> AudienceEmbedding:
        by_user, by_item = ((counts + np.float32(_DAMPING)) ** -0.5 for counts in (ratings.lengths, ratings.popularity))
        matrix = ratings.sparse((ratings.per_rating(by_user) * by_item[ratings.items]).astype(np.float32))
        vectors, values = singular_vectors(matrix, width + 1, steps, threads.matmul)
        # The first only repeats popularity.
        return cls((vectors * values)[:, 1:], (vectors * by_item[:, None]).astype(np.float32)[:, 1:])


def popularity_basis(ratings: RatingMatrix) -> Floats:
    """Radial basis functions of log popularity, whose inner products are close to a Gaussian kernel on it."""
    position = np.log1p(ratings.popularity)
    centres = np.arange(0, position.max() + 0.75, 0.75)
    return unit_rows(np.exp(-np.minimum((position[:, None] - centres) ** 2, 20)))
