"""The learnt prior over a user's ratings: equations (1) to (4) of docs/model.md, in the ratings' units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from priorly.model.data import Features, Floats, History, Ints
from priorly.model.data.cached import hand_on
from priorly.model.features.segments import Segments
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.numerics.arrays import GrowingArray, frozen
from priorly.model.ratings.time_kernel import TimeKernel

REPEATED_NOISE_SHARE = 0.5
"""How much of an item's noise a second rating by the same user would repeat. No pair is stored twice to learn it."""
HALF_WEIGHT_COUNT = 20
"""A history of this many ratings gives its covariates half of their full variance."""
LIFT_DAMPING, LIFT_WIDTH = 3, 4
"""Of equation (17a): what is added to a user's count, and the place in z that counts half as much as the first."""


class ItemStat(IntEnum):
    """The leading columns of `ItemRows.stats`. The item's embedding, for z of equation (3), follows them."""

    ANCHOR_SLOT = 0  # its place among the anchors, counted from 1; 0 for any other item
    OWN_VARIANCE = 1  # the variance of a rating that the loadings leave out
    NOISE_VARIANCE = 2  # the part of that which no rating of another item explains
    RATING_COUNT = 3  # ratings trained on
    MEAN_VARIANCE = 4  # the variance of the estimate of its mean
    LOG_ERROR_RATIO = 5  # how far its ratings fall from their predictions, as a log ratio to the usual
    ERROR_SKEW = 6  # positive where its large errors are mostly ratings below their predictions
    FIRST_RATED = 7  # in epoch seconds; 0 if not known


class ItemRows(NamedTuple):
    """Some rows of the prior."""

    factors: Floats
    """(items, rank + covariates): the loadings U, then f0, then W."""
    stats: Floats

    @property
    def slots(self) -> Ints:
        return self.stats[:, ItemStat.ANCHOR_SLOT].astype(np.intp)

    @property
    def embeddings(self) -> Floats:
        return self.stats[:, len(ItemStat) :]

    @property
    def repeated_variances(self) -> Floats:
        """The covariance of two ratings of one item by one user that the loadings leave out."""
        own, noise = self.stats[:, ItemStat.OWN_VARIANCE], self.stats[:, ItemStat.NOISE_VARIANCE]
        return own - (1 - REPEATED_NOISE_SHARE) * noise


@dataclass(frozen=True)
class Covariates:
    """What a user's choice of items says before their ratings are read: [1, log count, z] of equation (3)."""

    centre: Floats
    scale: Floats
    """Of all but the leading 1; empty where that is the only covariate."""
    fewest: int = 1
    most: int = 1
    """The range of counts that was trained on."""

    @classmethod
    def of(cls, sums: Floats, counts: Ints, used: bool) -> Covariates:
        """Standardise over the ratings, from each user's summed embeddings and count."""
        if not used:
            return cls(np.empty(0, np.float32), np.empty(0, np.float32))
        raw = _raw_covariates(sums, np.maximum(counts, 1))
        centre = np.average(raw, 0, counts)
        scale = (np.average((raw - centre) ** 2, 0, counts) + 1e-3) ** -0.5
        return cls(
            centre.astype(np.float32), scale.astype(np.float32), int(counts[counts > 0].min()), int(counts.max())
        )

    def __call__(self, sums: Floats, counts: Ints) -> Floats:
        """One row a user. They shrink to zero for a short history, most of all for one shorter than any trained on."""
        result = np.ones((len(sums), len(self.centre) + 1), np.float32)
        if len(self.centre):
            raw = _raw_covariates(sums, np.minimum(np.maximum(counts, self.fewest), self.most))
            weight = np.sqrt(counts / (counts + HALF_WEIGHT_COUNT)) * np.minimum(counts / self.fewest, 1)
            result[:, 1:] = (raw - self.centre) * self.scale * weight[:, None]
        return result


def _raw_covariates(sums: Floats, counts: Ints) -> Floats:
    return np.concatenate([np.log(counts)[:, None], sums / np.sqrt(np.vecdot(sums, sums) + 1e-12)[:, None]], 1)


@dataclass(frozen=True)
class ColdStart:
    """Places an item that has no ratings by a regression on its features: equation (16)."""

    vocabulary: Vocabulary
    coefficients: Floats
    """(tokens, factors)."""
    factors: Floats
    """Those of an item of which nothing is known."""
    stats: Floats
    """Two rows: for an item with no known token, and for one with some."""

    def place(self, features: Sequence[Features]) -> ItemRows:
        return self.of_tokens(self.vocabulary.encode(features))

    def of_tokens(self, tokens: csr_array) -> ItemRows:
        described = np.diff(tokens.indptr) > 0
        return ItemRows(tokens @ self.coefficients + self.factors, self.stats[described.astype(int)])


class PriorArrays(NamedTuple):
    """A `Prior` as a kernel takes it."""

    factors: Floats
    stats: Floats
    added_factors: Floats
    added_stats: Floats
    anchor_residuals: Floats
    time_table: Floats
    covariate_scaling: Floats
    """`Covariates.centre`, then `Covariates.scale`."""
    rank: int
    fewest: int
    most: int
    time_variance: float
    latest_time: float
    rating_count: float


