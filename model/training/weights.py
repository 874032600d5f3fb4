"""The weights of the base kernel and the time kernel, by marginal likelihood. Equation (11) of docs/model.md."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats
from priorly.model.drift import SPANS, Drift
from priorly.model.training.estep import Covariance, Sums
from priorly.model.training.kernels import BaseKernel
from priorly.model.training.parallel import Threads, slices

NOISE, OFFSET = "noise", "offset"
LEAST_NOISE = 0.01
"""Of the ratings' variance. It keeps every covariance well conditioned in single precision."""

_ROWS = 128


class Weights(NamedTuple):
    kernel: Floats
    drift: Drift

    @classmethod
    def initial(cls, kernel: BaseKernel, timed: bool) -> "Weights":
        weights = [{NOISE: 0.55, OFFSET: 0.12}.get(name, 0.16 / len(kernel.names)) for name in kernel.names]
        return cls(np.array(weights), Drift(np.full(len(SPANS), 0.012 * timed)))


def learn_weights(
    kernel: BaseKernel, start: Weights, passes: int, estep: Callable[[Covariance, Drift], Sums], threads: Threads
) -> Weights:
    """Multiply each weight by Σ αᵀκα / Σ tr(Aκ), to a power that grows while the weight keeps moving one way.

    `estep` sums over ratings of anchors only.
    """
    anchors, shared, count = kernel.anchors, len(kernel.shared), len(kernel.names)
    diagonals = kernel.diagonals[:, :anchors]
    # Only lower triangles count, so a band of rows is kept up to its last column.
    bands = slices(anchors, _ROWS)
    stacks = list(
        threads.map(
            lambda rows: np.array(
                [np.tril(part.against(rows)[:, : rows.stop], rows.start - 1).ravel() for part in kernel.shared.values()]
            ),
            bands,
        )
    )
    first = weights = np.concatenate([start.kernel, start.drift.weights])
    power, last = np.full(len(weights), 1.5), np.zeros(len(weights))
    matrix = np.zeros((anchors, anchors), np.float32)
    for _ in range(passes):
        for rows, stack in zip(bands, stacks, strict=True):
            matrix[rows, : rows.stop] = (weights[:shared].astype(np.float32) @ stack).reshape(-1, rows.stop)
        variances = (weights[:count] @ diagonals).astype(np.float32)
        sums = estep(Covariance(matrix, np.zeros((anchors, 0), np.float32), variances), Drift(weights[count:]))

        traces = np.zeros((2, len(weights)))
        for trace, total, by_span in zip(traces, (sums.gradient, sums.information), sums.by_span.T, strict=True):
            trace[:count], trace[count:] = diagonals @ total.diagonal(), by_span + total.trace()
            for rows, stack in zip(bands, stacks, strict=True):
                trace[:shared] += 2 * stack @ total[rows, : rows.stop].ravel()
        gradient, information = traces * weights
        # One made-up observation of the first weights holds them in place where there is little to learn from.
        ratio = (gradient + information + first / (weights + 1e-30)) / (information + 1)
        step = np.log(np.maximum(ratio, 1e-3))
        power = np.where(step * last < 0, np.maximum(power / 3, 1), np.where(last != 0, power * 1.8, power))
        weights, last = weights * np.exp(np.clip(step * power, -1, 1)), step
        weights[kernel.names.index(NOISE)] = max(weights[kernel.names.index(NOISE)], LEAST_NOISE)
    return Weights(weights[:count], Drift(weights[count:]))
