"""Fits the calibration to held-out ratings, by log loss with Adam."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.numerics.adam import Adam
from priorly.model.numerics.network import Activation, Architecture, with_ones
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.calibration.distribution import (
    FIRST_LEVEL,
    FIRST_USAGE,
    MEAN_CURVE,
    SHARPNESS,
    SHIFT,
    Calibration,
)
from priorly.model.ratings.calibration.inputs import CalibrationInputs, Input
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.calibration.probabilities import tilted
from priorly.model.ratings.training.recipe import ModelPart, Recipe

_FEWEST_FOR_A_NETWORK = 200
_UNCALIBRATED, _UNCALIBRATED_WORTH = 1.5, 20
"""The factor on the variance where nothing is known, and how many held-out ratings that is worth."""
_BATCH, _MOST_STEPS = 512, 700
_MEAN_POWERS = [Input.MEAN, Input.MEAN_SQUARED, Input.MEAN_CUBED]
_CLEARLY_WORSE = 0.05


class CalibrationFit(NamedTuple):
    final: Calibration
    untested: Calibration
    """As it stood before it saw the `test` rows, so that figures on those are honest."""
    test: Bools


def calibrate(
    levels: Levels,
    inputs: CalibrationInputs,
    truth: Floats,
    cut_short: Bools,
    users: int,
    recipe: Recipe,
    heartbeat: Heartbeat,
) -> CalibrationFit:
    """`users` is how many were trained on. `cut_short` marks the ratings whose user stands in for a newcomer.

    Those teach the shape of the distribution, but hold its mean to the Gaussian one: what users who stayed rated
    later says little of how newcomers rate.
    """
    count = len(truth)
    test = np.arange(count) % (2 if count < 2000 else 5) == 0
    rest = np.flatnonzero(~test)
    plain = CalibrationFit(
        _variance_only(levels, inputs, truth, users),
        _variance_only(levels, inputs.rows(rest), truth[rest], users),
        test,
    )
    if ModelPart.NETWORK not in recipe.parts or count < _FEWEST_FOR_A_NETWORK:
        return plain
    start = replace(plain.untested, largest_error_ratio=max(float(inputs.error_ratio.max()), 1))
    fit, steps = _NetworkFit(start, inputs, truth, cut_short, recipe, heartbeat), min(_MOST_STEPS, 60 + count // 50)
    tested = inputs.rows(np.flatnonzero(test))
    # A descent that diverges is caught by its loss, and the plain calibration stands.
    with np.errstate(all="ignore"):
        untested = fit.descend(rest, steps, 0.01)
        final = fit.descend(np.arange(count), steps, 0.006)
        allowed = _log_loss(plain.untested, tested, truth[test]) + _CLEARLY_WORSE
        is_sound = all(_log_loss(fitted, tested, truth[test]) <= allowed for fitted in (untested, final))
    return CalibrationFit(final, untested, test) if is_sound else plain


def _log_loss(calibration: Calibration, inputs: CalibrationInputs, truth: Floats) -> float:
    return float(-np.vecdot(calibration.levels.one_hot(truth), np.log(calibration.probabilities(inputs))).mean())


def _variance_only(levels: Levels, inputs: CalibrationInputs, truth: Floats, users: int) -> Calibration:
    """Only scale the variance, and err on the wide side while there are few ratings to go by."""
    squares = ((truth - levels.centre) / levels.unit - inputs.mean) ** 2
    ratios = float(squares.sum() / inputs.variance.mean()) if len(truth) else 0
    variance_factor = (ratios + _UNCALIBRATED * _UNCALIBRATED_WORTH) / (len(truth) + _UNCALIBRATED_WORTH)
    # By the rule of succession, that is the chance that the next user is unlike all of those seen.
    return Calibration(
        levels, None, variance_factor, outlier_share=1 / (users + 2), largest_error_ratio=max(variance_factor, 1)
    )


def _smoothed_targets(
    levels: Levels, inputs: CalibrationInputs, truth: Floats, recipe: Recipe, rng: np.random.Generator
) -> Floats:
    """Label smoothing: a small share of each target goes to another rating's error, made larger.

    The network would otherwise be too sure wherever it happened to see no large error. The share is larger for a
    time after the user's latest rating, since they may have changed. An error is borrowed in standard deviations, or
    erratic users' errors would put a floor under the variance of steady ones.
    """
    means = inputs.mean * levels.unit + levels.centre
    share = min(recipe.smoothing_ratings / len(truth), recipe.most_smoothing) * (
        0.4 + inputs.features[:, Input.IS_FUTURE, None]
    )
    spreads = np.sqrt(inputs.variance * inputs.error_ratio)
    noisy = levels.one_hot(means + 1.5 * spreads * rng.permutation((truth - means) / spreads))
    return np.asarray((1 - share) * levels.one_hot(truth) + share * noisy)


class _NetworkFit:
    """Every weight has a Gaussian prior around doing nothing, so few ratings make a small correction."""

    def __init__(
        self,
        plain: Calibration,
        inputs: CalibrationInputs,
        truth: Floats,
        cut_short: Bools,
        recipe: Recipe,
        heartbeat: Heartbeat,
    ) -> None:
        features, self._rng = inputs.features, np.random.default_rng(0)
        self._plain, self._recipe, self._heartbeat = plain, recipe, heartbeat
        self._targets = _smoothed_targets(plain.levels, inputs, truth, recipe, self._rng)
        self._cut_short = cut_short
        self._range = features.min(0), features.max(0)
        self._centre, self._scale = features.mean(0, dtype=float), 1 / (features.std(0, dtype=float) + 0.02)
        self._inputs = inputs._replace(features=with_ones((features - self._centre) * self._scale))
        # The lift is hidden in the histories that were cut short, or holding their mean would undo its weight.
        self._inputs.features[cut_short, Input.PICK_LIFT] = 0
        self._architecture = Architecture(
            features.shape[1], self._recipe.hidden_units, FIRST_LEVEL + len(plain.levels), Activation.TANH
        )
        self._weights = self._first_weights()
        self._penalties, self._rates = self._penalties_and_rates(len(truth))

    def descend(self, rows: Ints, steps: int, rate: float) -> Calibration:
        """Take Adam steps on batches from `rows`, and return the average weights of the later half."""
        architecture, weights = self._architecture, self._weights
        adam, average = Adam(weights), architecture.zeros()
        # Whole passes, so that every rating counts alike.
        order = np.concatenate([self._rng.permutation(rows) for _ in range(1 + steps * _BATCH // len(rows))])
        for step in range(steps):
            if step % 100 == 0:
                self._heartbeat()
            chosen = order[step * _BATCH : (step + 1) * _BATCH]
            batch = self._inputs.rows(chosen)
            gradient = architecture.gradient(weights, batch.features, partial(self._slopes, batch, chosen))
            adam.step(gradient + self._penalties * weights, rate * (1 - 0.7 * step / steps) * self._rates)
            average += (weights - average) / max(step - steps / 2, 1)
        # The standardising of the features is folded into the first layer.
        first = architecture.layers(average)[0]
        scaled = first[:-1] * self._scale[:, None]
        first[:-1], first[-1] = scaled, first[-1] - self._centre @ scaled
        return replace(self._plain, network=architecture.network(average, *self._range), spares_newcomers=True)

    def _slopes(self, batch: CalibrationInputs, rows: Ints, outputs: Floats) -> Floats:
        slopes, short = loss_slopes(self._plain, batch, outputs, self._targets[rows]), self._cut_short[rows]
        weights = batch.history_weight[short]
        pull = self._recipe.newcomer_pull * (outputs[short, MEAN_CURVE] + weights * outputs[short, SHIFT])
        slopes[short, MEAN_CURVE], slopes[short, SHIFT] = 0, pull * weights
        return slopes / _BATCH

    def _first_weights(self) -> Floats:
        """The hidden units start at random, and the outputs at zero."""
        weights = self._architecture.zeros()
        hidden = self._architecture.layers(weights)[0][:, self._architecture.outputs :]
        hidden[:] = self._rng.normal(0, 0.7 * len(hidden) ** -0.5, hidden.shape)
        hidden[-1] = self._rng.normal(0, 0.7, self._recipe.hidden_units)
        return weights

    def _penalties_and_rates(self, ratings: int) -> tuple[Floats, Floats]:
        """Each weight's L2 penalty, and its factor on the learning rate."""
        recipe, history_weight = self._recipe, float(np.median(self._inputs.history_weight))
        architecture, caution = self._architecture, max(1, recipe.shift_ratings / ratings)
        penalties, rates, outputs = architecture.zeros(), architecture.zeros() + 1, architecture.outputs
        first, second = architecture.layers(penalties)
        first[:, :outputs], first[:, outputs:], second[:] = (
            recipe.linear_penalty,
            recipe.hidden_penalty,
            recipe.output_penalty,
        )
        for layer in (first, second):
            layer[:, SHIFT] *= recipe.shift_penalty * caution**3
        first[-1] = 1
        penalties /= ratings
        for layer in architecture.layers(rates):
            layer[:, SHIFT], layer[:, MEAN_CURVE] = 0.25 / caution, 0
        # These take few ratings to learn. A cubic in the mean corrects the Gaussian near the ends of the scale.
        first_rates = architecture.layers(rates)[0]
        for inputs, output, weight in ((_MEAN_POWERS, MEAN_CURVE, 1), ([Input.PICK_LIFT], SHIFT, history_weight)):
            first[[*inputs, -1], output] = recipe.curve_penalty * weight**2 / ratings
            first_rates[inputs, output], first_rates[-1, output] = 0.5 / weight, 0.25 / weight
        return penalties, rates


