"""The base kernel κ: a weighted sum of small components. Equation (10) of docs/model.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Floats, Ints
from priorly.model.numerics.threads import Threads

_DENSE_ENTRIES, _DENSE_COLUMNS = 10_000_000, 256


class Component(Protocol):
    """A kernel on the items, of which the anchors are the first. Where an item meets itself, `diagonal` counts."""

    def diagonal(self) -> Floats: ...

    def against(self, rows: slice) -> Floats:
        """(rows, anchors)."""

    def within(self, blocks: Ints) -> Floats:
        """(blocks, size, size), for (blocks, size) items."""


@dataclass(frozen=True)
class Linear:
    """xᵢ · xₖ, which is the cosine for vectors of length one."""

    vectors: Floats
    anchors: int

    def diagonal(self) -> Floats:
        return np.asarray(np.vecdot(self.vectors, self.vectors))

    def against(self, rows: slice) -> Floats:
        # Unlike `@`, this is quick for vectors of one number too.
        return np.asarray(np.dot(self.vectors[rows], self.vectors[: self.anchors].T))

    def within(self, blocks: Ints) -> Floats:
        vectors = self.vectors[blocks]
        return vectors @ vectors.mT.copy() if vectors.shape[2] != 1 else vectors * vectors.mT


@dataclass(frozen=True)
class SparseLinear:
    """The same for sparse vectors."""

    vectors: csr_array
    anchors: int

    def diagonal(self) -> Floats:
        return np.asarray((self.vectors * self.vectors).sum(1), np.float32)

    def against(self, rows: slice) -> Floats:
        columns, anchors = self._anchors
        return np.asarray(self.vectors[rows][:, columns] @ anchors)

    def within(self, blocks: Ints) -> Floats:
        count, size = blocks.shape
        entries = self.vectors[blocks.ravel()].tocoo()
        # Each block gets columns of its own, so that one product gives all blocks and nothing between them.
        shape = count * size, count * entries.shape[1]
        separate = csr_array((entries.data, (entries.row, entries.col + entries.row // size * entries.shape[1])), shape)
        product = separate @ separate.T
        folded = csr_array((product.data, product.indices % size, product.indptr), (count * size, size))
        return folded.toarray().reshape(count, size, size)

    @cached_property
    def _anchors(self) -> tuple[Ints, Floats]:
        anchors = self.vectors[: self.anchors]
        columns = np.unique(anchors.indices)
        return columns, anchors[:, columns].T.toarray(order="C")


@dataclass(frozen=True)
class Peaked:
    """exp(rate · (cos − 1)): only items that are much alike share much."""

    cosine: Component
    rate: float

    def diagonal(self) -> Floats:
        return np.ones_like(self.cosine.diagonal())

    def against(self, rows: slice) -> Floats:
        return self._peak(self.cosine.against(rows))

    def within(self, blocks: Ints) -> Floats:
        return self._peak(self.cosine.within(blocks))

    def _peak(self, cosines: Floats) -> Floats:
        cosines -= 1
        cosines *= self.rate
        return np.exp(cosines, out=cosines)


@dataclass(frozen=True)
class BaseKernel:
    """Weights come in the order of `names`."""

    shared: Mapping[str, Component]
    independent: Mapping[str, Floats]
    """Components that are a variance for each item, shared with no other."""
    anchors: int

    @property
    def names(self) -> list[str]:
        return [*self.shared, *self.independent]

    def with_linear(self, name: str, vectors: Floats) -> BaseKernel:
        return replace(self, shared={**self.shared, name: Linear(vectors.astype(np.float32), self.anchors)})

    @cached_property
    def diagonals(self) -> Floats:
        return np.array([*(part.diagonal() for part in self.shared.values()), *self.independent.values()], np.float32)

    def against(self, weights: Floats, rows: slice) -> Floats:
        block = np.zeros((rows.stop - rows.start, self.anchors), np.float32)
        for weight, part in zip(weights.tolist(), self.shared.values(), strict=False):
            if weight:
                term = part.against(rows)
                term *= weight
                block += term
        return block

    def among_anchors(self, weights: Floats, threads: Threads) -> Floats:
        matrix = threads.stack(lambda rows: self.against(weights, rows), self.anchors, 64)
        np.fill_diagonal(matrix, weights @ self.diagonals[:, : self.anchors])
        return matrix


def cosine_of(tokens: csr_array, anchors: int) -> Component:
    """The cosine of sparse rows. Dense is faster where there are few columns."""
    lengths = np.sqrt((tokens * tokens).sum(1) + 1e-20)
    vectors = csr_array(tokens / lengths[:, None], dtype=np.float32)
    count, width = vectors.shape
    if width <= _DENSE_COLUMNS and count * width <= _DENSE_ENTRIES:
        return Linear(vectors.toarray(), anchors)
    return SparseLinear(vectors, anchors)
