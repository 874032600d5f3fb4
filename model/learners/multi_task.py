"""Regularised multi-task learning (Evgeniou and Pontil 2004).

    min of  Σ hinge((w0 + v_j) · x)  +  λ Σ ‖v_j‖²  +  ‖w0‖²

Each user's weights are the shared w0 plus their own v, and λ says how alike users are.
"""

import numpy as np

from priorly.model.data import Dataset, Floats
from priorly.model.learners.descent import minimise, square
from priorly.model.learners.margins import MOST_ITEMS, OWN_PENALTY, Margins, Misfit, loss_for
from priorly.model.learners.sample import Sample
from priorly.model.numerics.threads import Pulse


def learn(dataset: Dataset, pulse: Pulse) -> Margins:
    return Sample.of(dataset, pulse).choose(fit, first=8, factor=2)


def fit(sample: Sample, penalty: float, start: Margins | None = None, steps: int = 80) -> Margins:
    features, loss = sample.catalogue.features, loss_for(sample.catalogue.levels)
    rows, table = sample.table(MOST_ITEMS)
    x, count = features[rows], len(loss.cuts)

    def objective(shared: Floats, personal: Floats, common: Floats, own: Floats) -> tuple[float, list[Floats]]:
        misfit = Misfit.of(loss, table, table.dots(shared + personal, x), common, own)
        by_user = table.matrix(misfit.scores) @ x
        value = misfit.value + penalty * square(personal) + square(shared)
        return value, [by_user.sum(0) + 2 * shared, by_user + 2 * penalty * personal, misfit.common, misfit.own]

    energy = table.matrix() @ (x * x)
    shared, _, common, _ = minimise(
        objective,
        [np.zeros(x.shape[1]), np.zeros(energy.shape), loss.cuts, np.zeros((count, table.user_count))],
        [energy.sum(0) + 1, energy + penalty, len(table) / count, table.lengths / count + OWN_PENALTY],
        steps,
        sample.pulse,
    )
    return Margins(loss, features @ shared, features, common, penalty)
