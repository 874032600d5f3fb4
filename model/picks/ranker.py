"""What turns a user's signals into a chance for every item. `chances.py` has the arithmetic.

A small network gives each candidate a factor on its popularity, and all other trained items, the tail, keep theirs in
sum. A linear model then shares that sum out within the tail. An item that came after the training is judged by its
features alone, and changes no other item's chance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats
from priorly.model.numerics.arrays import frozen
from priorly.model.numerics.network import Activation, Network, NetworkArrays
from priorly.model.picks.signals.names import FEATURES, TailSignal
from priorly.model.picks.signals.tables import PRIOR_COUNT, SignalTables

LEAST_CHANCE = 1e-30
CURVE_STEPS = 32
"""`Ranker.new_item_curve` has a point for each such step in the root of the cosine, from 0 to 1."""


class RankerArrays(NamedTuple):
    """A `Ranker` as a kernel takes it, with the part of the chances that is the same for every user."""

    network: NetworkArrays
    tail_weights: Floats
    new_item_curve: Floats
    in_tail: Floats
    """By trained row: its weight in the tail, before anything personal."""
    neutral: Floats
    """By trained row: its chance for an empty history, which dismissals are measured against."""
    total_popularity: float


@dataclass(frozen=True)
class Ranker:
    network: Network
    """From `FEATURES` to the log of the factor."""
    tail_weights: Floats
    """By `TailSignal`."""
    new_item_curve: Floats
    """The log of a new item's chance, by the cosine of its tokens with the user's. It never falls."""

    @classmethod
    def of_first_stage(cls, counts: Floats) -> Ranker:
        """One that has learnt nothing: it keeps close to the order of the first stage's scores."""
        weights, bounds = np.zeros((len(FEATURES), 1), np.float32), np.full(len(FEATURES), 1e9, np.float32)
        for name, weight in {"item/first_stage": 5, "item/popularity": -0.7, "audience/all": 1}.items():
            weights[FEATURES.index(name)] = weight
        network = Network(Activation.RELU, -bounds, bounds, weights, np.zeros(1, np.float32), weights[:0])
        return cls(network, np.array([-0.7, 5, 1, 1], np.float32), usual_curve(counts))

    def arrays(self, tables: SignalTables) -> RankerArrays:
        from priorly.model.picks.chances import with_neutral

        popularity = tables.counts + np.float32(PRIOR_COUNT)
        in_tail = popularity ** np.float32(1 + self.tail_weights[TailSignal.POPULARITY])
        parts = (frozen(part, np.float32) for part in (self.tail_weights, self.new_item_curve, in_tail, in_tail))
        tail_weights, curve, in_tail, unknown = parts
        total = float(popularity.sum(dtype=float))
        return with_neutral(tables, RankerArrays(self.network.arrays(), tail_weights, curve, in_tail, unknown, total))


def usual_curve(counts: Floats) -> Floats:
    """A `new_item_curve` for where none is learnt: from the chance of an unpicked item up to 150 times that."""
    return np.asarray(
        np.log(PRIOR_COUNT / (counts + PRIOR_COUNT).sum()) + np.linspace(0, 5, CURVE_STEPS + 1), np.float32
    )
