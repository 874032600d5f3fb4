"""Fisher scoring for variances, which may not fall below a floor."""

import numpy as np
from scipy.optimize import nnls

from priorly.model.data import Floats


def scoring_step(now: Floats, gradient: Floats, information: Floats, least: Floats) -> Floats:
    """The maximum of the log likelihood's quadratic approximation at `now`, among values of at least `least`."""
    root = np.linalg.cholesky((information + information.T) / 2 + np.diag(1e-4 * information.diagonal()))
    return np.asarray(least + nnls(root.T, root.T @ (now - least) + np.linalg.solve(root, gradient))[0])
