"""Does ahead of time what a model's first answers would wait for."""

import numpy as np

from priorly.model.data import History
from priorly.model.lists.rules import PageRules
from priorly.model.lists.selection import Selection
from priorly.model.lists.shortlist import can_shortlist, search
from priorly.model.lists.spec import ListSpec
from priorly.model.model import Model


def load_kernels(model: Model) -> None:
    """Load the compiled code that this model needs, or compile it if none is cached."""
    if not len(model):
        return
    first, at = np.zeros(1, np.int64), np.zeros(1)
    history = History(first, np.array([model.ratings.scale.high], float), at)
    model.ratings.posterior(history).predict(first, at)
    model.ratings.predict([history], first, first, at)
    model.picks.affinities(0)
    model.picks.support(history, 0, 0)
    if can_shortlist(model, spec := ListSpec()):
        search(model, history, 0, spec, Selection([np.ones(len(model), bool)], [], [], PageRules()))
        model.picks.later_chances(np.empty((2, 0), np.float32), len(model))
