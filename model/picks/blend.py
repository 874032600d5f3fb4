"""A small network that turns an item's signals into a factor on its popularity, fitted by sampled softmax.

log factor = v · relu(W s + b) + u · s
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from priorly.model.data import Bools, Floats
from priorly.model.picks.signals import ITEM_SIGNALS, Signals

HIDDEN = 32
BATCH = 64
RATE = 0.02
DECAY = 0.3
"""The weight of the penalty on the parameters, in held-out lists: with few of them, popularity decides."""


@dataclass(frozen=True)
class Examples:
    """Held-out lists x candidates. `targets` weighs the real picks; `offsets` is log popularity over sampling rate."""

    signals: Floats
    offsets: Floats
    targets: Floats

    def __getitem__(self, lists: Bools) -> "Examples":
        return Examples(self.signals[lists], self.offsets[lists], self.targets[lists])

    def log_loss(self, blend: "Blend | None") -> float:
        """Of the real picks among their lists' candidates. With no blend, the chances are the popularity."""
        logits = self.offsets
        if blend is not None:
            signals = np.clip(self.signals, blend.lowest, blend.highest)
            logits = logits + np.maximum(signals @ blend.inner + blend.bias, 0) @ blend.outer + signals @ blend.direct
        return float(-np.vdot(self.targets, log_softmax(logits, axis=1)) / self.targets.sum())


@dataclass(frozen=True)
class Blend:
    """W, b, v and u. Item signals are clipped to the range that was fitted, since a network extrapolates wildly."""

    inner: Floats
    bias: Floats
    outer: Floats
    direct: Floats
    lowest: Floats
    highest: Floats

    def log_factors(self, signals: Signals) -> Floats:
        items = np.minimum(signals.table, self.highest[:ITEM_SIGNALS, None])
        np.maximum(items, self.lowest[:ITEM_SIGNALS, None], out=items)
        user = np.minimum(np.maximum(signals.user, self.lowest[ITEM_SIGNALS:]), self.highest[ITEM_SIGNALS:])
        # relu(x + c) = max(x, −c) + c, and a term that all items share changes no chance.
        hidden = self.inner[:ITEM_SIGNALS].T @ items
        np.maximum(hidden, -(self.bias + user @ self.inner[ITEM_SIGNALS:])[:, None], out=hidden)
        factors: Floats = self.outer @ hidden + self.direct[:ITEM_SIGNALS] @ items
        return factors


def fit_blend(examples: Examples, steps: int, rng: np.random.Generator) -> Blend:
    """Adam, with a step that falls to zero."""
    lists, _, width = examples.signals.shape
    parameters = np.zeros((width + 2) * HIDDEN + width, np.float32)
    inner, bias, outer, direct = _unpack(parameters, width)
    inner[:] = rng.normal(0, 0.7 / np.sqrt(width), inner.shape)
    momentum, energy = np.zeros_like(parameters), np.zeros_like(parameters)
    for step in range(1, steps + 1):
        gradient = _gradient(parameters, examples, rng.integers(lists, size=BATCH)) + DECAY / lists * parameters
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient**2 - energy)
        rate = RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        parameters -= rate * momentum / (np.sqrt(energy) + 1e-8)
        # Weights that decay toward zero would otherwise turn subnormal, which is many times slower.
        parameters[np.abs(parameters) < 1e-8] = 0
    lowest, highest = (extreme(extreme(examples.signals, axis=0), axis=0) for extreme in (np.min, np.max))
    return Blend(inner, bias, outer, direct, lowest, highest)


def _unpack(parameters: Floats, width: int) -> tuple[Floats, Floats, Floats, Floats]:
    layers = parameters[:-width].reshape(width + 2, HIDDEN)
    return layers[:width], layers[width], layers[width + 1], parameters[-width:]


def _gradient(parameters: Floats, examples: Examples, batch: np.ndarray) -> Floats:
    """Of the mean cross-entropy of the real picks among their lists' candidates."""
    width = examples.signals.shape[2]
    inner, bias, outer, direct = _unpack(parameters, width)
    signals, targets = examples.signals[batch].reshape(-1, width), examples.targets[batch]
    hidden = signals @ inner
    hidden += bias
    np.maximum(hidden, 0, out=hidden)
    logits = (hidden @ outer + signals @ direct).reshape(targets.shape) + examples.offsets[batch]
    chances = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    chances *= targets.sum(axis=1, keepdims=True) / chances.sum(axis=1, keepdims=True)
    errors = (chances - targets).ravel() / targets.sum()
    active = (hidden > 0).astype(np.float32)
    inner_gradient = (signals * errors[:, None]).T @ active * outer
    return np.concatenate([inner_gradient.ravel(), errors @ active * outer, errors @ hidden, errors @ signals])
