"""Parametric Bayesian multi-task learning (Bakker and Heskes 2003).

    f(x) = w · x,   w ~ N(m, Σ)

m, Σ and the noise maximise the marginal likelihood, by EM. They have no prior, so what keeps them from overfitting is
the number of features that x is cut to.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from priorly.model.data import Dataset, Floats
from priorly.model.learners.data import LearnerData
from priorly.model.learners.gaussian import MOST_ITEMS, GaussianProcess, estep_over, prior_of
from priorly.model.numerics.threads import Heartbeat, one_blas_thread
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.mstep import mirrored
from priorly.model.ratings.training.weights import LEAST_NOISE

_STEPS = 25


class Parameters(NamedTuple):
    mean: Floats
    covariance: Floats
    noise: float


def learn(dataset: Dataset, heartbeat: Heartbeat) -> GaussianProcess:
    return LearnerData.of(dataset, heartbeat).choose(fit, first=32, factor=2)


def fit(data: LearnerData, width: float, start: GaussianProcess | None = None) -> GaussianProcess:
    catalogue, (rows, matrix) = data.catalogue, data.matrix(MOST_ITEMS)
    features = catalogue.features[:, : int(width) + 1]
    *_, found = islice(em(matrix, features[rows].astype(float), data.heartbeat), _STEPS)
    values, directions = np.linalg.eigh(found.covariance)
    loadings = features @ (directions * np.sqrt(np.maximum(values, 0)))
    prior = prior_of(catalogue, features @ found.mean, loadings, found.noise)
    return GaussianProcess(prior, catalogue.levels, {"features": features.shape[1] - 1}, has_variance=True)


def em(matrix: RatingMatrix, x: Floats, heartbeat: Heartbeat) -> Iterator[Parameters]:
    """The start, then the result of each step. With K = X Σ Xᵀ the E-step is the main model's."""
    identity = np.eye(x.shape[1])
    # EM moves m slowly where users agree, so it starts from one regression of all their ratings.
    pooled = np.linalg.solve(x.T * matrix.popularity @ x + identity, matrix.item_sums(matrix.values) @ x)
    mean, covariance, noise = pooled, 0.15 * identity, 0.7
    expect = estep_over(matrix, heartbeat)
    with one_blas_thread():
        while True:
            yield Parameters(mean, covariance, noise)
            cross = x @ covariance
            alpha, sums = expect(x @ mean, cross @ x.T, noise)
            gradient = mirrored(sums.gradient)
            shift = matrix.item_sums(alpha) @ cross / sums.blocks
            mean = mean + shift
            covariance = covariance + cross.T @ gradient @ cross / sums.blocks - np.outer(shift, shift)
            covariance = (covariance + covariance.T) / 2
            noise = max(noise + noise**2 * float(gradient.trace()) / len(matrix), LEAST_NOISE)
