"""A small neural network: one hidden layer beside a linear map.

outputs = x L + c + activation(x W + b) V
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from priorly.model.data import Floats, Ints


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

    def by_columns(self, own: Floats, shared: Floats) -> Floats:
        """(outputs, cases) for many cases whose last inputs are the same. It is faster than a call.

        `own` is (leading inputs, cases), and `shared` holds the other inputs once.
        """
        count, outputs = len(own), self.second.shape[1]
        # The shared inputs join the bias, which a row of ones brings into the one large product.
        inputs = np.empty((count + 1, own.shape[1]), own.dtype)
        np.minimum(own, self.high[:count, None], out=inputs[:-1])
        np.maximum(inputs[:-1], self.low[:count, None], out=inputs[:-1])
        inputs[-1] = 1
        shared = np.minimum(np.maximum(shared, self.low[count:]), self.high[count:])
        layer = np.concatenate([self.first[:count], [self.bias + shared @ self.first[count:]]]).T @ inputs
        return np.asarray(layer[:outputs] + self.second.T @ self.activation(layer[outputs:]))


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
