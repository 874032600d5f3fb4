"""A list's filters and rules, turned from ids and conditions into the model's rows."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Bools, Features, Floats
from priorly.model.data.ids import Id
from priorly.model.lists.index import ItemIndex
from priorly.model.lists.rules import PageRules
from priorly.model.lists.spec import ListSpec, Where
from priorly.model.model import Model


@dataclass(frozen=True)
class Selection:
    """It depends on no history, so one serves many users unless the conditions name their features."""

    allowed: Bools
    boosts: Floats | None
    """What each row's score is multiplied by. None if no allowed row is boosted."""
    rules: PageRules

    @classmethod
    def of(cls, model: Model, index: ItemIndex, spec: ListSpec, users: Sequence[Features] = ()) -> "Selection":
        """A condition must hold with the features of every one of `users`."""

        def passing(where: Where) -> Bools:
            each = users if users and spec.is_personal else [{}]
            return reduce(operator.and_, (index.passing(where, features) for features in each))

        allowed = index.listable
        if spec.where:
            allowed = allowed & passing(spec.where)
        if len(spec.exclude):
            allowed = allowed & ~_among(index, spec.exclude)
        if spec.candidates is not None:
            allowed = allowed & _among(index, spec.candidates)
        if spec.min_ratings:
            allowed = allowed & (model.ratings.item_counts >= spec.min_ratings)

        boosts = None
        for where, by in spec.boost:
            if (boosted := allowed & passing(where)).any() and by != 1:
                boosts = np.ones(len(allowed)) if boosts is None else boosts
                boosts[boosted] *= by

        pins: dict[int, int] = {}
        for item, place in sorted(spec.pin, key=lambda pin: pin.place):
            if (row := int(index.rows_of([item])[0])) != UNKNOWN_ITEM:
                pins.setdefault(row, place - spec.offset - 1)
        return cls(allowed, boosts, PageRules(pins, [(index.column(feature), most) for feature, most in spec.cap]))


def _among(index: ItemIndex, items: Sequence[Id]) -> Bools:
    among = np.zeros(len(index.listable) + 1, bool)  # the last entry takes the unknown items
    among[index.rows_of(items)] = True
    return among[:-1]
