"""Fits the ranker's network by sampled softmax: the cross-entropy of the real picks among their lists' candidates."""

from functools import partial

import numpy as np
from scipy.special import log_softmax

from priorly.model.data import Floats
from priorly.model.numerics.adam import Adam
from priorly.model.numerics.network import Activation, Architecture, Network, with_ones
from priorly.model.picks.training.lists import TrainingLists

HIDDEN = 32
BATCH = 64
RATE = 0.02
PENALTY = 0.3
"""The L2 penalty on the weights, counted in lists. With few lists, it leaves the chances near the popularity."""


def fit_network(lists: TrainingLists, steps: int, rng: np.random.Generator) -> Network:
    """Adam, with a learning rate that falls to zero."""
    count, _, width = lists.features.shape
    architecture = Architecture(width, HIDDEN, 1, Activation.RELU)
    weights = architecture.zeros()
    architecture.layers(weights)[0][:-1, 1:] = rng.normal(0, 0.7 / np.sqrt(width), (width, HIDDEN))
    adam, inputs = Adam(weights), with_ones(lists.features)
    for step in range(steps):
        batch = rng.integers(count, size=BATCH)
        slopes = partial(loss_slopes, lists.offsets[batch], lists.targets[batch])
        gradient = architecture.gradient(weights, inputs[batch].reshape(-1, width + 1), slopes)
        adam.step(gradient + PENALTY / count * weights, RATE * (1 - step / steps))
    low, high = (extreme(extreme(lists.features, axis=0), axis=0) for extreme in (np.min, np.max))
    return architecture.network(weights, low, high)


def log_loss(lists: TrainingLists, network: Network | None) -> float:
    """With no network, the chances are the popularity."""
    logits = lists.offsets if network is None else lists.offsets + network(lists.features)[..., 0]
    return float(-np.vdot(lists.targets, log_softmax(logits, axis=1)) / lists.targets.sum())


def loss_slopes(offsets: Floats, targets: Floats, outputs: Floats) -> Floats:
    """The derivative of `log_loss` in the network's `outputs`, which have a row for each candidate of each list."""
    logits = outputs.reshape(targets.shape) + offsets
    chances = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    chances *= targets.sum(axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
    return np.asarray((chances - targets).reshape(-1, 1) / targets.sum())
