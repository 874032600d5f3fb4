"""From the Gaussian answer to a distribution over the levels: equations (17) and (18) of docs/model.md."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from priorly.model.data import Floats
from priorly.model.numerics.network import Network
from priorly.model.ratings.calibration.inputs import CalibrationInputs
from priorly.model.ratings.calibration.levels import Levels, Predictions

SHIFT, MEAN_CURVE, SHARPNESS, LEVEL_USAGE, LEVELS = 0, 1, 2, slice(3, 6), slice(6, None)
"""The network's outputs. With all of them zero, the Gaussian answer stands.

`SHIFT` and `MEAN_CURVE` add up to δ of equation (17); the second depends on the Gaussian mean alone.
"""

_MAX_STEPS = 100
_LOGIT_RANGE = 16
_NEAR = 3
"""In standard units. Outer levels further from the mean fade out, or the tilt would move the mean through them."""
_OUTLIER_PRIOR_RATINGS = 2
"""What `Levels.outlier_shares` is worth, in ratings, beside the own ratings of a user who is like nobody else."""


@dataclass(frozen=True)
class Calibration:
    """Without a network, the Gaussian variance is only scaled."""

    levels: Levels
    network: Network | None = None
    variance_factor: float = 1
    """What the Gaussian variance is multiplied by first."""
    outlier_share: float = 0
    """The prior chance that a user is like nobody who was trained on."""
    largest_error_ratio: float = float("inf")
    """The variance grows in step with a user's error ratio beyond this, the largest seen in training."""

    def predictions(self, inputs: CalibrationInputs, *, distribution: bool = False) -> Predictions:
        return self.levels.summarise(self.probabilities(inputs), inputs.noise_share, distribution)

    def probabilities(self, inputs: CalibrationInputs) -> Floats:
        """(pairs, levels)."""
        outputs = self.network(inputs.features) if self.network else None
        probabilities = tilt(*self.logits(inputs, outputs))[0]
        if self.outlier_share:  # (19)
            # Where the Gaussian mean does follow such a user, it is the better answer, since it knows the items.
            needed = 1 - np.square(np.square(np.minimum(np.maximum(inputs.shift_response, 0), 1)))
            weight = (expit(logit(self.outlier_share) + inputs.outlier_odds) * needed)[:, None]
            own = inputs.level_counts + _OUTLIER_PRIOR_RATINGS * self.levels.outlier_shares
            probabilities += weight * (own / own.sum(1, keepdims=True) - probabilities)
        return probabilities

    def variance(self, inputs: CalibrationInputs) -> Floats:
        """The Gaussian variance before the network sharpens it."""
        variance_factor = self.variance_factor * np.maximum(inputs.error_ratio / self.largest_error_ratio, 1)
        return np.asarray(inputs.variance * variance_factor + self.levels.rounding_variance)

    def logits(self, inputs: CalibrationInputs, outputs: Floats | None) -> tuple[Floats, Floats]:
        """Equation (17): each level's logit, and its distance from the mean."""
        mean, variance = inputs.mean, self.variance(inputs)
        if outputs is not None:
            mean = corrected_mean(inputs, outputs)
            variance = variance * np.exp(-outputs[:, SHARPNESS])
        low, high = self.levels.mean_range
        gaps = self.levels.standard - np.minimum(np.maximum(mean, low), high)[:, None]
        if outputs is None:
            # Everyone's ratings have a variance of 1, so their shares are narrowed only by what is known beyond that.
            logits = gaps * gaps * np.minimum(1 - 1 / variance, 0)[:, None] / 2 + np.log(self.levels.shares)
        else:
            logits = gaps * gaps / (-2 * variance[:, None]) + self.levels.log_widths
            logits += outputs[:, LEVELS] + np.vecmat(outputs[:, LEVEL_USAGE], inputs.level_usage)
        logits -= logits.max(1, keepdims=True)
        if (outer := self.levels.outer) is None:
            return np.maximum(logits, -_LOGIT_RANGE), gaps
        # The two levels around the mean always count as near, however far apart they lie.
        around = np.diff(self.levels.standard)[(gaps[:, 1:-1] < 0).sum(1)]
        beyond = np.maximum(np.abs(gaps) - np.maximum(around, _NEAR)[:, None], 0) * outer
        return np.maximum(logits, np.where(beyond > 0, -np.inf, -_LOGIT_RANGE)) - beyond**2, gaps


def corrected_mean(inputs: CalibrationInputs, outputs: Floats) -> Floats:
    return inputs.mean + outputs[:, MEAN_CURVE] + inputs.history_weight * outputs[:, SHIFT]


def tilt(logits: Floats, gaps: Floats, tolerance: float = 1e-4) -> tuple[Floats, Floats]:
    """The distribution nearest to softmax(logits) under which `gaps` average zero, and its variance: equation (18).

    Newton's method runs on the log ratio of the expected gaps above and below, which is nearly linear in the tilt.
    """
    above, below = np.maximum(gaps, 0), np.maximum(-gaps, 0)
    terms = np.array([above, below, above * above, below * below]).transpose(1, 0, 2)
    logits = logits.astype(float)
    for step in range(_MAX_STEPS):
        weights = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -600))
        up, down, up_squared, down_squared = np.matvec(terms, weights).T
        miss = np.log(up / down)
        if np.abs(miss).max(initial=0) < tolerance:
            break
        # Shorter steps, after the first few, break the cycles that Newton's method can fall into.
        logits += (miss / (up_squared / up + down_squared / down) * (-1 if step < 6 else -0.5))[:, None] * gaps
    total = weights.sum(1)
    return weights / total[:, None], (up_squared + down_squared) / total
