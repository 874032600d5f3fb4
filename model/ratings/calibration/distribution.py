"""From the Gaussian answer to a distribution over the levels: equations (17) and (18) of docs/model.md."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from priorly.model.data import Floats
from priorly.model.ratings.calibration.inputs import Evidence
from priorly.model.ratings.calibration.levels import Levels, Predictions

SHIFT, BEND, SHARPNESS, HABITS, LEVELS = 0, 1, 2, slice(3, 6), slice(6, None)
"""The network's outputs. The bend is a shift that depends on the Gaussian mean alone."""

_MAX_STEPS = 100
_LOGIT_RANGE = 16
_NEAR = 3
"""In standard units. Outer levels further from the mean fade out, or the tilt would move the mean through them."""
_BROAD_RATINGS = 2
"""What the broad distribution is worth, in ratings, beside the own ratings of a user who is like nobody else."""


@dataclass(frozen=True)
class Network:
    """One hidden layer beside a linear map. With all outputs zero, the Gaussian answer stands."""

    low: Floats
    high: Floats
    """Signals are held to the range that was trained on."""
    first: Floats
    """(signals, outputs + hidden units)."""
    bias: Floats
    second: Floats
    """(hidden units, outputs)."""

    def __call__(self, signals: Floats) -> Floats:
        outputs = self.second.shape[1]
        layer = np.minimum(np.maximum(signals, self.low), self.high) @ self.first + self.bias
        return np.asarray(layer[:, :outputs] + np.tanh(layer[:, outputs:]) @ self.second)


@dataclass(frozen=True)
class Calibration:
    levels: Levels
    network: Network | None = None
    widening: float = 1
    """What the Gaussian variance is multiplied by first."""
    outlier_share: float = 0
    """The prior chance that a user is like nobody who was trained on."""
    largest_misfit: float = float("inf")
    """The variance grows in step with any misfit of a user beyond this, which training says nothing about."""

    def predictions(self, evidence: Evidence, *, distribution: bool = False) -> Predictions:
        return self.levels.read(self.probabilities(evidence), evidence.noise_share, distribution)

    def probabilities(self, evidence: Evidence) -> Floats:
        """(pairs, levels)."""
        outputs = self.network(evidence.signals) if self.network else None
        probabilities = tilt(*self.shape(evidence, outputs))[0]
        if self.outlier_share and self.levels.broad is not None:  # (19)
            # Where the Gaussian mean does follow such a user, it is the better answer, since it knows the items.
            needed = 1 - np.clip(evidence.followed, 0, 1) ** 4
            weight = (expit(logit(self.outlier_share) + evidence.outlier_odds) * needed)[:, None]
            own = evidence.tallies + _BROAD_RATINGS * self.levels.broad
            probabilities += weight * (own / own.sum(1, keepdims=True) - probabilities)
        return probabilities

    def variance(self, evidence: Evidence) -> Floats:
        """The Gaussian variance before the network sharpens it."""
        widening = self.widening * np.maximum(evidence.misfit / self.largest_misfit, 1)
        return np.asarray(evidence.variance * widening + self.levels.blur)

    def shape(self, evidence: Evidence, outputs: Floats | None) -> tuple[Floats, Floats]:
        """Equation (17): each level's logit, and its distance from the mean."""
        mean, variance = evidence.mean, self.variance(evidence)
        if outputs is not None:
            mean = corrected_mean(evidence, outputs)
            variance = variance * np.exp(-outputs[:, SHARPNESS])
        low, high = self.levels.reach
        gaps = self.levels.standard - np.minimum(np.maximum(mean, low), high)[:, None]
        if outputs is None:
            # Everyone's ratings have a variance of 1, so their shares are narrowed only by what is known beyond that.
            logits = gaps * gaps * np.minimum(1 - 1 / variance, 0)[:, None] / 2 + np.log(self.levels.shares)
        else:
            logits = gaps * gaps / (-2 * variance[:, None]) + self.levels.log_widths
            logits += outputs[:, LEVELS] + np.vecmat(outputs[:, HABITS], evidence.habits)
        logits -= logits.max(1, keepdims=True)
        if (outer := self.levels.outer) is None:
            return np.maximum(logits, -_LOGIT_RANGE), gaps
        # The two levels around the mean always count as near, however far apart they lie.
        around = np.diff(self.levels.standard)[(gaps[:, 1:-1] < 0).sum(1)]
        beyond = np.maximum(np.abs(gaps) - np.maximum(around, _NEAR)[:, None], 0) * outer
        return np.maximum(logits, np.where(beyond > 0, -np.inf, -_LOGIT_RANGE)) - beyond**2, gaps


def corrected_mean(evidence: Evidence, outputs: Floats) -> Floats:
    return evidence.mean + outputs[:, BEND] + evidence.trust * outputs[:, SHIFT]


def tilt(logits: Floats, gaps: Floats, tolerance: float = 1e-4) -> tuple[Floats, Floats]:
    """The distribution nearest to softmax(logits) under which `gaps` average zero, and its variance: equation (18).

    Newton's method runs on the log ratio of the pulls from above and below, which is nearly linear in the tilt.
    """
    above, below = np.maximum(gaps, 0), np.maximum(-gaps, 0)
    terms = np.stack([above, below, above * above, below * below], 1)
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
