"""Regularised multi-task learning (Evgeniou and Pontil 2004).

    min of  Σ hinge((w0 + v_j) · x)  +  λ Σ ‖v_j‖²  +  ‖w0‖²

Each user's weights are the shared w0 plus their own v, and λ says how alike users are.
"""

import numpy as np

from priorly.model.data import Dataset, Floats
from priorly.model.learners.data import LearnerData
from priorly.model.learners.descent import minimise, square
from priorly.model.learners.margins import MOST_ITEMS, OWN_PENALTY, MarginLoss, MarginModel, loss_for
from priorly.model.numerics.threads import Heartbeat


def learn(dataset: Dataset, heartbeat: Heartbeat) -> MarginModel:
    return LearnerData.of(dataset, heartbeat).choose(fit, first=8, factor=2)


def fit(data: LearnerData, penalty: float, start: MarginModel | None = None, steps: int = 80) -> MarginModel:
    features, loss = data.catalogue.features, loss_for(data.catalogue.levels)
    rows, matrix = data.matrix(MOST_ITEMS)
    x, count = features[rows], len(loss.cuts)

    def objective(shared: Floats, personal: Floats, common: Floats, own: Floats) -> tuple[float, list[Floats]]:
        total = MarginLoss.of(loss, matrix, matrix.dots(shared + personal, x), common, own)
        by_user = matrix.sparse(total.scores) @ x
        value = total.value + penalty * square(personal) + square(shared)
        return value, [by_user.sum(0) + 2 * shared, by_user + 2 * penalty * personal, total.common, total.own]

    energy = matrix.sparse() @ (x * x)
    shared, _, common, _ = minimise(
        objective,
        [np.zeros(x.shape[1]), np.zeros(energy.shape), loss.cuts, np.zeros((count, matrix.user_count))],
        [energy.sum(0) + 1, energy + penalty, len(matrix) / count, matrix.lengths / count + OWN_PENALTY],
        steps,
        data.heartbeat,
    )
    return MarginModel(loss, features @ shared, features, common, penalty)
