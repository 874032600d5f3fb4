"""Trace-norm kernel learning: Theorem 2.1 of Yu and Tresp.

    min over K of  Σ_j min over f of [ Σ (y − f)² + λ fᵀK⁻¹f ]  +  λ trace(K)

With K = U Uᵀ of full rank this is the factorisation's problem, under a squared loss. As there, each user has an offset
too. Given K, the users' f come from the main model's E-step; given their matrix F, the best K is (F Fᵀ)^½.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from priorly.model.data import Dataset, Floats, Ints
from priorly.model.learners.data import LearnerData
from priorly.model.learners.factorisation import noise_norm
from priorly.model.learners.gaussian import MOST_ITEMS, GaussianProcess, estep_over, prior_of
from priorly.model.learners.margins import OWN_PENALTY
from priorly.model.numerics.threads import Heartbeat, one_blas_thread


@dataclass(frozen=True)
class LearntKernel(GaussianProcess):
    rows: Ints
    kernel: Floats
    """K, among `rows`."""


def learn(dataset: Dataset, heartbeat: Heartbeat) -> LearntKernel:
    data = LearnerData.of(dataset, heartbeat)
    return data.choose(fit, first=0.7 * noise_norm(data), factor=2**0.5)


def fit(data: LearnerData, penalty: float, start: LearntKernel | None = None, steps: int = 25) -> LearntKernel:
    rows, matrix = data.matrix(MOST_ITEMS)
    zeros = np.zeros(len(rows))
    kernel = penalty * np.eye(len(rows), dtype=np.float32)
    expect = estep_over(matrix, data.heartbeat)
    with one_blas_thread():
        # A direction that K once lacked could never return, so K keeps a floor, which is lowered step by step.
        for floor in penalty * np.geomspace(0.5, 1 / steps**2, steps):
            alpha = expect(zeros, kernel / penalty + 1 / OWN_PENALTY, 1)[0]
            kernel = _root(matrix.sparse(alpha / np.float32(penalty)), kernel, float(floor))
    catalogue = data.catalogue
    offset = np.full((len(catalogue) + 1, 1), OWN_PENALTY**-0.5)
    prior = prior_of(catalogue, np.zeros(len(offset)), offset, 1, (rows, kernel / penalty))
    return LearntKernel(prior, catalogue.levels, {"penalty": penalty}, False, rows, kernel)


def _root(alphas: csr_array, kernel: Floats, floor: float) -> Floats:
    """(F Fᵀ + floor² I)^½ for F = K αᵀ, through the eigenvectors of the smaller of F's two sides."""
    if by_items := alphas.shape[0] > len(kernel):
        squares, directions = eigh(kernel @ (alphas.T @ alphas).toarray() @ kernel, driver="evd")
    else:
        functions = alphas @ kernel
        squares, rotation = eigh(functions @ functions.T, driver="evd")
        directions = functions.T @ rotation  # each as long as its singular value
    roots = np.sqrt(np.maximum(squares, 0) + floor**2)
    half = directions * np.sqrt(np.maximum(roots - floor, 0) if by_items else 1 / (roots + floor))
    return np.asarray(half @ half.T + floor * np.eye(len(half), dtype=np.float32))
