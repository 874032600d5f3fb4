"""Fits the calibration to held-out ratings, by log loss with Adam."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.ratings.calibration.distribution import (
    BEND,
    HABITS,
    LEVELS,
    SHARPNESS,
    SHIFT,
    Calibration,
    Network,
    corrected_mean,
    tilt,
)
from priorly.model.ratings.calibration.inputs import AHEAD, POWERS, Evidence
from priorly.model.ratings.calibration.levels import Levels

_FEWEST_FOR_A_NETWORK = 200
_UNCALIBRATED, _UNCALIBRATED_WORTH = 1.5, 20
"""The widening where nothing is known, and how many held-out ratings that is worth."""
_HIDDEN, _BATCH, _MOST_STEPS = 48, 512, 700
_LINEAR_PENALTY, _FIRST_PENALTY, _SECOND_PENALTY = 1500, 5, 300
_SHIFT_PENALTY, _SHIFT_RATINGS = 0.27, 20_000
"""The penalties' factor for the shift of the mean. It rises steeply below so many ratings."""
_CLEARLY_WORSE = 0.05
_STRAYS, _MOST_STRAYS = 700, 0.025


class Calibrated(NamedTuple):
    final: Calibration
    untested: Calibration
    """As it stood before it saw the `test` rows, so that figures on those are honest."""
    test: Bools


