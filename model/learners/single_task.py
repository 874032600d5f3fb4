"""Single-task learning: each user alone, by regularised kernel regression.

    min over f of  Σ (y − f(x))² + λ ‖f‖²  under the base kernel  κ(x, x') = x · x'

Nothing is shared but λ and the mean rating, on which the ratings are centred.
"""

import numpy as np

from priorly.model.data import Dataset
from priorly.model.learners.gaussian import Process, prior_of
from priorly.model.learners.sample import Sample
from priorly.model.numerics.threads import Pulse


def learn(dataset: Dataset, pulse: Pulse) -> Process:
    return Sample.of(dataset, pulse).choose(fit, first=8, factor=2)


def fit(sample: Sample, penalty: float, start: Process | None = None) -> Process:
    """The minimiser is the mean of a Gaussian process with the kernel κ and the noise λ."""
    catalogue = sample.catalogue
    prior = prior_of(catalogue, np.zeros(len(catalogue) + 1), catalogue.features, penalty)
    return Process(prior, catalogue.levels, {"penalty": penalty}, has_variance=False)
