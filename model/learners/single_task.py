"""Single-task learning: each user alone, by regularised kernel regression.

    min over f of  Σ (y − f(x))² + λ ‖f‖²  under the base kernel  κ(x, x') = x · x'

Nothing is shared but λ and the mean rating, on which the ratings are centred.
"""

import numpy as np

from priorly.model.data import Dataset
from priorly.model.learners.data import LearnerData
from priorly.model.learners.gaussian import GaussianProcess, prior_of
from priorly.model.numerics.threads import Heartbeat


def learn(dataset: Dataset, heartbeat: Heartbeat) -> GaussianProcess:
    return LearnerData.of(dataset, heartbeat).choose(fit, first=8, factor=2)


def fit(data: LearnerData, penalty: float, start: GaussianProcess | None = None) -> GaussianProcess:
    """The minimiser is the mean of a Gaussian process with the kernel κ and the noise λ."""
    catalogue = data.catalogue
    prior = prior_of(catalogue, np.zeros(len(catalogue) + 1), catalogue.features, penalty)
    return GaussianProcess(prior, catalogue.levels, {"penalty": penalty}, has_variance=False)
