"""Conditioning through the loadings alone, in time linear in the ratings: equation (7) of docs/model.md."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats


@dataclass(frozen=True)
class LowRankPosterior:
    """Bayesian linear regression of some ratings on their items' loadings U, for factors with the prior N(0, I)."""

    loadings: Floats
    residuals: Floats
    noise: Floats
    """D: each rating's variance given the factors."""
    mean: Floats
    """μ."""
    root: Floats
    """A square root of Σ."""

    @classmethod
    def of(cls, loadings: Floats, residuals: Floats, noise: Floats) -> "LowRankPosterior":
        weighted = loadings / noise[:, None]
        precision = np.eye(loadings.shape[1]) + weighted.T @ loadings
        root = np.linalg.inv(np.linalg.cholesky(precision)).T.astype(np.float32)
        return cls(loadings, residuals, noise, root @ (residuals @ weighted @ root), root)

    def alpha(self, factors: Floats) -> Floats:
        """These ratings' entries of α, from the factors' mean given all ratings."""
        return (self.residuals - self.loadings @ factors) / self.noise

    def gains(self, unexplained: Floats) -> Floats:
        """These ratings' entries of k A, from what the other ratings leave of an item's loadings times `root`."""
        return self.loadings @ (self.root @ unexplained) / self.noise
