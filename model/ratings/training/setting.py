"""What a training works out once, whichever ratings are held out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Dataset, Floats, Ints, ModelError, Ratings, Scale
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.numerics.threads import Executor, Threads
from priorly.model.ratings.calibration.steps import usual_range
from priorly.model.ratings.training.embedding import singular_vectors
from priorly.model.ratings.training.kernels import Component, Peaked, cosine_of
from priorly.model.ratings.training.recipe import Part, Recipe
from priorly.model.ratings.training.table import Table

_CONTENT_WIDTH = 64
_ALWAYS_ANCHORS = 512
_ANCHOR_RATINGS = 10
"""Beyond the first `_ALWAYS_ANCHORS`, an item with fewer ratings has nothing to teach an exact row of K."""


@dataclass(frozen=True)
class Setting:
    """A training numbers the rated items from the most rated, and works on standardised ratings."""

    recipe: Recipe
    ratings: Ratings
    """In the caller's rows and units, but in the table's order and with its user numbers."""
    table: Table
    rows: Ints
    """The caller's row for each rated item."""
    centre: float
    unit: float
    vocabulary: Vocabulary
    tokens: csr_array
    """For each of the caller's rows."""
    content: dict[str, Component]
    content_vectors: Floats
    anchors: int
    threads: Threads
    executor: Executor

    @classmethod
    def of(cls, dataset: Dataset, recipe: Recipe, threads: Threads, executor: Executor) -> "Setting":
        ratings, features = dataset.ratings, dataset.features
        _check(ratings, dataset.scale, len(features))
        usual = usual_range(ratings.values, dataset.scale)
        ratings = replace(ratings, values=np.clip(ratings.values, usual.low, usual.high))
        counts = np.bincount(ratings.items, minlength=len(features))
        rows = np.argsort(-counts, kind="stable").astype(np.int32)
        items = np.argsort(rows).astype(np.int32)[ratings.items]
        order = np.argsort(ratings.users.astype(np.int64) * len(rows) + items)
        ratings, items, rated = ratings[order], items[order], int(np.count_nonzero(counts))
        threads.pulse()

        starts = np.concatenate([[0], np.flatnonzero(np.diff(ratings.users)) + 1, [len(ratings)]])
        if ((np.diff(ratings.users) == 0) & (np.diff(items) == 0)).any():
            raise ModelError("A user has two ratings of one item; keep one of them.")
        centre = float(ratings.values.mean(dtype=float))
        # As if three more ratings were spread over the scale, so that equal ratings do not have a unit of zero.
        squares = ((ratings.values - centre) ** 2).sum() + (usual.high - usual.low) ** 2 / 4
        unit = float(np.sqrt(squares / (len(ratings) + 3)))
        values = ((ratings.values - centre) / unit).astype(np.float32)
        table = Table(starts, items, values, np.asarray(ratings.times, float), rated)
        ratings = replace(ratings, users=table.each(np.arange(table.user_count, dtype=np.int32)))

        def read() -> tuple[Vocabulary, csr_array]:
            described = [features[row] for row in rows.tolist()] if Part.CONTENT in recipe.parts else []
            vocabulary = Vocabulary.of(described, dataset.kinds)
            return vocabulary, vocabulary.encode(features)

        vocabulary, tokens = threads.call(read)
        anchors = min(recipe.anchors, rated, max(_ALWAYS_ANCHORS, int((counts >= _ANCHOR_RATINGS).sum())))
        recipe = replace(recipe, rank=min(recipe.rank, anchors)).within(len(rows))
        own = tokens[rows[:rated]]
        content = {f"feature: {name}": cosine_of(own[:, columns], anchors) for name, columns in vocabulary.groups()}
        if content:
            content["features together"] = Peaked(cosine_of(own, anchors), 4)
        vectors = own @ singular_vectors(own, _CONTENT_WIDTH, threads, 1)[0]
        # Having no features makes an item typical, rather than one of a kind with the others that have none.
        vectors[np.diff(own.indptr) == 0] = vectors.mean(0)
        return cls(
            recipe, ratings, table, rows[:rated], centre, unit, vocabulary, tokens, content, vectors, anchors, threads,
            executor,
        )  # fmt: skip


def _check(ratings: Ratings, scale: Scale, items: int) -> None:
    if not len(ratings):
        raise ModelError("There are no ratings to learn from.")
    if not scale.low < scale.high:
        raise ModelError(f"The scale must run from a lower rating to a higher, not {scale.low:g} to {scale.high:g}.")
    if not (scale.low <= ratings.values.min() and ratings.values.max() <= scale.high):
        raise ModelError(f"Every rating must be a number from {scale.low:g} to {scale.high:g}.")
    if ratings.items.min() < 0 or ratings.items.max() >= items:
        raise ModelError(f"Every rating must be of one of the {items} items that have an entry in `features`.")
