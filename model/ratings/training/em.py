"""EM for the mean and K on one set of ratings. Equations (8) to (15) of docs/model.md."""

from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from priorly.model.data import Bools, Floats
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.svd import gaussian_sketch, subspace_iteration
from priorly.model.ratings.training.data import TrainingData
from priorly.model.ratings.training.embedding import taste_embedding
from priorly.model.ratings.training.estep import Covariance, EStepInput, SufficientStatistics, UserTerms, expect
from priorly.model.ratings.training.fitted_components import quality, unseen_quality, unseen_tastes
from priorly.model.ratings.training.kernels import BaseKernel
from priorly.model.ratings.training.mean import MeanFit
from priorly.model.ratings.training.mstep import JITTER, MStep
from priorly.model.ratings.training.recipe import ModelPart
from priorly.model.ratings.training.side_information import SideInformation
from priorly.model.ratings.training.user_weights import equal_weights, learn_weights
from priorly.model.ratings.training.weights import QUALITY, TASTES, BlockSample, KernelWeights, sample_blocks

_NUDGE = 0.25


class Expectation(NamedTuple):
    """What an E-step gives."""

    terms: Shards[UserTerms]
    sums: SufficientStatistics
    errors: Floats
    """Of all held-out ratings."""


class EmState:
    """The state of EM. K is `exact` on the anchors, and other items are regressed on those."""

    def __init__(
        self, data: TrainingData, held: Bools, weights: KernelWeights | None = None, strength: float | None = None
    ) -> None:
        """Start from the base kernel, on the ratings that are not `held`. Its weights are learnt unless given."""
        recipe, threads = data.recipe, data.threads
        self.data, self.strength = data, strength or recipe.strength
        self.ratings = ratings = data.matrix.where(~held)
        self.side_information = side = SideInformation.of(data, ratings)
        self.user_weights = ratings.shards.map(equal_weights)
        self.steps = 0
        self.mean = MeanFit(ratings, side.user_covariates, side.sample_covariates, side.descriptors, recipe, threads)
        for _ in range(recipe.mean_passes):
            self.mean.improve_roughly(self.user_weights)

        self.kernel = side.kernel
        if ModelPart.AUDIENCE in recipe.parts:
            self.kernel = self.kernel.with_linear(QUALITY, quality(self.mean, ratings, recipe))
        plain = self.kernel
        if ModelPart.TASTES in recipe.parts and (weights is None or weights.has_tastes):
            self.kernel = plain.with_linear(TASTES, taste_embedding(ratings, *self.mean.rough_alpha(), recipe, threads))
        self.weights = weights or self._learn_weights(plain)
        self.exact = base = self.kernel.among_anchors(self.weights.kernel, threads)
        self._regress_on_anchors(base)
        counts = (
            (ratings.popularity[: len(base)] + 3).astype(np.float32) if ModelPart.SPARSITY in recipe.parts else None
        )
        self._mstep = MStep(base, self.strength, counts, recipe, threads)
        if recipe.iterations:
            self._shards = ratings.shards.beside(side.user_covariates).beside(data.matrix.only(held))

    def resume(self, earlier: EmState) -> None:
        """Go on from a fit on most of the same ratings."""
        self.exact, self.user_weights, self.steps = earlier.exact, earlier.user_weights, earlier.steps

    def expect(self, exact: Floats | None = None) -> Expectation:
        mean, block = self.mean.coefficients, self.data.recipe.block
        given = EStepInput(self.covariance(exact), self.weights.time_kernel, mean, block, self.steps)
        terms, sums = expect(self._shards.beside(self.user_weights), given)
        return Expectation(terms, sums, self.ratings.of_sample(terms, attrgetter("errors")))

    def error_slopes(self) -> tuple[Expectation, Floats]:
        """An E-step, and the derivatives of its held-out errors in the log of K's distance from κ."""
        now, nearer = self.expect(), self.expect(self.exact + _NUDGE * (self._mstep.base - self.exact))
        return now, (now.errors - nearer.errors) / _NUDGE

    def maximise(self, expected: Expectation, last: bool) -> None:
        terms, sums, recipe = expected.terms, expected.sums, self.data.recipe
        if self._mstep.previous is None:
            self.mean.learn_own_variances(terms)
        self.exact = self._mstep(self.exact, sums.gradient, sums.blocks, last)
        if self.steps == 0 and ModelPart.USER_WEIGHTS in recipe.parts:
            # The users' weights are taken under κ, since the learnt K has partly memorised each user.
            self.user_weights = learn_weights(self.ratings.shards.beside(terms), recipe) or self.user_weights
        self.mean.improve(terms, self.user_weights)
        self.steps += 1

    def covariance(self, exact: Floats | None = None) -> Covariance:
        """Equation (14): the loadings are each item's covariance with the anchors' whitened leading directions."""
        exact = self.exact if exact is None else exact
        projected = self.data.threads.matmul(exact, self._basis)
        inner = (self._basis.T @ projected).astype(float)
        root = cholesky(inner + JITTER * (self._basis.T @ self._basis), lower=True)
        inverse = solve_triangular(root, np.eye(len(root)), lower=True).astype(np.float32)
        others = self.data.threads.matmul(self._projections, root.astype(np.float32))
        variances = np.concatenate([exact.diagonal(), np.vecdot(others, others) + self._own]) + np.float32(JITTER)
        return Covariance(exact, np.concatenate([projected @ inverse.T, others]), variances)

    def _learn_weights(self, plain: BaseKernel) -> KernelWeights:
        """The kernel becomes the `plain` one, which has no tastes, if those turn out weak."""
        ratings, recipe, threads = self.ratings, self.data.recipe, self.data.threads
        timed = ModelPart.TIME in recipe.parts and not np.isnan(ratings.sample.times).all()
        blocks, unseen = sample_blocks(ratings.sample, recipe), {}
        if QUALITY in self.kernel.shared:
            unseen[QUALITY] = unseen_quality(self.mean, ratings, recipe)
        if TASTES in self.kernel.shared:
            unseen[TASTES] = unseen_tastes(self.mean, ratings, blocks, recipe, threads)
        sample = BlockSample.of(self.kernel, ratings.sample, blocks, unseen, timed, threads)
        residuals = self.mean.residuals()
        mean_variances = self.mean.mean_variances.astype(np.float32)[ratings.sample.items]
        weights = sample.first_weights(recipe)
        for step in range(recipe.weight_passes):
            weights = sample.improve(weights, residuals, mean_variances, recipe, threads)
            is_judged = step == (recipe.weight_passes - 1) // 2 and recipe.iterations and self.kernel is not plain
            if is_judged and weights.kernel[len(plain.shared)] < recipe.least_tastes:
                self.kernel, (sample, weights) = plain, sample.without_last(plain, weights)
        return weights._replace(has_tastes=self.kernel is not plain)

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
