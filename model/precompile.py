"""Compiles every kernel ahead of its first use, by training on a little made-up data."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Dataset, Ratings, Scale
from priorly.model.lists.warm_up import load_kernels
from priorly.model.picks.ranker import Ranker
from priorly.model.training import train

_USERS, _ITEMS, _EACH = 80, 40, 10


def precompile() -> None:
    rng = np.random.default_rng(0)
    users, items = (
        np.repeat(np.arange(_USERS, dtype=np.int32), _EACH),
        rng.random((_USERS, _ITEMS)).argsort()[:, :_EACH],
    )
    values, times = rng.integers(1, 6, len(users)).astype(float), rng.uniform(1e9, 2e9, len(users))
    ratings, features = (
        Ratings(users, items.ravel().astype(np.int32), values, times),
        [{"kind": str(item % 3)} for item in range(_ITEMS)],
    )
    model = train(Dataset(ratings, Scale(1, 5), features))
    # Nothing can be learnt from such data, and a model without a ranker would need fewer kernels.
    load_kernels(replace(model, picks=replace(model.picks, ranker=Ranker.of_first_stage(model.picks.counts))))
