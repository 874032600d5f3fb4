"""Fits a network by sampled softmax: the cross-entropy of the real picks among their lists' outcomes."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from priorly.model.data import Floats, Ints
from priorly.model.numerics.adam import Adam
from priorly.model.numerics.network import Activation, Architecture, Network, with_ones
from priorly.model.numerics.threads import Heartbeat, slices
from priorly.model.picks.training.lists import PADDING, ByteCoding, TrainingLists

BATCH = 64
RATE = 0.004
PENALTY = 8.0
"""The L2 penalty on the weights, counted in lists. With few lists, it leaves the chances near the popularity."""


def fit_network(
    lists: TrainingLists, chosen: Ints, coding: ByteCoding, hidden: int, steps: int, heartbeat: Heartbeat
) -> Network:
    """On the `chosen` lists, by Adam with a learning rate that falls to zero."""
    rng, width = np.random.default_rng(0), lists.features.shape[2]
    sample = lists[chosen[:2000]]
    numbers = sample.features[sample.offsets > PADDING]
    # The network is fitted to standardised features. A rare one is not blown up, and a constant one is left out.
    means = np.append(numbers.mean(axis=0, dtype=float), 0).astype(np.float32)
    scales = np.append((coding.step > 0) / np.maximum(numbers.std(axis=0, dtype=float), 20), 1).astype(np.float32)

    architecture = Architecture(width, hidden, 1, Activation.RELU)
    weights = architecture.zeros()
    first, second = architecture.layers(weights)
    first[:-1, 1:] = rng.normal(0, 1 / np.sqrt(width), (width, hidden))
    second[:] = rng.normal(0, 0.1 / np.sqrt(hidden + 1), second.shape)
    adam, rate = Adam(weights), RATE if hidden else 5 * RATE
    penalty = np.full_like(weights, PENALTY / len(chosen))
    architecture.layers(penalty)[0][-1] = 0

    def gradient(batch: Ints) -> Floats:
        inputs = with_ones(lists.features[batch].reshape(-1, width))
        inputs -= means
        inputs *= scales
        targets = lists.next_picks[batch] + lists.soon_picks[batch]
        return architecture.gradient(weights, inputs, partial(loss_slopes, lists.offsets[batch], targets))

    mean_weight = (sample.next_picks + sample.soon_picks).sum(axis=1).mean()
    order = np.concatenate([rng.permutation(chosen) for _ in range(steps * BATCH // len(chosen) + 1)])
    for step, batch in enumerate(order[: steps * BATCH].reshape(steps, 4, -1)):
        if step % 50 == 0:
            heartbeat()
        # A batch is taken in parts that fit the processor's cache.
        total = sum(map(gradient, batch)) / (BATCH * mean_weight)
        adam.step(total + penalty * weights, rate * (1 - step / steps))

    # The standardising and the coding are folded into the first layer.
    factors = scales[:-1] / np.maximum(coding.step, 1e-20)
    first[-1] -= (coding.low * factors + (127 + means[:-1]) * scales[:-1]) @ first[:-1]
    first[:-1] *= factors[:, None]
    return architecture.network(weights, coding.low, coding.low + 254 * coding.step)


def log_factors(network: Network, lists: TrainingLists, coding: ByteCoding) -> Floats:
    parts = (coding.low + (lists.features[rows] + np.float32(127)) * coding.step for rows in slices(len(lists), 128))
    return np.concatenate([network(features)[..., 0] for features in parts])


def log_loss(lists: TrainingLists, factors: Floats | float = 0.0) -> float:
    """Of the next picks. With no factors, the chances are the popularity."""
    logits = np.pad(lists.offsets + factors, ((0, 0), (0, 1)))
    return float(-np.vdot(lists.next_picks, log_softmax(logits.astype(float), axis=1)) / lists.next_picks.sum())


def loss_slopes(offsets: Floats, targets: Floats, outputs: Floats) -> Floats:
    """The derivative of the summed loss in `outputs`, which have a row for each candidate of each list."""
    logits = outputs.reshape(offsets.shape) + offsets
    highest = logits.max(axis=1, keepdims=True, initial=0)
    chances = np.exp(np.maximum(logits - highest, -30))
    chances *= targets.sum(axis=1, keepdims=True) / (chances.sum(axis=1, keepdims=True) + np.exp(-highest))
    return np.asarray((chances - targets[:, :-1]).reshape(-1, 1))


def calibration(lists: TrainingLists, factors: Floats) -> Floats:
    """A scale and a shift of the log factors that give the next picks the least loss, kept near 1 and 0 on few lists.

    The fit itself is to the picks that came soon after as well, and is penalised, so its chances are too flat.
    """

    def loss(change: Floats) -> float:
        penalty = 5 * float(change @ change) / len(lists)
        return log_loss(lists, (1 + change[0]) * factors.astype(float) + change[1]) + penalty

    return np.asarray(minimize(loss, np.zeros(2), method="L-BFGS-B", bounds=[(-0.5, 1), (-5, 5)]).x + np.array([1, 0]))


def rescaled(network: Network, scale: float, shift: float) -> Network:
    first, bias = network.first.copy(), network.bias.copy()
    first[:, 0] *= scale
    bias[0] = scale * bias[0] + shift
    return replace(network, first=first, bias=bias, second=network.second * np.float32(scale))


def fit_tail(lists: TrainingLists) -> Floats:
    """The weights of a linear model, none of which but the popularity's may be negative."""
    width = lists.features.shape[2]

    def loss(weights: Floats) -> tuple[float, Floats]:
        factors = lists.features @ weights
        slopes = loss_slopes(lists.offsets, lists.next_picks, factors)[:, 0]
        away = weights - start
        return log_loss(lists, factors) * len(lists) + away @ away, slopes @ lists.features.reshape(
            -1, width
        ) + 2 * away

    start = np.append(0, np.ones(width - 1))
    bounds = [(-0.9, 0.5)] + [(0.05, 10)] * (width - 1)
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds).x if len(lists) else start, np.float32)
