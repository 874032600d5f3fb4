"""The chances to pick that one list rests on, worked out once, and the `p_pick` of its entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from priorly.model.data import Bools, Floats, History, Ints
from priorly.model.lists.demand import Demand
from priorly.model.model import Model


@dataclass(frozen=True)
class Chances:
    by_member: Sequence[Floats]
    """For each row, the chance that it is that member's next pick."""
    trained: int
    """The first so many rows were trained on."""

    @classmethod
    def of(cls, model: Model, demand: Demand, histories: Sequence[History], at: float) -> Chances:
        """Before any model, everyone has the same chances: each item's share of the stored picks."""
        if model.picks.trained:
            return cls([model.picks.chances(history, at) for history in histories], model.picks.trained)
        popularity = demand.popularity(model)
        return cls([popularity / popularity.sum()], 0)

    def joint(self) -> Floats:
        """The geometric mean over the members, which is low where any one of them would not pick the item."""
        if (members := len(self.by_member)) == 1:
            return self.by_member[0]
        return reduce(np.multiply, (chances ** (1 / members) for chances in self.by_member))

    def p_pick(self, rows: Ints, eligible: Bools) -> Floats:
        """The chance of each of `rows` among the eligible rows that were trained on, as a mean over the members.

        A newer item is measured against the same total, so adding items takes nothing from the others. Where no
        eligible row was trained on, the total is that of all eligible rows.
        """
        among = eligible[: self.trained] if eligible[: self.trained].any() else eligible
        shares = [chances[rows] / chances[: len(among)].sum(where=among, dtype=float) for chances in self.by_member]
        return np.asarray(np.minimum(shares, 1).mean(axis=0), float)
