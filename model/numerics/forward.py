"""The forward pass of a `Network`, for kernels."""

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics import vectorised
from priorly.model.numerics.compiled import inner
from priorly.model.numerics.lapack import add_transposed_product
from priorly.model.numerics.network import NetworkArrays


@inner
def forward(network: NetworkArrays, own: Floats, shared: Floats) -> Floats:
    """(outputs, cases). `own` is (leading inputs, cases), and is clipped in place. `shared` has the others once."""
    (inputs, cases), outputs = own.shape, network.second.shape[1]
    first, (low, high) = network.first, (network.bounds[0], network.bounds[1])
    for feature in range(inputs):
        least, most = low[feature], high[feature]
        for case in range(cases):
            own[feature, case] = min(max(own[feature, case], least), most)
    layer = np.empty((first.shape[1], cases), np.float32)
    for unit in range(len(layer)):
        bias = first[-1, unit]
        for feature in range(inputs, len(low)):
            bias += first[feature, unit] * min(max(shared[feature - inputs], low[feature]), high[feature])
        for case in range(cases):
            layer[unit, case] = bias
    add_transposed_product(first[:inputs], own, layer)
    hidden = layer[outputs:].ravel()
    if network.is_tanh:
        for place in range(len(hidden)):
            hidden[place] = vectorised.tanh(hidden[place])
    else:
        for place in range(len(hidden)):
            hidden[place] = max(hidden[place], np.float32(0))
    add_transposed_product(network.second, layer[outputs:], layer[:outputs])
    return layer[:outputs]
