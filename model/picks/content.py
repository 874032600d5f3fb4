"""Items' tokens, weighted by how rare each is and by how much its feature says about what users pick together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, Features, FeatureType, Floats
from priorly.model.features.vocabulary import Vocabulary


@dataclass(frozen=True)
class TokenWeights:
    vocabulary: Vocabulary
    weights: Floats
    """By token."""

    @classmethod
    def empty(cls) -> TokenWeights:
        return cls(Vocabulary.of([], {}), np.empty(0, np.float32))

    @property
    def is_word(self) -> Bools:
        return np.array([kind == FeatureType.TEXT for kind in self.vocabulary.kinds], bool)[self.vocabulary.owners]

    def encode(self, features: Sequence[Features]) -> csr_array:
        return self.weigh(self.vocabulary.encode(features))

    def weigh(self, tokens: csr_array) -> csr_array:
        """The vocabulary's rows, weighted and scaled to length one."""
        values = tokens.data * self.weights[tokens.indices]
        rows = np.repeat(np.arange(tokens.shape[0]), np.diff(tokens.indptr))
        values /= np.sqrt(np.bincount(rows, values**2) + 1e-20)[rows].astype(np.float32)
        return csr_array((values, tokens.indices, tokens.indptr), tokens.shape)
