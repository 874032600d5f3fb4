from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from priorly.model.data import History, InteractionKind
from priorly.model.lists.reasons import reasons
from priorly.model.model import Model
from tests.model.shops import MUSICAL, NOIR, NOW, SCALE, fan, views


class GivenSupport(SimpleNamespace):
    """A pick model whose support is known, so that only the way of combining it is tested."""

    trained = 60

    def __len__(self):
        return 60

    def support(self, history, item, at):
        return np.array(list(self.by_row), int), np.array(list(self.by_row.values()), float)


def found(model, own, item, support, n=10):
    model = replace(model, picks=GivenSupport(by_row=support))
    return reasons(model, model.ratings.posterior(own), item, NOW, n)


def test_reasons_are_what_speaks_for_the_item_strongest_first_each_by_its_strongest_kind():
    acted = views([0] * 4, [1, 2, 3, 4], [NOW] * 4).joined(views([0], [2], [NOW], InteractionKind.CONSUMED))
    model, support = Model.of(SCALE).with_items([{}] * 60), {1: 0.2, 2: 3.0, 3: -1.0, 4: 0.0}
    assert found(model, History(interactions=acted), 9, support) == [(2, "consumed", None), (1, "viewed", None)]
    assert len(found(model, History(interactions=acted), 9, support, n=1)) == 1


def test_a_rating_is_a_reason_where_it_raises_the_prediction_and_a_dislike_is_no_pick(camps):
    own = fan(NOIR, MUSICAL)
    assert {(row, "rated", 5) for row in NOIR[:3]} <= set(found(camps, own, NOIR[9], {}))
    assert found(camps, own, MUSICAL[9], dict.fromkeys(MUSICAL[:3], 1.0)) == []
