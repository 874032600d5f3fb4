"""The fitted chance to pick, as it is stored and served."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from priorly.model.data import Floats, History, InteractionKind, Ints
from priorly.model.picks.blend import Blend
from priorly.model.picks.events import picks_of
from priorly.model.picks.signals import PRIOR_COUNT, Evidence

LEAST_LOG_FACTOR = -25.0
DISMISSAL = 0.5
"""A dismissal counts this much against like items, where a pick counts 1 for them. It may only mean "seen it"."""


@dataclass(frozen=True)
class PickModel:
    """`counts` (ratings and interactions) and `tiers` cover the rows that were trained on; `added` more follow."""

    counts: Floats
    tiers: Ints
    evidence: Evidence | None = None
    blend: Blend | None = None
    added: int = 0
    report: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def untrained(cls) -> "PickModel":
        return cls(np.empty(0, np.float32), np.empty(0, np.uint8))

    def __len__(self) -> int:
        return len(self.counts) + self.added

    def with_items(self, count: int) -> "PickModel":
        return replace(self, added=self.added + count)

    def popularity(self) -> Floats:
        """For each row, the users who picked it, plus a little so that none is zero."""
        popularity = np.full(len(self), PRIOR_COUNT, np.float32)
        popularity[: len(self.counts)] += self.counts
        return popularity

    def chances(self, history: History, at: float) -> Floats:
        """For each row, the chance that it is the user's next pick. All are positive, and they sum to 1."""
        chances = self._chances(history, at)
        dismissed = history.interactions[history.interactions.kinds == InteractionKind.DISMISSED]
        if len(dismissed) and self.blend is not None:
            # What the dismissed items would have raised, had they been picked, is lowered.
            as_picks = History(interactions=replace(dismissed, kinds=np.full(len(dismissed), InteractionKind.VIEWED)))
            chances *= np.minimum(self._chances(History(), np.inf) / self._chances(as_picks, np.inf), 1) ** DISMISSAL
            chances /= chances.sum()
        return chances

    def _chances(self, history: History, at: float) -> Floats:
        chances = self.popularity()
        if self.evidence is not None and self.blend is not None:
            signals = self.evidence.signals(picks_of(history), at)
            logs = self.blend.log_factors(signals)
            factors = np.exp(np.maximum(logs - logs.max(), LEAST_LOG_FACTOR))
            rows = np.concatenate([self.evidence.rows[: len(self.evidence.ease)], self.evidence.rows[signals.reached]])
            personal = chances[rows] * factors[: len(rows)]
            chances[: len(self.tiers)] *= factors[len(rows) :].take(self.tiers, mode="clip")
            chances[len(self.tiers) :] *= factors[len(rows)]
            chances[rows] = personal
        chances /= chances.sum()
        return chances
