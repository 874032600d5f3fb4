"""From a user's signals to a chance for every item.

A small network gives each candidate a factor on its popularity, and all other items, the tail, keep theirs in sum. A
linear model then shares that sum out within the tail.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.network import Activation, Network
from priorly.model.picks.events import Picks
from priorly.model.picks.signals.names import FEATURES, TailSignal
from priorly.model.picks.signals.tables import SignalTables

LARGEST_LOG_FACTOR = 25.0
"""Either way, so that no chance is zero."""
LEAST_CHANCE = 1e-30
POOLING_STEPS = 4


class BaseRates(NamedTuple):
    """The part of the chances that is the same for every user."""

    popularity: Floats
    total: float
    in_tail: Floats


@dataclass(frozen=True)
class Ranker:
    network: Network
    """From `FEATURES` to the log of the factor."""
    tail_weights: Floats
    """By `TailSignal`."""
    knows_repeats: bool
    """False where hardly anyone picked an item twice. A user's own items are then judged as any others are."""

    @classmethod
    def of_first_stage(cls) -> "Ranker":
        """One that has learnt nothing: it keeps close to the order of the first stage's scores."""
        weights, bounds = np.zeros((len(FEATURES), 1), np.float32), np.full(len(FEATURES), 1e9, np.float32)
        for name, weight in {"item/first_stage": 5, "item/popularity": -0.7, "audience/all": 1}.items():
            weights[FEATURES.index(name)] = weight
        network = Network(Activation.RELU, -bounds, bounds, weights, np.zeros(1, np.float32), weights[:0])
        return cls(network, np.array([-0.7, 5, 1, 1], np.float32), False)

    def base_rates(self, popularity: Floats) -> BaseRates:
        """`popularity` has an entry for each row."""
        in_tail = popularity ** np.float32(1 + self.tail_weights[TailSignal.POPULARITY])
        return BaseRates(popularity, float(popularity.sum(dtype=float)), in_tail)

    def chances(self, tables: SignalTables, base_rates: BaseRates, picks: Picks, at: float) -> Floats:
        from priorly.model.picks.signals.features import tail_features
        from priorly.model.picks.signals.reading import read

        weighed, stage, features = read(tables, picks, at)
        popularity, total, in_tail = base_rates
        candidates, own = stage.candidates, stage.own_candidates
        logs = self.network.by_columns(features, weighed.user)[0].clip(-LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)
        ranked = popularity[candidates] * np.exp(logs)

        chances = in_tail.copy()
        rows = _personal_rows(tables, stage.rows[1:])
        chances[rows] *= np.exp(self.tail_weights @ tail_features(tables, weighed, stage, rows))
        own_order = chances[weighed.items]
        chances[candidates] = chances[weighed.items] = 0
        if tail := chances.sum():
            chances *= tail_popularity(popularity, total, weighed.items, candidates[own:]) / tail
            _pool_violators(ranked[own if self.knows_repeats else 0 :], chances)
        if own:
            chances[weighed.items] = 0.5 * ranked[:own].min() * own_order / own_order.max()
        chances[candidates] = ranked
        chances /= chances.sum()
        return np.asarray(np.maximum(chances, np.float32(LEAST_CHANCE), out=chances))


def tail_popularity(popularity: Floats, total: float, own: Ints, other_candidates: Ints) -> float:
    """Of the items that are neither the user's own nor candidates. It is never zero."""
    return max(total - float(popularity[np.append(own, other_candidates)].sum(dtype=float)), 1e-2)


def _pool_violators(candidates: Floats, tail: Floats) -> None:
    """Put every candidate above all of the tail, in place. Those on the wrong side all get nearly their mean, which
    keeps the sum of the chances, and their order on each side."""
    rows = np.flatnonzero(tail >= candidates.min(initial=np.inf))
    if not len(rows):
        return
    high, mean = tail[rows], candidates.min()
    for _ in range(POOLING_STEPS):
        mean = np.concatenate([candidates[candidates <= mean], high[high >= mean]]).mean()
    is_low = candidates <= 1.01 * mean
    candidates[is_low] = mean + candidates[is_low] / 101
    is_high = high >= 0.99 * mean
    tail[rows[is_high]] = mean * (1 - 0.0099 * mean / high[is_high])


def _personal_rows(tables: SignalTables, reached: Ints) -> Ints:
    """The rows that have an embedding, or that the first stage reached. Any other is judged by popularity alone."""
    embedded = len(tables.audience.steps)
    is_beyond = (reached >= len(tables.ranks)) | (tables.ranks.take(reached, mode="clip") >= embedded)
    return np.concatenate([tables.rows[:embedded], reached[is_beyond]])
