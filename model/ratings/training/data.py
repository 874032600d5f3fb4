"""What a training works out once, whichever ratings are held out."""

from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import Dataset, Floats, Ints, ModelError, Ratings
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.svd import singular_vectors
from priorly.model.numerics.threads import Executor, Threads
from priorly.model.ratings.calibration.steps import usual_range
from priorly.model.ratings.training.kernels import Component, Peaked, cosine_of
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe


@dataclass(frozen=True)
class TrainingData:
    """A training numbers the rated items from the most rated, and works on standardised ratings."""

    recipe: Recipe
    ratings: Ratings
    """In the caller's rows and units, but in the matrix's order and with its user numbers."""
    matrix: RatingMatrix
    rows: Ints
    """The caller's row for each rated item."""
    centre: float
    unit: float
    tokens: ItemTokens
    """For each of the caller's rows."""
    content: dict[str, Component]
    content_vectors: Floats
    anchors: int
    threads: Threads
    executor: Executor

    @classmethod
    def of(
        cls, dataset: Dataset, tokens: ItemTokens, recipe: Recipe, threads: Threads, executor: Executor
    ) -> TrainingData:
        ratings, features = dataset.ratings, dataset.features
        usual = usual_range(ratings.values, dataset.scale)
        ratings = replace(ratings, values=np.clip(ratings.values, usual.low, usual.high))
        counts = np.bincount(ratings.items, minlength=len(features))
        rows = np.argsort(-counts, kind="stable").astype(np.int32)
        items = np.argsort(rows).astype(np.int32)[ratings.items]
        order = np.argsort(ratings.users.astype(np.int64) * len(rows) + items)
        ratings, items, rated = ratings[order], items[order], int(np.count_nonzero(counts))
        threads.heartbeat()

        starts = np.concatenate([[0], np.flatnonzero(np.diff(ratings.users)) + 1, [len(ratings)]])
        if ((np.diff(ratings.users) == 0) & (np.diff(items) == 0)).any():
            raise ModelError("A user has two ratings of one item; keep one of them.")
        centre = float(ratings.values.mean(dtype=float))
        # As if three more ratings were spread over the scale, so that equal ratings do not have a unit of zero.
        squares = ((ratings.values - centre) ** 2).sum() + (usual.high - usual.low) ** 2 / 4
        unit = float(np.sqrt(squares / (len(ratings) + 3)))
        values = ((ratings.values - centre) / unit).astype(np.float32)
        matrix = RatingMatrix(starts, items, values, np.asarray(ratings.times, float), rated)
        ratings = replace(ratings, users=matrix.per_rating(np.arange(matrix.user_count, dtype=np.int32)))

        anchors = min(recipe.anchors, rated, max(recipe.always_anchors, int((counts >= recipe.anchor_ratings).sum())))
        recipe = replace(recipe, rank=min(recipe.rank, anchors)).within(len(rows))
        own, groups = tokens.matrix[rows[:rated]], tokens.vocabulary.groups()
        content = {f"feature: {name}": cosine_of(own[:, columns], anchors) for name, columns in groups}
        if content:
            content["features together"] = Peaked(cosine_of(own, anchors), recipe.sharp_peak)
        vectors = own @ singular_vectors(own, recipe.content_embedding, 1, threads.matmul)[0]
        # An item with no features gets the average vector, so that such items do not form a group of their own.
        vectors[np.diff(own.indptr) == 0] = vectors.mean(0)
        return cls(
            recipe, ratings, matrix, rows[:rated], centre, unit, tokens, content, vectors, anchors, threads, executor
        )
