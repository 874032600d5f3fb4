"""From the Gaussian answer to a distribution over the levels: equations (15) and (16) of docs/model.md."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats
from priorly.model.evidence import Evidence
from priorly.model.levels import Levels

_MARGIN = 0.01
_MAX_STEPS = 60


@dataclass(frozen=True)
class Calibration:
    levels: Levels

    def probabilities(self, evidence: Evidence) -> Floats:
        standard = self.levels.standard
        mean = inside(evidence.mean, standard)
        logits = -((standard - mean[:, None]) ** 2) / (2 * evidence.variance[:, None])
        return tilt(logits, standard, mean)


def inside(mean: Floats, levels: Floats) -> Floats:
    """Keep a mean strictly between the outer levels."""
    low, high = levels[0] + _MARGIN * (levels[1] - levels[0]), levels[-1] - _MARGIN * (levels[-1] - levels[-2])
    return np.minimum(np.maximum(mean, low), high)


def tilt(logits: Floats, levels: Floats, mean: Floats) -> Floats:
    """The distribution nearest to softmax(logits) that has the given mean, by Newton's method: equation (16)."""
    gaps = levels - mean[:, None]
    logits = np.maximum(logits - logits.max(1, keepdims=True), -25)
    for _ in range(_MAX_STEPS):
        probabilities = np.exp(logits)
        probabilities /= probabilities.sum(1, keepdims=True)
        moment = probabilities * gaps
        miss = moment.sum(1)
        if not len(miss) or np.abs(miss).max() < 1e-5:
            break
        logits -= (miss / np.vecdot(moment, gaps))[:, None] * gaps
    return probabilities
