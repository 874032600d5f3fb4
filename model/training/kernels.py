"""The base kernel κ: a weighted sum of small components. Equation (10) of docs/model.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Floats
from priorly.model.training.parallel import Threads

_DENSE_COLUMNS = 256


class Component(Protocol):
    """A kernel on the items, of which the anchors are the first."""

    def diagonal(self) -> Floats: ...

    def against(self, rows: slice) -> Floats:
        """(rows, anchors). Where an item meets itself, `diagonal` counts instead."""


@dataclass(frozen=True)
class Linear:
    """xᵢ · xₖ, which is the cosine for vectors of length one."""

    vectors: Floats | csr_array
    anchors: int

    def diagonal(self) -> Floats:
        return np.asarray((self.vectors * self.vectors).sum(1), np.float32)

    def against(self, rows: slice) -> Floats:
        return np.asarray(self.vectors[rows] @ self._anchors)

    @cached_property
    def _anchors(self) -> Floats:
        anchors = self.vectors[: self.anchors].T
        return np.ascontiguousarray(anchors if isinstance(anchors, np.ndarray) else anchors.toarray())


@dataclass(frozen=True)
class Peaked:
    """exp(rate · (cos − 1)): only items that are much alike share much."""

    cosine: Linear
    rate: float

    def diagonal(self) -> Floats:
        return np.ones(self.cosine.vectors.shape[0], np.float32)

    def against(self, rows: slice) -> Floats:
        block = self.cosine.against(rows)
        block *= self.rate
        block -= self.rate
        return np.exp(block, out=block)


@dataclass(frozen=True)
class Independent:
    """A variance for each item, shared with no other."""

    variances: Floats


@dataclass(frozen=True)
class BaseKernel:
    """Weights come in the order of `names`."""

    shared: Mapping[str, Component]
    independent: Mapping[str, Independent]
    anchors: int

    @property
    def names(self) -> list[str]:
        return [*self.shared, *self.independent]

    @cached_property
    def diagonals(self) -> Floats:
        parts = [part.diagonal() for part in self.shared.values()] + [p.variances for p in self.independent.values()]
        return np.array(parts, np.float32)

    def against(self, weights: Floats, rows: slice) -> Floats:
        block = np.zeros((rows.stop - rows.start, self.anchors), np.float32)
        for weight, part in zip(weights.tolist(), self.shared.values(), strict=False):
            block += weight * part.against(rows)
        return block

    def among_anchors(self, weights: Floats, threads: Threads) -> Floats:
        matrix = threads.stack(lambda rows: self.against(weights, rows), self.anchors, 128)
        np.fill_diagonal(matrix, weights @ self.diagonals[:, : self.anchors])
        return matrix


def cosine_of(tokens: csr_array, anchors: int) -> Linear:
    """The cosine of sparse rows. Dense is faster where there are few columns."""
    lengths = np.sqrt((tokens * tokens).sum(1) + 1e-20)
    vectors = csr_array(tokens / lengths[:, None], dtype=np.float32)
    small = vectors.shape[1] <= _DENSE_COLUMNS and vectors.shape[0] <= 100_000
    return Linear(vectors.toarray() if small else vectors, anchors)
