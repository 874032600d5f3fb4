"""The main model's E-step and posterior, for the learners under which a user is a Gaussian process too."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from priorly.model.data import Floats, History, Ints
from priorly.model.learners.data import ItemData
from priorly.model.learners.interface import Estimates
from priorly.model.numerics.arrays import GrowingArray
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.conditioning.fast import FastPosterior
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.prior import ItemStat, Prior
from priorly.model.ratings.time_kernel import SPANS, TimeKernel
from priorly.model.ratings.training.estep import Covariance, EStepInput, SufficientStatistics, expect
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.sharded import ShardedRatings
from priorly.model.ratings.training.user_weights import equal_weights

MOST_ITEMS = 2048
"""The E-step sums over pairs of items, so it is given the ratings of this many."""

_BLOCK = 1024
_LEAST_CHANCE = 1e-9


def estep_over(
    matrix: RatingMatrix, heartbeat: Heartbeat
) -> Callable[[Floats, Floats, float], tuple[Floats, SufficientStatistics]]:
    """A function of the items' mean, their covariance and the noise. It gives α, and the sums."""
    ratings, timeless = ShardedRatings.of(matrix, Shards(heartbeat=heartbeat)), TimeKernel(np.zeros(len(SPANS)))
    weights = ratings.shards.map(equal_weights)
    ones, held_out = (
        weights.map(lambda ones: ones[:, None].astype(np.float32)),
        ratings.shards.map(RatingMatrix.emptied),
    )
    shards = ratings.shards.beside(ones).beside(held_out).beside(weights)

    def estep(mean: Floats, kernel: Floats, noise: float) -> tuple[Floats, SufficientStatistics]:
        kernel = np.ascontiguousarray(kernel, np.float32)
        covariance = Covariance(kernel, np.zeros((len(kernel), 0), np.float32), kernel.diagonal() + np.float32(noise))
        terms, sums = expect(shards, EStepInput(covariance, timeless, mean[:, None], _BLOCK, 0))
        return ratings.of_sample(terms, lambda own: own.alpha), sums

    return estep


@dataclass(frozen=True)
class GaussianProcess:
    """A Gaussian prior over each user's ratings."""

    prior: Prior
    levels: Levels
    settings: Mapping[str, float]
    has_variance: bool
    """False for kernel regression, which has the same mean but is no model of the noise."""

    def fit_user(self, history: History) -> GaussianUser:
        return GaussianUser(self, FastPosterior.of(self.prior, history))


@dataclass(frozen=True)
class GaussianUser:
    process: GaussianProcess
    gaussian: FastPosterior

    def predict(self, items: Ints, at: Floats) -> Estimates:
        moments, levels = self.gaussian.moments(items, at), self.process.levels
        if not self.process.has_variance:
            return Estimates.of_means(moments.mean, levels)
        return normal_estimates(moments.mean, moments.variance, moments.stats[:, ItemStat.NOISE_VARIANCE], levels)

    def scores(self, at: float) -> Floats:
        return self.gaussian.means(at)


def prior_of(
    catalogue: ItemData, mean: Floats, loadings: Floats, noise: float, kernel: tuple[Ints, Floats] | None = None
) -> Prior:
    """From standard units. K is the loadings' inner products, plus `kernel`: some rows, and a matrix among them."""
    levels = catalogue.levels
    anchors, matrix = kernel or (np.empty(0, np.int32), np.empty((0, 0)))
    factors = np.column_stack([loadings * levels.unit, mean * levels.unit + levels.centre]).astype(np.float32)
    stats = np.zeros((len(factors), len(ItemStat)), np.float32)
    stats[:, [ItemStat.OWN_VARIANCE, ItemStat.NOISE_VARIANCE]] = noise * levels.unit**2
    stats[anchors, ItemStat.OWN_VARIANCE] += matrix.diagonal() * levels.unit**2
    stats[anchors, ItemStat.ANCHOR_SLOT] = np.arange(len(anchors)) + 1
    residuals = np.pad(matrix * levels.unit**2, (1, 0)).astype(np.float32)
    np.fill_diagonal(residuals, 0)
    return replace(
        RatingModel.untrained(catalogue.dataset.scale).prior,
        factors=factors[:-1],
        stats=stats[:-1],
        added_factors=GrowingArray(factors[-1:]),
        added_stats=GrowingArray(stats[-1:]),
        rank=loadings.shape[1],
        anchor_residuals=residuals,
        anchors=anchors,
    )


def normal_estimates(mean: Floats, variance: Floats, noise: Floats | float, levels: Levels) -> Estimates:
    """The normal's own mean and variance, uncalibrated. Each level has the chance of the ratings that round to it."""
    values, plain = levels.values, Estimates.of_means(mean, levels)
    below = ndtr(((values[1:] + values[:-1]) / 2 - mean[:, None]) / np.sqrt(variance)[:, None])
    chances = np.diff(below, prepend=0, append=1) + _LEAST_CHANCE
    rounded = levels.summarise(chances / chances.sum(1, keepdims=True), np.ones(len(mean)), distribution=True)
    confidence = replace(
        rounded,
        rating=plain.rating,
        variance=variance,
        noise_variance=np.minimum(noise, variance),
        low=np.minimum(rounded.low, plain.rating),
        high=np.maximum(rounded.high, plain.rating),
    )
    return plain._replace(confidence=confidence)
