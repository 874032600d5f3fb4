"""The catalogue's features as tokens. A training builds them once, for both models."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Dataset
from priorly.model.features.vocabulary import Vocabulary


@dataclass(frozen=True)
class ItemTokens:
    vocabulary: Vocabulary
    matrix: csr_array
    """(items, tokens)."""

    @classmethod
    def of(cls, dataset: Dataset) -> ItemTokens:
        """On a huge catalogue, the vocabulary is that of the items with the most ratings and interactions."""
        features, events = dataset.features, (dataset.ratings, dataset.interactions)
        rated, touched = (np.bincount(part.items, minlength=len(features)) for part in events)
        by_popularity = [features[row] for row in np.argsort(-(rated + touched), kind="stable").tolist()]
        vocabulary = Vocabulary.of(by_popularity, dataset.kinds)
        return cls(vocabulary, vocabulary.encode(features))

    @classmethod
    def empty(cls, items: int) -> ItemTokens:
        """For a model that is to ignore the features."""
        return cls(Vocabulary.of([], {}), csr_array(np.zeros((items, 0), np.float32)))
