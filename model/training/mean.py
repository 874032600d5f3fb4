"""The mean f0 + W z + offset, by generalised least squares under priors of its own: equation (13) of docs/model.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.training.parallel import Threads
from priorly.model.training.table import Table

_GRAM_ITEMS = 20_000
_STEPS = 3


class Curvature(NamedTuple):
    """Stands in for each user's A: its diagonal, less one outer product that makes 1ᵀA1 right."""

    precision: Floats
    firmness: Floats


class _Point(NamedTuple):
    """The parameters, or a gradient or a step in them."""

    shared: Floats
    """(descriptors, covariates)."""
    own: Floats
    """(items, covariates)."""
    offsets: Floats

    def plus(self, factor: float, other: "_Point") -> "_Point":
        return _Point(*(mine + factor * theirs for mine, theirs in zip(self, other, strict=True)))

    def dot(self, other: "_Point") -> float:
        return sum(float(np.vdot(mine, theirs)) for mine, theirs in zip(self, other, strict=True))


@dataclass
class _Hierarchy:
    """Some columns of [f0, W] as a regression on the items' descriptors, plus each item's own part."""

    columns: slice
    shared: Floats
    """The prior variance of each descriptor's coefficient."""
    own: Floats
    """That of each item's own part."""


class MeanFit:
    """Holds the mean while it is learnt. `groups` gives the descriptors that share a prior variance one number."""

    def __init__(
        self, ratings: Table, covariates: Floats, descriptors: Sequence[Floats], with_offsets: bool, threads: Threads
    ) -> None:
        self.ratings, self.covariates, self.threads = ratings, covariates, threads
        self.descriptors = np.concatenate(descriptors, 1, dtype=np.float32)
        self.groups: Ints = np.repeat(np.arange(len(descriptors)), [part.shape[1] for part in descriptors])
        (items, width), columns = self.descriptors.shape, covariates.shape[1]
        self.point = _Point(*(np.zeros(shape, np.float32) for shape in ((width, columns), (items, columns), items)))
        self.hierarchies = [
            _Hierarchy(slice(0, 1), np.full(width, 0.03), np.full(items, 0.1)),
            _Hierarchy(slice(1, columns), np.full(width, 1e-4), np.full(items, 1e-4)),
        ][:columns]
        self.offset_variance = 0.003
        self.shares = ratings.matrix(ratings.each(np.maximum(ratings.lengths, 1).astype(np.float32) ** -0.5))
        self.shares.data *= with_offsets
        self.pieces = [(cut, ratings.of_users(cut)) for cut in ratings.cuts(2 + 2 * (len(ratings) // 2_000_000))]
        self.doubt = self.hierarchies[0].own
        """The posterior variance of each f0."""

    @property
    def coefficients(self) -> Floats:
        return self.descriptors @ self.point.shared + self.point.own

    @property
    def offsets(self) -> Floats:
        return self.shares @ self.point.offsets

    def residuals(self) -> Floats:
        ratings = self.ratings
        return ratings.values - ratings.dots(self.covariates, self.coefficients) - ratings.each(self.offsets)

    def settle(self, offset: float, noise: float, weights: Floats) -> None:
        """Improve the mean under K = offset + noise · I, for which A is known without an E-step."""
        ratings, residuals = self.ratings, self.residuals()
        pooled = offset / (noise + offset * ratings.lengths)
        alpha = (residuals - ratings.each(pooled * ratings.by_user(residuals))) / noise
        curvature = Curvature(ratings.each((1 - pooled) / noise), ratings.lengths * pooled / offset)
        self.improve(alpha, curvature, weights)

    def improve(self, alpha: Floats, curvature: Curvature, weights: Floats) -> None:
        """Update the prior variances, then take a few conjugate-gradient steps."""
        ratings, each = self.ratings, self.ratings.each(weights)
        alpha, precision = (alpha * each).astype(np.float32), (curvature.precision * each).astype(np.float32)
        firmness, totals = curvature.firmness * weights, ratings.by_user(precision) + 1e-12
        pooled = ((1 - firmness / totals) / totals).astype(np.float32)
        by_item = ratings.by_item(precision) + 1e-9
        by_offset = self.shares.T @ (firmness / np.sqrt(np.maximum(ratings.lengths, 1))) + 1e-9

        def gather(entries: "Floats | None", step: _Point = self.point) -> tuple[Floats, Floats]:
            """Sum `entries`, or else the curvature times `step`, over each item's raters."""
            coefficients, offsets = self.descriptors @ step.shared + step.own, self.shares @ step.offsets

            def one(piece: tuple[slice, Table]) -> tuple[Floats, Floats]:
                users, table = piece
                if entries is None:
                    own = precision[ratings.span(users)]
                    values = own * (table.dots(self.covariates[users], coefficients) + table.each(offsets[users]))
                    values -= own * table.each(pooled[users] * table.by_user(values))
                else:
                    values = entries[ratings.span(users)]
                return table.matrix(values).T @ self.covariates[users], table.by_user(values)

            sums, by_user = np.zeros_like(coefficients), []
            for part, users in self.threads.map(one, self.pieces):
                sums += part
                by_user.append(users)
            return sums, self.shares.T @ np.concatenate(by_user)

        pull, offset_pull = gather(alpha)
        targets = self.coefficients + pull / by_item[:, None]
        inverses = [self._learn_variances(part, targets[:, part.columns], by_item) for part in self.hierarchies]
        offset_targets = self.point.offsets + offset_pull / by_offset
        self.offset_variance = _variance(offset_targets**2, by_offset, self.offset_variance, 1, 0.003)
        self.doubt = 1 / (by_item + 1 / self.hierarchies[0].own)
        variances = _Point(*(np.empty_like(part) for part in self.point))
        variances.offsets[:] = self.offset_variance
        for part in self.hierarchies:
            variances.shared[:, part.columns], variances.own[:, part.columns] = part.shared[:, None], part.own[:, None]
        softness = (1 / (by_item[:, None] + 1 / variances.own)).astype(np.float32)
        by_item = by_item.astype(np.float32)[:, None]

        def with_prior(sums: Floats, offset_sums: Floats, sign: float, point: _Point) -> _Point:
            prior = _Point(*(part / variance for part, variance in zip(point, variances, strict=True)))
            return _Point(self.descriptors.T @ sums, sums, offset_sums).plus(sign, prior)

        def precondition(gradient: _Point) -> _Point:
            shared = gradient.shared - self.descriptors.T @ (by_item * softness * gradient.own)
            for part, inverse in zip(self.hierarchies, inverses, strict=True):
                shared[:, part.columns] = inverse @ shared[:, part.columns]
            own = softness * (gradient.own - by_item * (self.descriptors @ shared))
            return _Point(shared, own, (gradient.offsets / (by_offset + 1 / self.offset_variance)).astype(np.float32))

        gradient = with_prior(pull, offset_pull, -1, self.point)
        direction = precondition(gradient)
        size = gradient.dot(direction)
        for _ in range(_STEPS):
            if size < 1e-9:
                break
            curved = with_prior(*gather(None, direction), 1, direction)
            length = size / direction.dot(curved)
            self.point, gradient = self.point.plus(length, direction), gradient.plus(-length, curved)
            steepest, last = precondition(gradient), size
            size = gradient.dot(steepest)
            direction = steepest.plus(size / last, direction)

    def _learn_variances(self, part: _Hierarchy, targets: Floats, precision: Floats) -> Floats:
        """Fit the prior variances to each item's own estimate; returns the regression's posterior covariance."""
        stride = 1 + len(targets) // _GRAM_ITEMS
        descriptors, targets, precision = self.descriptors[::stride], targets[::stride], precision[::stride]
        own, columns = part.own[::stride], targets.shape[1]
        usual = 0.05 if part.columns.start == 0 else 1e-4
        weighted = descriptors * (1 / (own + 1 / precision)).astype(np.float32)[:, None]
        gram, moments = (weighted.T @ descriptors).astype(float), weighted.T @ targets.astype(np.float32)
        for _ in range(3):
            inverse = np.linalg.inv(gram + np.diag(1 / part.shared))
            fitted = inverse @ moments
            learnt = np.bincount(self.groups, 1 - inverse.diagonal() / part.shared) * columns
            part.shared = ((np.bincount(self.groups, (fitted**2).sum(1)) + 0.1 * usual) / (learnt + 0.5))[self.groups]
        leverage = 1 - min(learnt.sum() / columns / len(targets), 0.5)
        squares = ((targets - descriptors @ fitted.astype(np.float32)) ** 2).mean(1) / leverage ** (columns == 1)
        part.own = np.full(len(part.own), _variance(squares, precision, float(own.mean()), columns, usual))
        weighted = descriptors * (stride / (part.own[::stride] + 1 / precision)).astype(np.float32)[:, None]
        return np.linalg.inv(weighted.T @ descriptors + np.diag(1 / part.shared))


def _variance(squares: Floats, precision: Floats, start: float, repeats: int, usual: float) -> float:
    """The variance of true values whose estimates have the given squares and precisions (MacKay's update)."""
    variance = start
    for _ in range(5):
        learnt = variance * precision / (variance * precision + 1)
        variance = float((repeats * (learnt**2 @ squares) + 2 * usual) / (repeats * learnt.sum() + 2))
    return variance