def loss_slopes(calibration: Calibration, inputs: CalibrationInputs, outputs: Floats, targets: Floats) -> Floats:
    """The log loss's derivative in each of the network's outputs, with the tilt that fixes the mean accounted for."""
    by_column = np.ascontiguousarray(outputs.T, np.float32)
    probabilities, gaps, mean, width, variance = tilted(calibration.arrays, inputs, by_column, 0.01)
    error = np.vecdot(targets, gaps) / variance
    by_logit = probabilities * (1 + error[:, None] * gaps) - targets
    slopes = np.empty_like(outputs)
    # A mean that is held inside the scale is pulled back in, but not pushed further out.
    low, high = calibration.levels.table.lowest_mean, calibration.levels.table.highest_mean
    slopes[:, MEAN_CURVE] = -error * ((mean > low) | (error > 0)) * ((mean < high) | (error < 0))
    slopes[:, SHIFT] = slopes[:, MEAN_CURVE] * inputs.history_weight
    slopes[:, SHARPNESS] = np.vecdot(by_logit, gaps * gaps) / (-2 * width)
    slopes[:, FIRST_USAGE:FIRST_LEVEL] = np.matvec(inputs.level_usage, by_logit)
    slopes[:, FIRST_LEVEL:] = by_logit
    return np.clip(slopes, -30, 30)
