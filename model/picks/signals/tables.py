"""What the signals are read from: flat arrays in named tuples, which is the form that a kernel can take.

Every array has a fixed type and is read-only, as a stored model's are, so that each kernel is compiled only once.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Bools, Floats, Ints
from priorly.model.numerics.arrays import GrowingArray, frozen

PRIOR_COUNT = 0.5
"""Added to every item's count, so that a new item has a chance."""
TREND_DECAYS = (0.5, 0.88, 0.97)
"""The share of its weight that a pick keeps from one period to the next, in a quick, a middle and a slow trend."""
TREND_STEP = 0.04
YEAR = 365 * 86_400.0


class SparseRows(NamedTuple):
    """Row k has `values` in `columns`, from `starts[k]` to `starts[k + 1]`."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, starts: Ints, columns: Ints, values: Floats) -> SparseRows:
        return cls(frozen(starts, np.int64), frozen(columns, np.int32), frozen(values, np.float32))

    @classmethod
    def of_matrix(cls, matrix: csr_array) -> SparseRows:
        return cls.of(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def empty(cls, rows: int) -> SparseRows:
        return cls.of(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0))

    def matrix(self, width: int) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), (len(self.starts) - 1, width))


class GrowingRows(NamedTuple):
    """`SparseRows` to which rows are appended at their own cost."""

    starts: GrowingArray
    columns: GrowingArray
    values: GrowingArray

    @classmethod
    def of(cls, rows: SparseRows) -> GrowingRows:
        return cls(*map(GrowingArray, rows))

    def appended(self, matrix: csr_array) -> GrowingRows:
        starts = self.starts.appended(matrix.indptr[1:].astype(np.int64) + len(self.columns))
        return GrowingRows(starts, self.columns.appended(matrix.indices), self.values.appended(matrix.data))

    def rows(self) -> SparseRows:
        return SparseRows(*(part.array for part in self))


class ByteRows(NamedTuple):
    """A dense matrix whose row k is `numbers[k]` times `steps[k]`."""

    numbers: Ints
    steps: Floats

    @classmethod
    def of(cls, numbers: Ints, steps: Floats) -> ByteRows:
        return cls(frozen(numbers, np.int8), frozen(steps, np.float32))

    @classmethod
    def of_matrix(cls, matrix: Floats) -> ByteRows:
        steps = np.abs(matrix).max(axis=1, initial=1e-12) / 127
        return cls.of(np.rint(matrix / steps[:, None]), steps)

    @classmethod
    def empty(cls) -> ByteRows:
        return cls.of_matrix(np.empty((0, 0)))


class TokenIndex(NamedTuple):
    """Some items' weighted tokens, both ways round. Each item's row has length one."""

    by_item: SparseRows
    by_token: SparseRows

    @classmethod
    def of(cls, matrix: csr_array) -> TokenIndex:
        return cls(SparseRows.of_matrix(matrix), SparseRows.of_matrix(matrix.T.tocsr()))


class TrendTable(NamedTuple):
    """Periods hold equal numbers of picks. What is said of one uses only picks up to its end, so never looks ahead."""

    ends: Floats
    lifts: Ints
    """(periods, ranks, `TREND_DECAYS`): the log of picks made over picks expected, in units of `TREND_STEP`."""
    leaders: Ints
    """(periods, a few): the rows that were being picked most."""

    @classmethod
    def of(cls, ends: Floats, lifts: Ints, leaders: Ints) -> TrendTable:
        return cls(frozen(ends, np.float64), frozen(lifts, np.int8), frozen(leaders, np.int32))

    @classmethod
    def empty(cls) -> TrendTable:
        return cls.of(np.empty(0), np.empty((0, 0, len(TREND_DECAYS)), np.int8), np.empty((0, 0), np.int32))


class SignalTables(NamedTuple):
    """Sparse tables go by row. Dense ones cover only the most picked items, and go by rank of popularity."""

    counts: Floats
    """By row: the users who picked it."""
    ranks: Ints
    """By row."""
    rows: Ints
    """By rank."""
    repeat_rates: Floats
    """By row: the share of its picks that were not the user's first of it."""
    activities: Floats
    """By row: the mean log of how many items its users picked."""
    graphs: tuple[SparseRows, ...]
    """By `Source`. Each row has its strongest entries first."""
    ease: ByteRows
    ridge: ByteRows
    audience: ByteRows
    sequence: ByteRows
    trends: TrendTable
    tokens: TokenIndex
    added_tokens: SparseRows
    """Of the rows that came after the training, numbered from 0."""
    is_word: Bools
    """By token."""
    kind_weights: Floats
    """By kind of pick."""
    disliked: float
    """A rating up to this never counts for other items, only against them."""
    memory: float
    """The seconds in which a pick's weight under `Weighting.TIME` falls by a factor of e."""
    has_repeats: bool
    """Whether users pick the same item again often enough to learn from."""
