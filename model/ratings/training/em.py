"""EM for the mean and K on one set of ratings. Equations (8) to (15) of docs/model.md."""

from functools import partial

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from priorly.model.data import Bools, Floats
from priorly.model.numerics.svd import gaussian_sketch, subspace_iteration
from priorly.model.ratings.training.data import TrainingData
from priorly.model.ratings.training.estep import Covariance, EStep, EStepInput, SufficientStatistics
from priorly.model.ratings.training.mean import Curvature, MeanFit
from priorly.model.ratings.training.mstep import JITTER, MStep
from priorly.model.ratings.training.recipe import ModelPart
from priorly.model.ratings.training.side_information import SideInformation, with_quality
from priorly.model.ratings.training.weights import BlockSample, KernelWeights

_USER_PRIOR_RATINGS = 10
"""The prior that a user's ratings are as noisy as anyone's is worth this many ratings."""


class EmState:
    """The state of EM. K is `exact` on the anchors, and other items are regressed on those."""

    def __init__(self, data: TrainingData, held: Bools, weights: KernelWeights | None = None) -> None:
        """Start from the base kernel, on the ratings that are not `held`. Its weights are learnt unless given."""
        recipe, threads = data.recipe, data.threads
        self.data = data
        self.ratings = ratings = data.matrix.where(~held)
        self.side_information = side = SideInformation.of(data, ratings)
        self.user_weights: Floats = np.ones(ratings.user_count)
        self.steps = 0
        self.mean = MeanFit(ratings, side.user_covariates, side.descriptors, threads)
        for _ in range(recipe.mean_passes):
            self.mean.improve_roughly()

        self.kernel = side.kernel
        if ModelPart.AUDIENCE in recipe.parts:
            self.kernel = with_quality(self.kernel, self.mean.coefficients[:, 0], ratings.popularity)
        self.weights = weights or self._learn_weights()
        self.exact = base = self.kernel.among_anchors(self.weights.kernel, threads)
        self._regress_on_anchors(base)
        counts = (
            (ratings.popularity[: len(base)] + 3).astype(np.float32) if ModelPart.SPARSITY in recipe.parts else None
        )
        self._mstep = MStep(base, recipe.strength, counts, threads)
        if recipe.iterations:
            self._estep = EStep.over(
                data.executor, ratings, data.matrix.where(held), side.user_covariates, threads.heartbeat
            )

    def resume(self, earlier: EmState) -> None:
        """Go on from a fit on most of the same ratings."""
        self.exact, self.user_weights, self.steps = earlier.exact, earlier.user_weights, earlier.steps

    def expect(self) -> SufficientStatistics:
        mean, block = self.mean.coefficients, self.data.recipe.block
        return self._estep(
            EStepInput(self.covariance(), self.weights.time_kernel, mean, self.user_weights, block, self.steps)
        )

    def maximise(self, sums: SufficientStatistics, last: bool) -> None:
        self.exact = self._mstep(self.exact, sums.gradient, sums.blocks, last)
        if self.steps == 0 and ModelPart.USER_WEIGHTS in self.data.recipe.parts and sums.mahalanobis.any():
            # The users' weights are taken under κ, since the learnt K has partly memorised each user.
            weights = (_USER_PRIOR_RATINGS + self.ratings.lengths) / (_USER_PRIOR_RATINGS + sums.mahalanobis)
            self.user_weights = weights * (sums.mahalanobis.sum() / (weights @ sums.mahalanobis))
        self.mean.improve(sums.alpha, Curvature(sums.precision, sums.offset_precision), self.user_weights)
        self.steps += 1

    def covariance(self) -> Covariance:
        """Equation (14): the loadings are each item's covariance with the anchors' whitened leading directions."""
        projected = self.data.threads.matmul(self.exact, self._basis)
        inner = (self._basis.T @ projected).astype(float)
        root = cholesky(inner + JITTER * (self._basis.T @ self._basis), lower=True)
        inverse = solve_triangular(root, np.eye(len(root)), lower=True).astype(np.float32)
        others = self.data.threads.matmul(self._projections, root.astype(np.float32))
        variances = np.concatenate([self.exact.diagonal(), np.vecdot(others, others) + self._own]) + np.float32(JITTER)
        return Covariance(self.exact, np.concatenate([projected @ inverse.T, others]), variances)

    def _learn_weights(self) -> KernelWeights:
        ratings, recipe, threads = self.ratings, self.data.recipe, self.data.threads
        timed = ModelPart.TIME in recipe.parts and not np.isnan(ratings.times).all()
        sample = BlockSample.of(self.kernel, ratings, timed, recipe.weight_entries, threads)
        residuals, mean_variances = self.mean.residuals(), self.mean.mean_variances.astype(np.float32)[ratings.items]
        weights = sample.first_weights()
        for _ in range(recipe.weight_passes):
            weights = sample.improve(weights, residuals, mean_variances, threads)
        return weights

    def _regress_on_anchors(self, base: Floats) -> None:
        """Under κ, regress every other item on the leading directions among the anchors."""
        threads, anchors, weights = self.data.threads, len(base), self.weights.kernel
        basis: Floats = np.eye(anchors, dtype=np.float32)
        if self.data.recipe.rank < anchors:
            start = gaussian_sketch(anchors, self.data.recipe.rank)
            basis = subspace_iteration(partial(threads.matmul, base), start, 3, threads.matmul, float)[0]
        values, rotation = np.linalg.eigh((basis.T @ threads.matmul(base, basis)).astype(float))
        self._basis = (basis @ (rotation / np.sqrt(values + JITTER))[:, ::-1]).astype(np.float32)

        def regress(rows: slice) -> Floats:
            block = self.kernel.against(weights, slice(rows.start + anchors, rows.stop + anchors))
            return np.asarray(block @ self._basis)

        self._projections = threads.stack(regress, self.ratings.item_count - anchors, 128)
        explained = np.vecdot(self._projections, self._projections)
        self._own = np.maximum(weights @ self.kernel.diagonals[:, anchors:] - explained, 0).astype(np.float32)
