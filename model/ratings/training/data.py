"""What a training works out once, whichever ratings are held out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.model.data import Dataset, Events, Floats, Ints, ModelError, Ratings, Scale, packed_pairs
from priorly.model.data.events import ratings_by_item, run_starts
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.svd import singular_vectors
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.calibration.steps import usual_range
from priorly.model.ratings.training.kernels import Component, Peaked, cosine_of
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.recipe import Recipe
from priorly.model.ratings.training.sharded import ShardedRatings


@dataclass(frozen=True)
class TrainingData:
    """A training numbers the rated items from the most rated, and works on standardised ratings."""

    recipe: Recipe
    ratings: Ratings
    """Those of the sample: in the caller's rows and units, but in the matrix's order and with its user numbers."""
    rest: Shards[Events]
    """The other users', in the caller's rows and units."""
    matrix: ShardedRatings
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

    @classmethod
    def of(
        cls, dataset: Dataset, rest: Shards[Events], tokens: ItemTokens, recipe: Recipe, threads: Threads
    ) -> TrainingData:
        usual = usual_range(dataset.ratings.values, dataset.scale)
        values = np.clip(dataset.ratings.values, usual.low, usual.high)
        centre = float(values.mean(dtype=float))
        # As if three more ratings were spread over the scale, so that equal ratings do not have a unit of zero.
        unit = float(np.sqrt((((values - centre) ** 2).sum() + (usual.high - usual.low) ** 2 / 4) / (len(values) + 3)))
        counts = rest.sum_with(dataset.events, partial(ratings_by_item, len(dataset.features)))
        rows, rated = np.argsort(-counts, kind="stable").astype(np.int32), int(np.count_nonzero(counts))
        layout = _Layout(np.argsort(rows).astype(np.int32), rated, usual, centre, unit)
        order, sample = layout.arrange(dataset.ratings)
        users = sample.per_rating(np.arange(sample.user_count, dtype=np.int32))
        ratings = Ratings(users, dataset.ratings.items[order], values[order], sample.times)
        threads.heartbeat()
        others = rest.map(layout.matrix)
        matrix = ShardedRatings.of(sample, others.take(np.flatnonzero(list(others.each(len)))))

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
            recipe, ratings, rest, matrix, rows[:rated], centre, unit, tokens, content, vectors, anchors, threads
        )


class _Layout(NamedTuple):
    """How a training numbers items and standardises ratings."""

    numbers: Ints
    rated: int
    usual: Scale
    centre: float
    unit: float

    def matrix(self, events: Events) -> RatingMatrix:
        return self.arrange(events.ratings)[1]

    def arrange(self, ratings: Ratings) -> tuple[Ints, RatingMatrix]:
        """The order of the ratings in their matrix, and that matrix."""
        keys = packed_pairs(ratings.users, self.numbers[ratings.items])
        order = np.argsort(keys)
        keys = keys[order]
        if (keys[1:] == keys[:-1]).any():
            raise ModelError("A user has two ratings of one item; keep one of them.")
        starts = run_starts(keys >> 32) if len(keys) else np.zeros(2, np.intp)
        values = (np.clip(ratings.values[order], self.usual.low, self.usual.high) - self.centre) / self.unit
        times = np.asarray(ratings.times[order], float)
        return order, RatingMatrix(starts, keys.astype(np.int32), values.astype(np.float32), times, self.rated)
