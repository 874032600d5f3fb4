"""The ranker: a small network that turns a candidate's features into a factor on its popularity."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, History, Ints
from priorly.model.numerics.network import Network
from priorly.model.picks.events import Picks
from priorly.model.picks.signals.features import Signals

LEAST_LOG_FACTOR = -25.0
"""Relative to the best candidate, so that no chance is zero."""


@dataclass(frozen=True)
class Ranker:
    signals: Signals
    network: Network
    """From `FEATURES` to the log of the factor."""

    def factors(self, history: History, at: float, tiers: Ints, size: int) -> Floats:
        """For each of `size` rows. `tiers` has those of the first rows; any later row is new, and in tier 0."""
        signals = self.signals
        features = signals.features(Picks.of_history(history), at)
        logs = self.network.by_columns(features.items, features.user)[0]
        by_candidate = np.exp(np.maximum(logs - logs.max(), LEAST_LOG_FACTOR))
        rows = np.concatenate([signals.rows[: len(signals.ease)], signals.rows[features.reached]])
        by_tier, factors = by_candidate[len(rows) :], np.empty(size, np.float32)
        by_tier.take(tiers, mode="clip", out=factors[: len(tiers)])
        factors[len(tiers) :] = by_tier[0]
        factors[rows] = by_candidate[: len(rows)]
        return factors
