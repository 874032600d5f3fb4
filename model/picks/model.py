"""The fitted chance to pick, as it is stored and served."""

from dataclasses import dataclass, field, replace

import numpy as np

from priorly.model.data import Floats, History, InteractionKind, Interactions, Ints
from priorly.model.picks.events import Picks
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.report import PickReport
from priorly.model.picks.signals.popularity import PRIOR_COUNT

DISMISSAL = 0.5
"""A dismissal counts this much against like items, where a pick counts 1 for them. It may only mean "seen it"."""


@dataclass(frozen=True)
class PickModel:
    """`counts` (ratings and interactions) and `tiers` cover the rows that were trained on; `added` more follow."""

    counts: Floats
    tiers: Ints
    ranker: Ranker | None = None
    """None where the chance is each item's popularity."""
    added: int = 0
    report: PickReport = field(default_factory=PickReport)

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
        if len(dismissed) and self.ranker is not None:
            # What the dismissed items would have raised, had they been picked, is lowered.
            as_picks = History(interactions=replace(dismissed, kinds=np.full(len(dismissed), InteractionKind.VIEWED)))
            chances *= np.minimum(self._chances(History(), np.inf) / self._chances(as_picks, np.inf), 1) ** DISMISSAL
            chances /= chances.sum()
        return chances

    def support(self, history: History, item: int, at: float) -> tuple[Ints, Floats]:
        """The rows that the user picked, and how much each does for `item`. Only their order and sign mean anything."""
        rows = np.unique(Picks.of_history(history).items)[-20:]
        alone = [
            self._chances(History(interactions=Interactions(*np.array([[0], [row], [1]]), np.array([at]))), at)
            for row in rows
        ]
        return rows, np.log(np.array([one[item] for one in alone]) / self._chances(History(), at)[item])

    @property
    def trained(self) -> int:
        """The first so many rows were trained on."""
        return len(self.counts)

    def _chances(self, history: History, at: float) -> Floats:
        chances = self.popularity()
        if self.ranker is not None:
            chances *= self.ranker.factors(history, at, self.tiers, len(self))
        chances /= chances.sum()
        return chances
