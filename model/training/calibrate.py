"""Fits the calibration to held-out ratings, by log loss with Adam."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from priorly.model.calibration import HABITS, LEVELS, SHARPNESS, SHIFT, Calibration, Network, tilt
from priorly.model.data import Floats
from priorly.model.evidence import Evidence
from priorly.model.levels import Levels

_FEWEST_FOR_A_NETWORK = 200
_UNCALIBRATED = 1.5
"""The widening where nothing is known; it counts as `_UNCALIBRATED_WORTH` held-out ratings."""
_UNCALIBRATED_WORTH = 20


@dataclass(frozen=True)
class Tune:
    hidden: int = 32
    batch: int = 512
    rate: float = 0.01
    first: float = 30
    second: float = 30
    linear: float = 100
    shift: float = 10
    steps: int = 1200


def widened(levels: Levels, evidence: Evidence, truth: Floats) -> Calibration:
    """Only scale the variance, and err on the wide side while there are few ratings to go by."""
    squares = ((truth - levels.centre) / levels.unit - evidence.mean) ** 2
    ratio = squares.sum() / evidence.variance.mean() if len(truth) else 0
    return Calibration(
        levels, None, float(ratio + _UNCALIBRATED * _UNCALIBRATED_WORTH) / (len(truth) + _UNCALIBRATED_WORTH)
    )


def calibrate(
    levels: Levels, evidence: Evidence, truth: Floats, pulse: Callable[[], None], tune: Tune = Tune()
) -> Calibration:
    """Every weight has a Gaussian prior around doing nothing, so few ratings make a small correction."""
    plain, count = widened(levels, evidence, truth), len(truth)
    if count < _FEWEST_FOR_A_NETWORK:
        return plain
    rng = np.random.default_rng(0)
    low, high = evidence.signals.min(0), evidence.signals.max(0)
    centre, scale = evidence.signals.mean(0), 1 / (evidence.signals.std(0) + 0.02)
    inputs = np.column_stack([(evidence.signals - centre) * scale, np.ones(count, np.float32)])
    evidence, targets = evidence._replace(signals=inputs), levels.spread(truth)
    width, outputs, hidden = inputs.shape[1], 5 + len(levels), tune.hidden

    weights = np.zeros(width * (outputs + hidden) + hidden * outputs, np.float32)
    penalties, gradient, momentum, energy, average = np.zeros((5, len(weights)), np.float32)

    def parts(flat: Floats) -> tuple[Floats, Floats]:
        return flat[: -hidden * outputs].reshape(width, -1), flat[-hidden * outputs :].reshape(hidden, -1)

    first, second = parts(weights)
    first[:, outputs:] = rng.normal(0, 0.7 * width**-0.5, (width, hidden))
    first[-1, outputs:] = rng.normal(0, 0.7, hidden)
    on_first, on_second = parts(penalties)
    on_first[:, :outputs], on_first[:, outputs:], on_second[:] = tune.linear, tune.first, tune.second
    on_first[:, SHIFT] *= tune.shift
    on_second[:, SHIFT] *= tune.shift
    on_first[-1] = 1
    penalties /= count
    pace = np.ones_like(weights)
    for part in parts(pace):
        part[:, SHIFT] = 0.25

    steps = min(tune.steps, 200 + count // 20)
    for step in range(steps):
        if step % 100 == 0:
            pulse()
        rows = rng.integers(count, size=tune.batch)
        batch = evidence.rows(rows)
        layer = batch.signals @ first
        units = np.tanh(layer[:, outputs:])
        slopes = loss_slopes(plain, batch, layer[:, :outputs] + units @ second, targets[rows]) / tune.batch
        to_first, to_second = parts(gradient)
        to_second[:] = units.T @ slopes
        to_first[:] = batch.signals.T @ np.column_stack([slopes, slopes @ second.T * (1 - units * units)])
        gradient += penalties * weights
        momentum += 0.1 * (gradient - momentum)
        energy += max(0.01, 1 / (step + 1)) * (gradient * gradient - energy)
        weights -= tune.rate * min(1, 1.6 * (1 - step / steps) + 0.1) * pace * momentum / (np.sqrt(energy) + 1e-6)
        average += (weights - average) / max(step - steps * 0.6, 1)

    first, second = parts(average)
    scaled = first[:-1] * scale[:, None]
    return replace(plain, network=Network(low, high, scaled, first[-1] - centre @ scaled, second.copy()))


def loss_slopes(calibration: Calibration, evidence: Evidence, outputs: Floats, targets: Floats) -> Floats:
    """The log loss's derivative in each of the network's outputs, with the tilt that fixes the mean accounted for."""
    logits, gaps = calibration.shape(evidence, outputs)
    probabilities, variance = tilt(logits, gaps, 0.05)
    surprise = np.vecdot(targets, gaps) / variance
    by_logit = probabilities * (1 + surprise[:, None] * gaps) - targets
    slopes = np.empty_like(outputs)
    mean, (low, high) = evidence.mean + outputs[:, SHIFT], calibration.levels.reach
    slopes[:, SHIFT] = -surprise * ((mean > low) | (surprise > 0)) * ((mean < high) | (surprise < 0))
    width = (evidence.variance * calibration.widening + calibration.levels.blur) * np.exp(-outputs[:, SHARPNESS])
    slopes[:, SHARPNESS] = np.vecdot(by_logit, gaps * gaps) / (-2 * width)
    slopes[:, HABITS] = np.matvec(evidence.habits, by_logit)
    slopes[:, LEVELS] = by_logit
    return np.clip(slopes, -30, 30)
