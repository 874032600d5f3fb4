"""EM for the mean and K on one set of ratings. Equations (8) to (13) of docs/model.md."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from priorly.model.content import Vocabulary
from priorly.model.data import Floats
from priorly.model.drift import Drift
from priorly.model.prior import raw_covariates
from priorly.model.training.embedding import Audience, popularity_basis, singular_vectors, unit_rows
from priorly.model.training.estep import Covariance, EStep, Question, Sums, Wanted
from priorly.model.training.kernels import BaseKernel, Component, Independent, Linear, Peaked, cosine_of
from priorly.model.training.mean import Curvature, MeanFit
from priorly.model.training.parallel import Executor, Threads, slices
from priorly.model.training.recipe import Part, Recipe
from priorly.model.training.table import Table
from priorly.model.training.weights import NOISE, OFFSET, Weights, learn_weights

_SPREAD_RATINGS = 10
"""ν: how many ratings the belief that a user is as erratic as any other is worth."""
_CONTENT_WIDTH = 64
_MAX_LOADINGS = 24_000_000
"""Items × rank. A huge catalogue gets a lower rank, to bound the model's size and the cost of scoring it all."""


@dataclass(frozen=True)
class Setting:
    """What does not depend on which ratings are held out."""

    recipe: Recipe
    vocabulary: Vocabulary
    tokens: csr_array
    """One row for each rated item, from the most rated."""
    content: dict[str, Component]
    content_vectors: Floats
    anchors: int
    rank: int
    threads: Threads
    executor: Executor

    @classmethod
    def of(
        cls, recipe: Recipe, vocabulary: Vocabulary, tokens: csr_array, rows: int, threads: Threads, executor: Executor
    ) -> "Setting":
        anchors = min(recipe.anchors, tokens.shape[0])
        content: dict[str, Component] = {}
        for name, columns in vocabulary.groups():
            content[f"feature: {name}"] = cosine_of(tokens[:, columns], anchors)
        if content:
            content["features together"] = Peaked(cosine_of(tokens, anchors), 4)
        vectors = tokens @ singular_vectors(tokens, _CONTENT_WIDTH, threads)[0]
        rank = min(recipe.rank, anchors, max(_MAX_LOADINGS // rows, 32))
        return cls(recipe, vocabulary, tokens, content, vectors, anchors, rank, threads, executor)


class Fit:
    """The state of EM. K is `exact` on the anchors; every other item follows them through `inductive`."""

    def __init__(
        self,
        setting: Setting,
        ratings: Table,
        probes: Table,
        weights: Weights | None = None,
        earlier: "Fit | None" = None,
    ) -> None:
        """`earlier` is a fit on most of the same ratings, to go on from."""
        self.setting, self.ratings = setting, ratings
        recipe, threads = setting.recipe, setting.threads
        self.kernel, descriptors, self.contributions = _describe(setting, ratings)
        self._set_covariates()
        self.mean = MeanFit(ratings, self.covariates, descriptors, Part.CHOICES in recipe.parts, threads)
        self.user_weights = np.ones(ratings.user_count) if earlier is None else earlier.user_weights
        for _ in range(2):
            self.mean.settle(0.15, 0.7, self.user_weights)

        self.weights = weights or self._learn_weights()
        self.base = self.kernel.among_anchors(self.weights.kernel, threads)
        self._set_inductive()
        self.exact = self.base if earlier is None else earlier.exact
        self.steps = 0 if earlier is None else earlier.steps
        self.estep = EStep.over(setting.executor, ratings, probes, self.covariates)

    def expect(self, wanted: Wanted = Wanted.GRADIENT) -> Sums:
        return self.estep(self._question(self.covariance(), self.weights.drift, self.setting.recipe.block, wanted))

    def maximise(self, sums: Sums) -> None:
        recipe = self.setting.recipe
        if len(sums.gradient):
            self.exact = update_kernel(
                self.exact, self.base, sums.gradient, sums.blocks, recipe.strength, self.setting.threads
            )
        if self.steps == 0 and Part.SPREAD in recipe.parts:
            # Taken under κ. The learnt K has partly memorised each user, and would feed on its own fit.
            self.user_weights = (_SPREAD_RATINGS + self.ratings.lengths) / (_SPREAD_RATINGS + sums.fit)
            self.user_weights *= sums.fit.sum() / max(self.user_weights @ sums.fit, 1e-9) if sums.fit.any() else 1
        self.mean.improve(sums.alpha, Curvature(sums.precision, sums.firmness), self.user_weights)
        self.steps += 1

    def covariance(self) -> Covariance:
        """Equation (12): the loadings are each item's covariance with the anchors' whitened leading directions."""
        projected = self.setting.threads.matmul(self.exact, self.basis)
        root = cholesky((self.basis.T @ projected).astype(float), lower=True)
        inverse = solve_triangular(root, np.eye(len(root)), lower=True).astype(np.float32)
        others = self.setting.threads.matmul(self.inductive, root.astype(np.float32))
        variances = np.concatenate([self.exact.diagonal(), np.vecdot(others, others) + self.own])
        return Covariance(self.exact, np.concatenate([projected @ inverse.T, others]), variances)

    def _question(self, covariance: Covariance, drift: Drift, block: int, wanted: Wanted) -> Question:
        mean, seed = self.mean, getattr(self, "steps", 0)
        return Question(covariance, drift, mean.coefficients, mean.offsets, self.user_weights, block, wanted, seed)

    def _set_covariates(self) -> None:
        lengths = self.ratings.lengths
        self.count_range = float(lengths[lengths > 0].min()), float(lengths.max())
        raw = raw_covariates(self.ratings.matrix() @ self.contributions, np.clip(lengths, *self.count_range))
        raw = raw if Part.CHOICES in self.setting.recipe.parts else raw[:, :1]
        self.covariate_centre = np.average(raw, 0, lengths).astype(np.float32)
        spread = np.average((raw - self.covariate_centre) ** 2, 0, lengths)
        self.covariate_scale = ((spread + 1e-3) ** -0.5).astype(np.float32)
        self.covariate_centre[0], self.covariate_scale[0] = 0, 1
        self.covariates = (raw - self.covariate_centre) * self.covariate_scale
        self.covariates[lengths == 0, 1:] = 0

    def _learn_weights(self) -> Weights:
        setting, ratings, recipe = self.setting, self.ratings, self.setting.recipe
        keep = ratings.items < setting.anchors
        share = recipe.weight_ratings / max(keep.sum(), 1)
        # Every k-th user in order of activity: a sample that can be neither empty nor all light users.
        chosen = np.zeros(ratings.user_count, bool)
        by_activity = np.argsort(-ratings.by_user(keep.astype(np.int32)), kind="stable")
        chosen[by_activity[(np.arange(0, len(chosen), max(1 / share, 1))).astype(int)]] = True
        sample = ratings.where(keep & ratings.each(chosen))
        estep = EStep.over(setting.threads, sample, sample.where(np.zeros(len(sample), bool)), self.covariates)
        timed = Part.TIME in recipe.parts and not np.isnan(sample.times).all()
        return learn_weights(
            self.kernel,
            Weights.initial(self.kernel, timed),
            recipe.weight_passes,
            lambda covariance, drift: estep(
                self._question(covariance, drift, min(recipe.block, 128), Wanted.INFORMATION)
            ),
            setting.threads,
        )

    def _set_inductive(self) -> None:
        """Regress every other item on κ's leading directions among the anchors."""
        setting, threads, anchors = self.setting, self.setting.threads, self.setting.anchors
        basis = np.random.default_rng(0).standard_normal((anchors, setting.rank), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(threads.matmul(self.base, basis))[0]
        values, rotation = np.linalg.eigh((basis.T @ threads.matmul(self.base, basis)).astype(float))
        self.basis = (basis @ (rotation / np.sqrt(values))[:, ::-1]).astype(np.float32)

        def regress(rows: slice) -> Floats:
            return (
                self.kernel.against(self.weights.kernel, slice(rows.start + anchors, rows.stop + anchors)) @ self.basis
            )

        self.inductive = threads.stack(regress, self.ratings.item_count - anchors, 128)
        variances = self.weights.kernel @ self.kernel.diagonals[:, anchors:]
        self.own = (variances - np.vecdot(self.inductive, self.inductive)).astype(np.float32)


def update_kernel(
    kernel: Floats, base: Floats, gradient: Floats, users: int, strength: float, threads: Threads
) -> Floats:
    """K' = (m K + K B K + τ κ) / (m + τ), from the lower triangle of B."""
    count = len(kernel)
    bands = slices(count, 256)[::-1]
    # With B = L + Lᵀ, K B K = K L K + its transpose; L's zeros, and the result's upper triangle, are skipped.
    full = gradient + np.tril(gradient, -1).T
    left = threads.matmul(kernel, full)
    result = np.empty_like(kernel)

    def fill(rows: slice) -> None:
        columns = slice(rows.stop)
        band = left[rows] @ kernel[:, columns] + users * kernel[rows, columns] + strength * base[rows, columns]
        band /= users + strength
        band[:, rows] = (band[:, rows] + band[:, rows].T) / 2
        result[rows, columns], result[columns, rows] = band, band.T

    list(threads.map(fill, bands))
    return result


def _describe(setting: Setting, ratings: Table) -> tuple[BaseKernel, list[Floats], Floats]:
    """The base kernel, the descriptors that the mean is regressed on, and each item's part in z."""
    recipe, anchors = setting.recipe, setting.anchors
    ones = np.ones((ratings.item_count, 1), np.float32)
    shared = {OFFSET: Linear(ones, anchors), **setting.content}
    independent = {NOISE: Independent(ones[:, 0])}
    descriptors, contributions = [ones, setting.content_vectors], ones[:, :0]
    if {Part.AUDIENCE, Part.CHOICES} & recipe.parts:
        audience = Audience.of(ratings, recipe.embedding, setting.threads)
        contributions = audience.contributions[:, : recipe.choices]
    if Part.AUDIENCE in recipe.parts:
        popularity = popularity_basis(ratings)
        coarse, fine = (
            Linear(unit_rows(audience.vectors[:, :width]), anchors) for width in (recipe.embedding // 4, None)
        )
        shared |= {
            "audience, coarse": coarse,
            "audience, coarse and peaked": Peaked(coarse, 2),
            "audience, fine": fine,
            "audience, fine and peaked": Peaked(fine, 2),
            "popularity": Linear(popularity, anchors),
        }
        independent["rarity"] = Independent(3 / (ratings.popularity + 3))
        vectors, width = fine.vectors, recipe.embedding // 4
        descriptors += [popularity, vectors[:, :width], vectors[:, width:]]
    return BaseKernel(shared, independent, anchors), [part for part in descriptors if part.shape[1]], contributions