@dataclass(frozen=True)
class Prior:
    """K = U Uᵀ + R + a diagonal; the mean is f0 + W z."""

    factors: Floats
    stats: Floats
    rank: int
    anchor_residuals: Floats
    """R, (anchors + 1)², with a zero diagonal. Row and column 0 are zero, and stand for every other item."""
    anchors: Ints
    """The row of each anchor."""
    covariates: Covariates
    time_kernel: TimeKernel
    cold_start: ColdStart
    added_factors: GrowingArray
    added_stats: GrowingArray
    """The unknown item, and then the appended ones."""
    latest_time: float
    """The time of the latest rating trained on."""
    segments: Segments | None = None
    """From a user's features to the shift s of equation (3). None where they tell nothing."""

    def __len__(self) -> int:
        return len(self.factors) + len(self.added_factors) - 1

    @cached_property
    def arrays(self) -> PriorArrays:
        covariates, in_time = self.covariates, self.time_kernel
        factors, stats, added_factors, added_stats, residuals, table, scaling = (
            frozen(part, np.float32)
            for part in (
                self.factors, self.stats, self.added_factors.array, self.added_stats.array, self.anchor_residuals,
                in_time.table, [covariates.centre, covariates.scale],
            )
        )  # fmt: skip
        sizes = int(self.rank), int(covariates.fewest), int(covariates.most)
        return PriorArrays(
            factors, stats, added_factors, added_stats, residuals, table, scaling, *sizes, in_time.variance,
            float(self.latest_time), self.rating_count,
        )  # fmt: skip

    @cached_property
    def rating_count(self) -> float:
        """How many ratings were trained on."""
        return float(self.stats[:, ItemStat.RATING_COUNT].sum(dtype=float))

    def shift(self, history: History) -> Floats:
        """s of equation (3), which a row of `factors` multiplies. It is empty where it is zero."""
        found = self.segments.vector(history.features, len(history.items)) if self.segments else None
        return np.empty(0, np.float32) if found is None else found

    def with_items(self, features: Sequence[Features]) -> Prior:
        return self.with_rows(self.cold_start.place(features))

    def with_rows(self, placed: ItemRows) -> Prior:
        factors, stats = self.added_factors.appended(placed.factors), self.added_stats.appended(placed.stats)
        return hand_on(
            self, replace(self, added_factors=factors, added_stats=stats), "_trained_variances", "rating_count"
        )

    def take(self, rows: Ints) -> ItemRows:
        trained = len(self.factors)
        if not len(rows) or (rows.min() >= 0 and rows.max() < trained):
            return ItemRows(self.factors.take(rows, 0), self.stats.take(rows, 0))
        inside = (rows >= 0) & (rows < trained)
        added = np.maximum(rows - trained + 1, 0)
        items = ItemRows(self.added_factors.array.take(added, 0), self.added_stats.array.take(added, 0))
        items.factors[inside], items.stats[inside] = self.factors[rows[inside]], self.stats[rows[inside]]
        return items

    def column(self, stat: ItemStat) -> Floats:
        """One statistic of every row."""
        return np.concatenate([self.stats[:, stat], self.added_stats.array[1:, stat]])

    def user_covariates(self, rated: ItemRows) -> Floats:
        """[1, z] of equation (3), for a user who rated these items."""
        return np.asarray(self.covariates(rated.embeddings.sum(0, keepdims=True), np.array([len(rated.stats)]))[0])

    def means(self, items: ItemRows, covariates: Floats) -> Floats:
        """Equation (3)."""
        return items.factors[:, self.rank :] @ covariates

    def project(self, vector: Floats) -> Floats:
        """Every row's factors times `vector`, which may stop after the loadings."""
        vector, width = vector.astype(np.float32), len(vector)
        return np.concatenate([self.factors[:, :width] @ vector, self.added_factors.array[1:, :width] @ vector])

    @cached_property
    def shared_variances(self) -> Floats:
        """The part of every row's variance that ratings of other items can explain."""
        return np.asarray(np.maximum(self.variances - self.column(ItemStat.NOISE_VARIANCE), 0))

    @cached_property
    def variances(self) -> Floats:
        """The variance of every row's ratings among users, without the time kernel: the diagonal of K."""
        added = ItemRows(self.added_factors.array[1:], self.added_stats.array[1:])
        return np.concatenate([self._trained_variances, self._variances_of(added)])

    @cached_property
    def _trained_variances(self) -> Floats:
        return self._variances_of(ItemRows(self.factors, self.stats))

    def _variances_of(self, items: ItemRows) -> Floats:
        loadings = items.factors[:, : self.rank]
        return np.asarray(np.vecdot(loadings, loadings) + items.stats[:, ItemStat.OWN_VARIANCE])

    def residuals_between(self, left: Ints, right: Ints) -> Floats:
        """R between two lists of slots."""
        return self.anchor_residuals.reshape(-1).take(left[:, None] * len(self.anchor_residuals) + right, mode="clip")

    def covariance(self, left: Ints, right: Ints) -> Floats:
        """K[left, right]. Where the rows are equal it holds the noise, so K[rows, rows] is positive definite."""
        a, b = self.take(left), self.take(right)
        shared = a.factors[:, : self.rank] @ b.factors[:, : self.rank].T
        own = (left[:, None] == right) * a.stats[:, ItemStat.OWN_VARIANCE, None]
        return np.asarray(shared + self.residuals_between(a.slots, b.slots) + own)

    def covariances(self, row: int) -> Floats:
        """K[row, :] for the whole catalogue."""
        item = self.take(np.array([row]))
        result = self.project(item.factors[0, : self.rank])
        result[self.anchors] += self.anchor_residuals[item.slots[0], 1:]
        if row >= 0:
            result[row] += item.stats[0, ItemStat.OWN_VARIANCE]
        return result
