"""EM for the mean and K on one set of ratings. Equations (8) to (15) of docs/model.md."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from priorly.model.data import Bools, Floats
from priorly.model.ratings.training.description import Description, with_quality
from priorly.model.ratings.training.embedding import orthonormal
from priorly.model.ratings.training.estep import Covariance, EStep, Question, Sums
from priorly.model.ratings.training.mean import Curvature, MeanFit
from priorly.model.ratings.training.mstep import JITTER, MStep
from priorly.model.ratings.training.recipe import Part
from priorly.model.ratings.training.setting import Setting
from priorly.model.ratings.training.weights import Sample, Weights

_SPREAD_RATINGS = 10
"""ν: how many ratings the belief that a user is as erratic as any other is worth."""


class Fit:
    """The state of EM. K is `exact` on the anchors, and every other item follows them."""

    def __init__(self, setting: Setting, held: Bools, weights: Weights | None = None) -> None:
        """Start from the base kernel, on the ratings that are not `held`. Its weights are learnt unless given."""
        recipe, threads = setting.recipe, setting.threads
        self.setting = setting
        self.ratings = ratings = setting.table.where(~held)
        self.description = described = Description.of(setting, ratings)
        self.user_weights: Floats = np.ones(ratings.user_count)
        self.steps = 0
        self.mean = MeanFit(ratings, described.by_user, described.descriptors, threads)
        for _ in range(recipe.mean_passes):
            self.mean.settle()

        self.kernel = described.kernel
        if Part.AUDIENCE in recipe.parts:
            self.kernel = with_quality(self.kernel, self.mean.coefficients[:, 0], ratings.popularity)
        self.weights = weights or self._learn_weights()
        self.exact = base = self.kernel.among_anchors(self.weights.kernel, threads)
        self._regress_on_anchors(base)
        counts = (ratings.popularity[: len(base)] + 3).astype(np.float32) if Part.SPARSITY in recipe.parts else None
        self._mstep = MStep(base, recipe.strength, counts, threads)
        if recipe.iterations:
            self._estep = EStep.over(
                setting.executor, ratings, setting.table.where(held), described.by_user, threads.pulse
            )

    def resume(self, earlier: "Fit") -> None:
        """Go on from a fit on most of the same ratings."""
        self.exact, self.user_weights, self.steps = earlier.exact, earlier.user_weights, earlier.steps

    def expect(self) -> Sums:
        mean, block = self.mean.coefficients, self.setting.recipe.block
        return self._estep(Question(self.covariance(), self.weights.drift, mean, self.user_weights, block, self.steps))

    def maximise(self, sums: Sums, last: bool) -> None:
        self.exact = self._mstep(self.exact, sums.gradient, sums.blocks, last)
        if self.steps == 0 and Part.SPREAD in self.setting.recipe.parts and sums.fit.any():
            # Taken under κ. The learnt K has partly memorised each user, and would feed on its own fit.
            weights = (_SPREAD_RATINGS + self.ratings.lengths) / (_SPREAD_RATINGS + sums.fit)
            self.user_weights = weights * (sums.fit.sum() / (weights @ sums.fit))
        self.mean.improve(sums.alpha, Curvature(sums.precision, sums.firmness), self.user_weights)
        self.steps += 1

    def covariance(self) -> Covariance:
        """Equation (14): the loadings are each item's covariance with the anchors' whitened leading directions."""
        projected = self.setting.threads.matmul(self.exact, self._basis)
        inner = (self._basis.T @ projected).astype(float)
        root = cholesky(inner + JITTER * (self._basis.T @ self._basis), lower=True)
        inverse = solve_triangular(root, np.eye(len(root)), lower=True).astype(np.float32)
        others = self.setting.threads.matmul(self._inductive, root.astype(np.float32))
        variances = np.concatenate([self.exact.diagonal(), np.vecdot(others, others) + self._own]) + np.float32(JITTER)
        return Covariance(self.exact, np.concatenate([projected @ inverse.T, others]), variances)

    def _learn_weights(self) -> Weights:
        ratings, recipe, threads = self.ratings, self.setting.recipe, self.setting.threads
        timed = Part.TIME in recipe.parts and not np.isnan(ratings.times).all()
        sample = Sample.of(self.kernel, ratings, timed, recipe.weight_entries, threads)
        residuals, doubt = self.mean.residuals(), self.mean.doubt.astype(np.float32)[ratings.items]
        weights = sample.first_weights()
        for _ in range(recipe.weight_passes):
            weights = sample.improve(weights, residuals, doubt, threads)
        return weights

    def _regress_on_anchors(self, base: Floats) -> None:
        """Under κ, regress every other item on the leading directions among the anchors."""
        threads, anchors, weights = self.setting.threads, len(base), self.weights.kernel
        basis: Floats = np.eye(anchors, dtype=np.float32)
        if self.setting.recipe.rank < anchors:
            basis = np.random.default_rng(0).standard_normal((anchors, self.setting.recipe.rank), np.float32)
            for _ in range(3):
                basis = orthonormal(threads.matmul(base, basis), threads, float)[0]
        values, rotation = np.linalg.eigh((basis.T @ threads.matmul(base, basis)).astype(float))
        self._basis = (basis @ (rotation / np.sqrt(values + JITTER))[:, ::-1]).astype(np.float32)

        def regress(rows: slice) -> Floats:
            block = self.kernel.against(weights, slice(rows.start + anchors, rows.stop + anchors))
            return np.asarray(block @ self._basis)

        self._inductive = threads.stack(regress, self.ratings.item_count - anchors, 128)
        explained = np.vecdot(self._inductive, self._inductive)
        self._own = np.maximum(weights @ self.kernel.diagonals[:, anchors:] - explained, 0).astype(np.float32)
