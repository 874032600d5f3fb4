"""A small neural network: one hidden layer beside a linear map.

outputs = x L + c + activation(x W + b) V
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.arrays import frozen


class Activation(Enum):
    TANH = auto()
    RELU = auto()

    def __call__(self, values: Floats) -> Floats:
        """In place."""
        return np.tanh(values, out=values) if self is Activation.TANH else np.maximum(values, 0, out=values)

    def slope(self, activated: Floats) -> Floats:
        """The derivative, from the activation's own result."""
        return 1 - activated * activated if self is Activation.TANH else (activated > 0).astype(activated.dtype)


@dataclass(frozen=True)
class Network:
    """A trained network. It clips its inputs to the range that it was trained on, since it extrapolates badly."""

    activation: Activation
    low: Floats
    high: Floats
    first: Floats
    """(inputs, outputs + hidden units): L, then W."""
    bias: Floats
    """c, then b."""
    second: Floats
    """(hidden units, outputs): V."""

    def __call__(self, inputs: Floats) -> Floats:
        """From (..., inputs) to (..., outputs)."""
        outputs = self.second.shape[1]
        layer = np.minimum(np.maximum(inputs, self.low), self.high) @ self.first + self.bias
        return np.asarray(layer[..., :outputs] + self.activation(layer[..., outputs:]) @ self.second)

    def arrays(self) -> NetworkArrays:
        parts = [self.low, self.high], np.vstack([self.first, self.bias]), self.second
        bounds, first, second = (frozen(part, np.float32) for part in parts)
        return NetworkArrays(bounds, first, second, self.activation is Activation.TANH)


class NetworkArrays(NamedTuple):
    """A `Network` as a kernel takes it."""

    bounds: Floats
    """`low`, then `high`."""
    first: Floats
    """With the bias as a last row."""
    second: Floats
    is_tanh: bool

    @classmethod
    def absent(cls) -> NetworkArrays:
        """It has no outputs."""
        nothing = frozen(np.empty((0, 0)), np.float32)
        return cls(nothing, nothing, nothing, False)


@dataclass(frozen=True)
class Architecture:
    """The sizes of a network in training, whose weights are one flat array for the optimiser."""

    inputs: int
    hidden: int
    outputs: int
    activation: Activation

    def zeros(self) -> Floats:
        return np.zeros((self.inputs + 1) * (self.outputs + self.hidden) + self.hidden * self.outputs, np.float32)

    def layers(self, weights: Floats) -> tuple[Floats, Floats]:
        """Views of `Network.first`, with the bias as a last row, and of `Network.second`."""
        cut = len(weights) - self.hidden * self.outputs
        return weights[:cut].reshape(self.inputs + 1, -1), weights[cut:].reshape(self.hidden, self.outputs)

    def gradient(self, weights: Floats, inputs: Floats, loss_slopes: Callable[[Floats], Floats]) -> Floats:
        """Backpropagation. `inputs` come from `with_ones`; `loss_slopes` is the loss's derivative in the outputs."""
        gradient, outputs = np.empty_like(weights), self.outputs
        (first, second), (by_first, by_second) = self.layers(weights), self.layers(gradient)
        hidden = self.activation(inputs @ first[:, outputs:])
        slopes = loss_slopes(inputs @ first[:, :outputs] + hidden @ second)
        by_second[:], by_first[:, :outputs] = hidden.T @ slopes, inputs.T @ slopes
        by_hidden = self.activation.slope(hidden)
        if outputs == 1:  # The same product, without an array for the slope of every hidden unit in every case.
            by_first[:, outputs:] = (inputs * slopes).T @ by_hidden * second.T
        else:
            by_first[:, outputs:] = inputs.T @ (slopes @ second.T * by_hidden)
        return gradient

    def network(self, weights: Floats, low: Floats, high: Floats) -> Network:
        first, second = self.layers(weights)
        return Network(self.activation, low, high, first[:-1], first[-1], second)


def with_ones(inputs: Floats | Ints) -> Floats:
    """The inputs with a last column of ones, which the bias multiplies."""
    return np.concatenate([inputs, np.ones((*inputs.shape[:-1], 1), np.float32)], -1, dtype=np.float32)
