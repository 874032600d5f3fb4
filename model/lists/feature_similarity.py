"""Similar items while there is no model: the cosine of their features' tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, Features, FeatureType, Floats
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.lists.similar import ScoredRows
from priorly.model.numerics.top import OUT, top


@dataclass(frozen=True)
class FeatureSimilarity:
    tokens: csr_array
    """(rows, tokens)."""
    lengths: Floats

    @classmethod
    def of(cls, features: Sequence[Features], kinds: Mapping[str, FeatureType]) -> FeatureSimilarity:
        """`features` has an entry for each row."""
        tokens = Vocabulary.of(features, kinds).encode(features)
        return cls(tokens, np.sqrt(np.maximum(tokens.power(2).sum(axis=1), 1e-12)))

    def similar(self, item: int, allowed: Bools, n: int) -> ScoredRows:
        """The n allowed rows most like `item`. One that shares no token with it scores 0."""
        products = self.tokens @ self.tokens[[item]].toarray()[0]
        scores = np.where(allowed, np.minimum(products / (self.lengths * self.lengths[item]), 1), OUT)
        scores[item] = OUT
        rows = top(scores, n)
        return ScoredRows(rows, scores[rows].astype(float))