def calibrate(
    levels: Levels, evidence: Evidence, truth: Floats, users: int, network: bool, pulse: Callable[[], None]
) -> Calibrated:
    """`users` is how many were trained on."""
    count = len(truth)
    test = np.arange(count) % (2 if count < 2000 else 5) == 0
    rest = np.flatnonzero(~test)
    plain = Calibrated(
        _widened(levels, evidence, truth, users), _widened(levels, evidence.rows(rest), truth[rest], users), test
    )
    if not network or count < _FEWEST_FOR_A_NETWORK:
        return plain
    start = replace(plain.untested, largest_misfit=max(float(evidence.misfit.max()), 1))
    learner, steps = _Learner(start, evidence, truth, pulse), min(_MOST_STEPS, 60 + count // 50)
    tested = evidence.rows(np.flatnonzero(test))
    # A descent that diverges is caught by its loss, and the plain calibration stands.
    with np.errstate(all="ignore"):
        untested = learner.descend(rest, steps, 0.01)
        final = learner.descend(np.arange(count), steps, 0.006)
        allowed = _log_loss(plain.untested, tested, truth[test]) + _CLEARLY_WORSE
        is_sound = all(_log_loss(fitted, tested, truth[test]) <= allowed for fitted in (untested, final))
    return Calibrated(final, untested, test) if is_sound else plain


def _log_loss(calibration: Calibration, evidence: Evidence, truth: Floats) -> float:
    return float(-np.vecdot(calibration.levels.spread(truth), np.log(calibration.probabilities(evidence))).mean())


def _widened(levels: Levels, evidence: Evidence, truth: Floats, users: int) -> Calibration:
    """Only scale the variance, and err on the wide side while there are few ratings to go by."""
    squares = ((truth - levels.centre) / levels.unit - evidence.mean) ** 2
    ratios = float(squares.sum() / evidence.variance.mean()) if len(truth) else 0
    widening = (ratios + _UNCALIBRATED * _UNCALIBRATED_WORTH) / (len(truth) + _UNCALIBRATED_WORTH)
    # By the rule of succession, that is the chance that the next user is unlike all of those seen.
    return Calibration(levels, None, widening, outlier_share=1 / (users + 2), largest_misfit=max(widening, 1))


def _with_strays(levels: Levels, evidence: Evidence, truth: Floats, rng: np.random.Generator) -> Floats:
    """The ratings as levels, with a small share given to errors borrowed from other ratings and made larger.

    The network is most sure where it happened to see no large error, and these allow for that luck.
    Ahead of a user's latest rating they also allow for change, so the share is larger there.
    """
    means = evidence.mean * levels.unit + levels.centre
    share = min(_STRAYS / len(truth), _MOST_STRAYS) * (0.4 + evidence.signals[:, AHEAD, None])
    strays = levels.spread(means + 1.5 * rng.permutation(truth - means))
    return np.asarray((1 - share) * levels.spread(truth) + share * strays)


class _Learner:
    """Every weight has a Gaussian prior around doing nothing, so few ratings make a small correction."""

    def __init__(self, plain: Calibration, evidence: Evidence, truth: Floats, pulse: Callable[[], None]) -> None:
        signals, self._rng = evidence.signals, np.random.default_rng(0)
        self._plain, self._pulse, self._targets = plain, pulse, _with_strays(plain.levels, evidence, truth, self._rng)
        self._range = signals.min(0), signals.max(0)
        self._centre, self._scale = signals.mean(0, dtype=float), 1 / (signals.std(0, dtype=float) + 0.02)
        inputs = np.column_stack([(signals - self._centre) * self._scale, np.ones(len(truth))]).astype(np.float32)
        self._evidence = evidence._replace(signals=inputs)
        self._hidden = hidden = _HIDDEN
        width, self._outputs = inputs.shape[1], LEVELS.start + len(plain.levels)
        outputs = self._outputs

        size = width * (outputs + hidden) + hidden * outputs
        self._weights, self._penalties, self._pace = np.zeros((3, size), np.float32)
        first = self._layers(self._weights)[0]
        first[:, outputs:] = self._rng.normal(0, 0.7 * width**-0.5, (width, hidden))
        first[-1, outputs:] = self._rng.normal(0, 0.7, hidden)
        first, second = self._layers(self._penalties)
        first[:, :outputs], first[:, outputs:], second[:] = _LINEAR_PENALTY, _FIRST_PENALTY, _SECOND_PENALTY
        caution = max(1, _SHIFT_RATINGS / len(truth))
        for layer in (first, second):
            layer[:, SHIFT] *= _SHIFT_PENALTY * caution**3
        first[-1] = 1
        self._penalties /= len(truth)
        self._pace[:] = 1
        for layer in self._layers(self._pace):
            layer[:, SHIFT], layer[:, BEND] = 0.25 / caution, 0
        # A bend in the mean alone takes few ratings to learn: it is how a Gaussian meets the ends of the scale.
        pace = self._layers(self._pace)[0]
        first[POWERS, BEND], pace[POWERS, BEND], pace[-1, BEND] = 30 / len(truth), 0.5, 0.25

    def descend(self, rows: Ints, steps: int, rate: float) -> Calibration:
        """Take Adam steps on batches from `rows`, and return the average of the later half."""
        weights, outputs, size = self._weights, self._outputs, _BATCH
        gradient, momentum, energy, average = np.zeros((4, len(weights)), np.float32)
        (first, second), (to_first, to_second) = self._layers(weights), self._layers(gradient)
        # Whole passes, so that every rating counts alike.
        order = np.concatenate([self._rng.permutation(rows) for _ in range(1 + steps * size // len(rows))])
        for step in range(steps):
            if step % 100 == 0:
                self._pulse()
            chosen = order[step * size : (step + 1) * size]
            batch = self._evidence.rows(chosen)
            layer = batch.signals @ first
            units = np.tanh(layer[:, outputs:])
            slopes = loss_slopes(self._plain, batch, layer[:, :outputs] + units @ second, self._targets[chosen]) / size
            to_second[:] = units.T @ slopes
            to_first[:] = batch.signals.T @ np.column_stack([slopes, slopes @ second.T * (1 - units * units)])
            gradient += self._penalties * weights
            momentum += 0.1 * (gradient - momentum)
            energy += max(0.01, 1 / (step + 1)) * (gradient * gradient - energy)
            weights -= rate * (1 - 0.7 * step / steps) * self._pace * momentum / (np.sqrt(energy) + 1e-6)
            average += (weights - average) / max(step - steps / 2, 1)
        first, second = self._layers(average)
        scaled = first[:-1] * self._scale[:, None]
        bias = (first[-1] - self._centre @ scaled).astype(np.float32)
        return replace(self._plain, network=Network(*self._range, scaled.astype(np.float32), bias, second))

    def _layers(self, flat: Floats) -> tuple[Floats, Floats]:
        cut = len(flat) - self._hidden * self._outputs
        return flat[:cut].reshape(-1, self._outputs + self._hidden), flat[cut:].reshape(self._hidden, self._outputs)


def loss_slopes(calibration: Calibration, evidence: Evidence, outputs: Floats, targets: Floats) -> Floats:
    """The log loss's derivative in each of the network's outputs, with the tilt that fixes the mean accounted for."""
    logits, gaps = calibration.shape(evidence, outputs)
    probabilities, variance = tilt(logits, gaps, 0.05)
    surprise = np.vecdot(targets, gaps) / variance
    by_logit = probabilities * (1 + surprise[:, None] * gaps) - targets
    slopes = np.empty_like(outputs)
    # A mean that is held inside the scale is pulled back in, but not pushed further out.
    mean, (low, high) = corrected_mean(evidence, outputs), calibration.levels.reach
    slopes[:, BEND] = -surprise * ((mean > low) | (surprise > 0)) * ((mean < high) | (surprise < 0))
    slopes[:, SHIFT] = slopes[:, BEND] * evidence.trust
    width = calibration.variance(evidence) * np.exp(-outputs[:, SHARPNESS])
    slopes[:, SHARPNESS] = np.vecdot(by_logit, gaps * gaps) / (-2 * width)
    slopes[:, HABITS] = np.matvec(evidence.habits, by_logit)
    slopes[:, LEVELS] = by_logit
    return np.clip(slopes, -30, 30)
