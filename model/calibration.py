"""From the Gaussian answer to a distribution over the levels: equations (17) and (18) of docs/model.md."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats
from priorly.model.evidence import Evidence
from priorly.model.levels import Levels, Predictions

SHIFT, BEND, SHARPNESS, HABITS, LEVELS = 0, 1, 2, slice(3, 6), slice(6, None)
"""The network's outputs. The bend is a shift that depends on the Gaussian mean alone."""

_MAX_STEPS = 100
_LOGIT_RANGE = 16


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

    def predictions(self, evidence: Evidence, *, distribution: bool = False) -> Predictions:
        outputs = self.network(evidence.signals) if self.network else None
        return self.levels.read(tilt(*self.shape(evidence, outputs))[0], evidence.noise_share, distribution)

    def shape(self, evidence: Evidence, outputs: Floats | None) -> tuple[Floats, Floats]:
        """Equation (17): each level's logit, and its distance from the mean."""
        mean, variance = evidence.mean, evidence.variance * self.widening + self.levels.blur
        if outputs is not None:
            mean = corrected_mean(evidence, outputs)
            variance = variance * np.exp(-outputs[:, SHARPNESS])
        low, high = self.levels.reach
        gaps = self.levels.standard - np.minimum(np.maximum(mean, low), high)[:, None]
        logits = gaps * gaps / (-2 * variance[:, None]) + self.levels.log_widths
        if outputs is not None:
            logits += outputs[:, LEVELS] + np.vecmat(outputs[:, HABITS], evidence.habits)
        return logits, gaps


def corrected_mean(evidence: Evidence, outputs: Floats) -> Floats:
    return evidence.mean + outputs[:, BEND] + evidence.trust * outputs[:, SHIFT]


def tilt(logits: Floats, gaps: Floats, tolerance: float = 1e-4) -> tuple[Floats, Floats]:
    """The distribution nearest to softmax(logits) under which `gaps` average zero, and its variance: equation (18).

    Newton's method runs on the log ratio of the pulls from above and below, which is nearly linear in the tilt.
    """
    above, below = np.maximum(gaps, 0), np.maximum(-gaps, 0)
    terms = np.stack([above, below, above * above, below * below], 1)
    weights = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -_LOGIT_RANGE), dtype=float)
    for step in range(_MAX_STEPS):
        up, down, up_squared, down_squared = np.matvec(terms, weights).T
        miss = np.log(up / down)
        if np.abs(miss).max(initial=0) < tolerance:
            break
        # Shorter steps, after the first few, break the cycles that Newton's method can fall into.
        weights *= np.exp((miss / (up_squared / up + down_squared / down) * (-1 if step < 6 else -0.5))[:, None] * gaps)
    total = weights.sum(1)
    return weights / total[:, None], (up_squared + down_squared) / total
