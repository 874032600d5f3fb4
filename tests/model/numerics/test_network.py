import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.model.numerics.adam import Adam
from priorly.model.numerics.forward import forward
from priorly.model.numerics.network import Activation, Architecture, with_ones

FORMULAS = {Activation.TANH: np.tanh, Activation.RELU: lambda x: np.maximum(x, 0)}


@pytest.fixture(params=[(activation, outputs) for activation in Activation for outputs in (1, 3)], ids=str)
def architecture(request):
    return Architecture(inputs=5, hidden=4, outputs=request.param[1], activation=request.param[0])


@numba.njit
def run_forward(network, own, shared):
    return forward(network, own, shared)


def formula(architecture, weights, inputs):
    (first, second), outputs = architecture.layers(weights), architecture.outputs
    layer = inputs @ first[:-1] + first[-1]
    return layer[:, :outputs] + FORMULAS[architecture.activation](layer[:, outputs:]) @ second


def test_both_ways_to_run_a_network_are_its_formula_on_clipped_inputs(architecture):
    rng = np.random.default_rng(0)
    weights, own, shared = rng.normal(size=len(architecture.zeros())), rng.normal(size=(3, 50)), np.array([0.2, 3])
    inputs = np.hstack([own.T, np.tile(shared, (50, 1))])
    network = architecture.network(weights, np.full(5, -1), np.full(5, 0.5))
    expected = formula(architecture, weights, inputs.clip(-1, 0.5))
    assert_allclose(network(inputs), expected)
    compiled = run_forward(network.arrays(), own.astype(np.float32), shared.astype(np.float32))
    assert_allclose(compiled.T, expected, atol=1e-5)


def test_the_gradient_is_the_slope_of_the_loss(architecture):
    rng = np.random.default_rng(0)
    weights, inputs = rng.normal(size=len(architecture.zeros())), rng.standard_normal((20, 5), np.float32)

    def loss(weights):
        return np.sum(formula(architecture, weights, inputs) ** 2)

    expected = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    assert_allclose(architecture.gradient(weights, with_ones(inputs), lambda outputs: 2 * outputs), expected, atol=1e-5)


def test_adam_finds_a_minimum_whatever_the_scale_of_each_weight_and_leaves_a_weight_with_no_rate():
    weights, curvatures = np.zeros(3, np.float32), np.array([1e-2, 1e4, 1], np.float32)
    adam = Adam(weights)
    for step in range(300):
        adam.step(curvatures * (weights - 2), np.array([0.1, 0.1, 0], np.float32) * (1 - step / 300))
    assert_allclose(weights, [2, 2, 0], atol=1e-3)
