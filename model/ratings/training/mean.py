"""The mean f0 + W z, by generalised least squares under priors of its own. Equation (15) of docs/model.md."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.conjugate_gradients import conjugate_gradients
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.own_variances import Regressions, learn_own_variances
from priorly.model.ratings.training.recipe import Recipe

_GRAM_ITEMS = 20_000


class Curvature(NamedTuple):
    """An approximation of each user's A: its diagonal, less one outer product that makes 1ᵀA1 right."""

    precision: Floats
    offset_precision: Floats


class MeanFit:
    """Each column of [f0, W] is a regression on the items' descriptors, plus each item's own part.

    The parameters are one array: the regression's rows, then the items'.
    """

    def __init__(
        self, ratings: RatingMatrix, covariates: Floats, descriptors: Sequence[Floats], recipe: Recipe, threads: Threads
    ) -> None:
        self._ratings, self._covariates, self._recipe, self._threads = ratings, covariates, recipe, threads
        self._descriptors = np.concatenate(descriptors, 1, dtype=np.float32)
        self._groups = np.repeat(np.arange(len(descriptors)), [group.shape[1] for group in descriptors])
        items, self._width = self._descriptors.shape
        self._parameters: Floats = np.zeros((self._width + items, covariates.shape[1]), np.float32)
        self.variances = np.full_like(self._parameters, recipe.own_w)
        self.variances[: self._width], self.variances[:, 0] = self._recipe.usual_w, self._recipe.usual_f0
        self._pieces = [(cut, ratings.of_users(cut)) for cut in ratings.partition(2 + 2 * (len(ratings) // 2_000_000))]
        self.coefficients: Floats = self._parameters[self._width :]
        self.mean_variances: Floats = np.full(items, self._recipe.usual_f0)
        """The posterior variance of each f0."""
        self.loo_errors: Floats = ratings.values
        """Each rating's leave-one-out error in standard deviations, as of the last step."""

    def residuals(self) -> Floats:
        return self._ratings.values - self._ratings.dots(self._covariates, self.coefficients)

    def improve_roughly(self) -> None:
        self.improve(*self.rough_terms(), np.ones(self._ratings.user_count))

    def rough_terms(self) -> tuple[Floats, Curvature]:
        """α and A under K = a constant + noise, for which they are known without an E-step."""
        ratings, residuals = self._ratings, self.residuals()
        offset, noise = self._recipe.rough_offset, self._recipe.rough_noise
        pooled = (offset / (noise + offset * ratings.lengths)).astype(np.float32)
        alpha = (residuals - ratings.per_rating(pooled * ratings.user_sums(residuals))) / noise
        curvature = Curvature(ratings.per_rating((1 - pooled) / noise), ratings.lengths * pooled / offset)
        return alpha, curvature

    def means_without_each(self) -> Floats:
        """For each rating, the f0 that its item would have without it."""
        (alpha, curvature), items = self.rough_terms(), self._ratings.items
        variances = self.mean_variances[items]
        return np.asarray(self.coefficients[items, 0] - variances * alpha / (1 - variances * curvature.precision))

    def learn_own_variances(self, alpha: Floats, precision: Floats) -> None:
        """Of W, from an E-step. Under the rough covariance, W would be credited with what K explains."""
        if self._parameters.shape[1] > 1:
            own, recipe = self._parameters[self._width :], self._recipe
            regressions = Regressions.of(self._ratings, self._covariates, own, alpha, precision, recipe)
            self.variances[self._width :, 1:] = learn_own_variances(regressions, self.variances[-1, 0], recipe)

    def improve(self, alpha: Floats, curvature: Curvature, weights: Floats) -> None:
        """Update the prior variances, then take a few preconditioned conjugate-gradient steps."""
        ratings, width, each = self._ratings, self._width, self._ratings.per_rating(weights.astype(np.float32))
        alpha, precision = alpha * each, curvature.precision * each
        self.loo_errors = alpha / np.sqrt(precision)
        totals = ratings.user_sums(precision) + 1e-12
        pooled = ((1 - curvature.offset_precision * weights / totals) / totals).astype(np.float32)
        by_item = (ratings.item_sums(precision) + 1e-9).astype(np.float32)

        def hessian_times(step: Floats) -> Floats:
            coefficients = self._coefficients(step)

            def entries(users: slice, matrix: RatingMatrix) -> Floats:
                own = precision[ratings.span(users)]
                values = own * matrix.dots(self._covariates[users], coefficients)
                return np.asarray(values - own * matrix.per_rating(pooled[users] * matrix.user_sums(values)))

            return self._gather(entries) + step / self.variances

        data_gradient = self._gather(lambda users, _: alpha[ratings.span(users)])
        inverses = (
            self._learn_f0(self.coefficients[:, 0] + data_gradient[width:, 0] / by_item, by_item),
            self._learn_w(by_item),
        )
        own_variances = 1 / (by_item[:, None] + 1 / self.variances[width:])
        self.mean_variances = own_variances[:, 0]

        def precondition(gradient: Floats) -> Floats:
            """Exact if the ratings of different items were independent, and the covariates uncorrelated."""
            shared = gradient[:width] - self._descriptors.T @ (by_item[:, None] * own_variances * gradient[width:])
            shared[:, :1], shared[:, 1:] = inverses[0] @ shared[:, :1], inverses[1] @ shared[:, 1:]
            own = own_variances * (
                gradient[width:] - by_item[:, None] * self._threads.matmul(self._descriptors, shared)
            )
            return np.concatenate([shared, own])

        gradient = data_gradient - self._parameters / self.variances
        self._parameters = conjugate_gradients(
            hessian_times, precondition, self._parameters, gradient, self._recipe.mean_steps, tolerance=1e-3
        )
        self.coefficients = self._coefficients(self._parameters)

    def _coefficients(self, parameters: Floats) -> Floats:
        return self._threads.matmul(self._descriptors, parameters[: self._width]) + parameters[self._width :]

    def _gather(self, entries: Callable[[slice, RatingMatrix], Floats]) -> Floats:
        """The transpose of the design matrix times `entries`, which gives one number for each rating."""

        def one(piece: tuple[slice, RatingMatrix]) -> Floats:
            users, matrix = piece
            return np.asarray(matrix.sparse(entries(users, matrix)).T @ self._covariates[users])

        sums = np.zeros_like(self.coefficients)
        for part in self._threads.map(one, self._pieces):
            sums += part
        return np.concatenate([self._descriptors.T @ sums, sums])

    def _gram(self, precision: Floats, column: int) -> tuple[Floats, Floats, slice]:
        """The descriptors' weighted Gram matrix and weights, estimated from an even sample of the items."""
        rows = slice(None, None, 1 + len(precision) // _GRAM_ITEMS)
        own = self.variances[-1, 1:].mean() if column else self.variances[-1, 0]
        weights = rows.step / (own + 1 / precision[rows])
        rooted = self._descriptors[rows] * np.sqrt(weights)[:, None]
        return (rooted.T @ rooted).astype(float), weights, rows

    def _learn_f0(self, estimates: Floats, precision: Floats) -> Floats:
        """Fit f0's prior variances to each item's own estimate. Returns the regression's posterior covariance."""
        gram, weights, rows = self._gram(precision, 0)
        descriptors, estimates, sampled = self._descriptors[rows], estimates[rows], precision[rows]
        gram, moments = gram / rows.step, (weights * estimates / rows.step) @ descriptors
        for _ in range(2):
            inverse = self._posterior(gram, 0)
            fitted = inverse @ moments
            self.variances[: self._width, 0] = self._group_variances(
                fitted[:, None], inverse, 0, self._recipe.usual_f0 / 5
            )
        spent = min(float(np.vdot(inverse, gram)) / len(estimates), 0.5)
        squares = (estimates - descriptors @ fitted.astype(np.float32)) ** 2 / (1 - spent)
        own = float(self.variances[-1, 0])
        for _ in range(5):
            learnt = own * sampled / (own * sampled + 1)
            own = float((learnt**2 @ squares + 2 * self._recipe.usual_f0) / (learnt.sum() + 2))
        self.variances[self._width :, 0] = own
        return self._posterior(self._gram(precision, 0)[0], 0)

    def _learn_w(self, precision: Floats) -> Floats:
        """The same for W, from the last solution: an item's raters are too alike for an estimate of its own."""
        if self._parameters.shape[1] == 1:
            return np.zeros((self._width, self._width))
        gram, fitted = self._gram(precision, 1)[0], self._parameters[: self._width, 1:]
        if fitted.any():
            old = self.variances[: self._width, 1]
            new = self._group_variances(fitted, self._posterior(gram, 1), 1, self._recipe.usual_w)
            self.variances[: self._width, 1:] = np.clip(new, old / 2, old * 2)[:, None]
        return self._posterior(gram, 1)

    def _posterior(self, gram: Floats, column: int) -> Floats:
        return np.linalg.inv(gram + np.diag(1 / self.variances[: self._width, column]))

    def _group_variances(self, fitted: Floats, inverse: Floats, column: int, usual: float) -> Floats:
        """MacKay's update: a group's sum of squares over the number of its coefficients that the data determine."""
        determined = np.bincount(self._groups, 1 - inverse.diagonal() / self.variances[: self._width, column])
        squares = np.bincount(self._groups, (fitted**2).sum(1))
        return np.asarray((squares + usual) / (np.maximum(determined, 0) * fitted.shape[1] + 1))[self._groups]
