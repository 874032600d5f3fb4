"""The mean f0 + W z, by generalised least squares under priors of its own. Equation (15) of docs/model.md."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.conjugate_gradients import conjugate_gradients
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.training import mean_passes
from priorly.model.ratings.training.estep import UserTerms
from priorly.model.ratings.training.own_variances import Regressions, learn_own_variances
from priorly.model.ratings.training.recipe import Recipe
from priorly.model.ratings.training.sharded import ShardedRatings

_GRAM_ITEMS = 20_000


class MeanFit:
    """Each column of [f0, W] is a regression on the items' descriptors, plus each item's own part.

    The parameters are one array: the regression's rows, then the items'.
    """

    def __init__(
        self, ratings: ShardedRatings, covariates: Shards[Floats], sample_covariates: Floats,
        descriptors: Sequence[Floats], recipe: Recipe, threads: Threads,
    ) -> None:  # fmt: skip
        self._ratings, self._covariates, self._recipe, self._threads = ratings, sample_covariates, recipe, threads
        self._shards = ratings.shards.beside(covariates)
        self._descriptors = np.concatenate(descriptors, 1, dtype=np.float32)
        self._groups = np.repeat(np.arange(len(descriptors)), [group.shape[1] for group in descriptors])
        items, self._width = self._descriptors.shape
        self._parameters: Floats = np.zeros((self._width + items, sample_covariates.shape[1]), np.float32)
        self.variances = np.full_like(self._parameters, recipe.own_w)
        self.variances[: self._width], self.variances[:, 0] = self._recipe.usual_w, self._recipe.usual_f0
        self.coefficients: Floats = self._parameters[self._width :]
        self.mean_variances: Floats = np.full(items, self._recipe.usual_f0)
        """The posterior variance of each f0."""
        self.item_sums: mean_passes.ItemSums
        """As of the last step."""

    def residuals(self) -> Floats:
        """Of the sample."""
        return self._ratings.sample.values - self._ratings.sample.dots(self._covariates, self.coefficients)

    def improve_roughly(self, weights: Shards[Floats]) -> None:
        self.improve(self._shards.map(partial(mean_passes.rough_terms, self._recipe, self.coefficients)), weights)

    def rough_alpha(self) -> tuple[Floats, Shards[Floats]]:
        """For the sample, and for the rest."""
        alpha = partial(mean_passes.rough_alpha, self._recipe, self.coefficients)
        return alpha(self._ratings.sample, self._covariates), self._ratings.of_rest(self._shards).map(alpha)

    def means_without_each(self) -> Floats:
        """For each rating of the sample, the f0 that its item would have without it."""
        sample = self._ratings.sample
        terms = mean_passes.rough_terms(self._recipe, self.coefficients, sample, self._covariates)
        means, variances = self.coefficients[sample.items, 0], self.mean_variances[sample.items]
        return np.asarray(means - variances * terms.alpha / (1 - variances * terms.precision))

    def learn_own_variances(self, terms: Shards[UserTerms]) -> None:
        """Of W, from an E-step. Under the rough covariance, W would be credited with what K explains."""
        if self._parameters.shape[1] > 1:
            ratings, own, recipe = self._ratings, self._parameters[self._width :], self._recipe
            alpha, precision = (ratings.of_sample(terms, attrgetter(name)) for name in ("alpha", "precision"))
            self.variances[self._width :, 1:] = self._threads.call(
                lambda: learn_own_variances(
                    Regressions.of(ratings.sample, self._covariates, own, alpha, precision, recipe),
                    self.variances[-1, 0],
                    recipe,
                )
            )

    def improve(self, terms: Shards[UserTerms], weights: Shards[Floats]) -> None:
        """Update the prior variances, then take a few preconditioned conjugate-gradient steps."""
        curvatures, self.item_sums = self._shards.beside(terms).beside(weights).map_and_sum(mean_passes.first_pass)
        width, shards = self._width, self._shards.beside(curvatures)
        by_item = (self.item_sums.precision + 1e-9).astype(np.float32)

        def hessian_times(step: Floats) -> Floats:
            sums = shards.sum(partial(mean_passes.curvature_times, self._coefficients(step)))
            return self._by_parameter(sums) + step / self.variances

        data_gradient = self._by_parameter(self.item_sums.gradient)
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

    def _by_parameter(self, by_coefficient: Floats) -> Floats:
        """The transpose of `_coefficients`."""
        return np.concatenate([self._descriptors.T @ by_coefficient, by_coefficient])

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
