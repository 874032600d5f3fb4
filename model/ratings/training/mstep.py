"""The M-step for K on the anchors. Equations (12) and (13) of docs/model.md."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import spotrf, strtri

from priorly.model.data import Floats, ModelError
from priorly.model.numerics.threads import Threads, slices
from priorly.model.ratings.training.recipe import Recipe

JITTER = 0.005
"""Noise that is never learnt away, as a share of the ratings' variance. It keeps single precision safe."""

_BAND = 256


def mirrored(lower: Floats) -> Floats:
    """The symmetric matrix with this lower triangle. It is copied in tiles, which fit the processor's cache."""
    result, tiles = np.empty_like(lower), slices(len(lower), _BAND)
    for place, rows in enumerate(tiles):
        for columns in tiles[:place]:
            result[rows, columns], result[columns, rows] = lower[rows, columns], lower[rows, columns].T
        result[rows, rows] = np.tril(lower[rows, rows]) + np.tril(lower[rows, rows], -1).T
    return result


def em_step(kernel: Floats, base: Floats, gradient: Floats, users: int, strength: float, threads: Threads) -> Floats:
    """K' = (m K + K B K + τ κ) / (m + τ). It is positive definite if κ is."""
    left = threads.matmul(kernel, gradient)
    result = np.empty_like(kernel)

    def fill(rows: slice) -> None:
        columns = slice(rows.stop)
        band = left[rows] @ kernel[:, columns] + users * kernel[rows, columns] + strength * base[rows, columns]
        band /= users + strength
        band[:, rows] = (band[:, rows] + band[:, rows].T) / 2
        result[rows, columns], result[columns, rows] = band, band.T

    list(threads.map(fill, slices(len(kernel), _BAND)[::-1]))
    return result


@dataclass
class MStep:
    """EM steps that are lengthened and carry momentum, whenever the result stays safely positive definite."""

    base: Floats
    strength: float
    counts: Floats | None
    """Each anchor's ratings; None leaves C out of equation (13)."""
    recipe: Recipe
    threads: Threads
    previous: Floats | None = None
    noise: Floats | None = None

    def __call__(self, kernel: Floats, gradient: Floats, users: int, last: bool) -> Floats:
        """The `last` step has a plain length, since a long one magnifies the chance in how ratings fell into blocks."""
        gradient = mirrored(gradient)
        plain = em_step(kernel, self.base, gradient, users, self.strength, self.threads)
        previous, self.previous = self.previous, kernel
        # The more the data outweigh the prior, the more slowly plain EM closes in.
        weight = users / (users + self.strength)
        length = 1 + self.recipe.lengthening * (0 if last else 1 / 3 if previous is None else weight)
        momentum = 0 if last else self.recipe.momentum * weight**2
        if self.counts is not None and self.noise is None:
            self.noise = self.threads.call(lambda: unexplained(self.base))

        def lengthen(rows: slice) -> Floats:
            step = plain[rows] - kernel[rows]
            if self.counts is not None and self.noise is not None:
                pair_terms = gradient[rows] * (self.noise[rows, None] * self.noise)
                np.fill_diagonal(pair_terms[:, rows], 0)
                # By chance alone, a pair's term has a variance in step with the users who rated both items. The
                # shrinkage fades where the term is well beyond that, and where those users outweigh the prior.
                both = self.counts[rows, None] * self.counts / users
                fading = (1 + np.square(pair_terms * pair_terms / (self.recipe.pair_significance**2 * both))) * (
                    1 + both / self.strength
                )
                step -= self.recipe.pair_shrinkage / (users + self.strength) * pair_terms / fading
            step *= length
            if previous is not None and momentum:
                step += momentum * (kernel[rows] - previous[rows])
            return kernel[rows] + step

        accelerated = self.threads.stack(lengthen, len(kernel), 64)
        return plain if self.threads.call(lambda: _cholesky(accelerated - np.float32(0.2) * plain)[1]) else accelerated


def unexplained(covariance: Floats) -> Floats:
    """Each item's variance given all the others: the inverse of the inverse's diagonal."""
    factor, failed = _cholesky(covariance.copy())
    if failed:
        raise ModelError("The fit went wrong: the learnt covariance is not positive definite.")
    inverse = strtri(factor, lower=1, overwrite_c=1)[0]
    return np.asarray(1 / np.einsum("ij,ij->j", inverse, inverse))


def _cholesky(covariance: Floats) -> tuple[Floats, int]:
    """Of the covariance plus the jitter, in place."""
    covariance.reshape(-1)[:: len(covariance) + 1] += JITTER
    factor, failed = spotrf(covariance.T, lower=1, overwrite_a=1)
    return factor, failed
