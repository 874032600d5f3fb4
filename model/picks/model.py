"""The fitted chance to pick, as it is stored and served."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from priorly.model.data import Features, Floats, History, InteractionKind, Interactions, Ints
from priorly.model.picks.content import TokenWeights
from priorly.model.picks.events import Picks
from priorly.model.picks.ranker import LEAST_CHANCE, BaseRates, Ranker
from priorly.model.picks.report import PickReport
from priorly.model.picks.signals.tables import PRIOR_COUNT, SignalTables, TokenIndex

DISMISSAL = 0.5
"""A dismissal counts this much against like items, where a pick counts 1 for them. It may only mean "seen it"."""
POPULARITY_DISCOUNT = 0.5
"""The power of popularity that is divided out of an affinity, or best sellers would be similar to everything."""
_LONG_AGO = -1e11


@dataclass(frozen=True)
class PickModel:
    """`counts` has the users who picked each row that was trained on; `added` more rows follow.

    The signals' kernels are imported when they are first needed, since Numba is slow to import.
    """

    counts: Floats
    tables: SignalTables | None = None
    """None before any training."""
    token_weights: TokenWeights = field(default_factory=TokenWeights.empty)
    ranker: Ranker | None = None
    """None where the chance is each item's popularity."""
    added: int = 0
    report: PickReport = field(default_factory=PickReport)
    withdrawn: tuple[int, ...] = ()
    """Added rows that no longer stand for an item."""

    @classmethod
    def untrained(cls) -> "PickModel":
        return cls(np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.counts) + self.added

    @property
    def trained(self) -> int:
        """The first so many rows were trained on."""
        return len(self.counts)

    def with_items(self, features: Sequence[Features]) -> "PickModel":
        """Append a row for each item. Its features bring it to the users of like items."""
        tables = self.tables
        if tables is not None and len(features):
            earlier = tables.added_tokens.by_item.matrix(len(tables.is_word))
            tokens = sparse.vstack([earlier, self.token_weights.encode(features)], format="csr")
            tables = tables._replace(added_tokens=TokenIndex.of(tokens))
        return replace(self, tables=tables, added=self.added + len(features))

    def without(self, rows: Ints) -> "PickModel":
        """Withdraw those of `rows` that were added, so that all other chances are as if they had never come."""
        rows = rows[rows >= self.trained]
        if self.tables is None or not len(rows):
            return self
        is_kept = np.ones(self.added, np.float32)
        is_kept[rows - self.trained] = 0
        tokens = sparse.diags_array(is_kept) @ self.tables.added_tokens.by_item.matrix(len(self.tables.is_word))
        tables = self.tables._replace(added_tokens=TokenIndex.of(sparse.csr_array(tokens)))
        return replace(self, tables=tables, withdrawn=(*self.withdrawn, *rows.tolist()))

    def popularity(self) -> Floats:
        """For each row, the users who picked it, plus a little so that none is zero."""
        return np.append(self.counts, np.zeros(self.added, np.float32)) + np.float32(PRIOR_COUNT)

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

    def affinities(self, item: int) -> Floats:
        """For each row, a positive number that says how much it goes with `item`, by picks and features together.

        It is the chance that someone who has just picked the item alone picks the row next, with a part of the row's
        popularity divided out.
        """
        if self.tables is None:
            return np.ones(len(self), np.float32)
        # The pick is dated before the first period, so that no trend counts.
        picks, ranker = Picks.of_history(_viewed(item, _LONG_AGO)), self._any_ranker
        # The mean count is added, so that obscure items gain little by it.
        discounts = (self._popularity + self.counts.mean()) ** -POPULARITY_DISCOUNT
        return np.asarray(ranker.chances(self.tables, self._base_rates, picks, _LONG_AGO) * discounts)

    def support(self, history: History, item: int, at: float) -> tuple[Ints, Floats]:
        """The rows that the user picked, and how much each does for `item`. Only their order and sign mean anything."""
        if self.tables is None or self.ranker is None:
            return np.empty(0, np.int32), np.empty(0)
        from priorly.model.picks.signals.features import contributions
        from priorly.model.picks.signals.reading import read

        picks, stage, _ = read(self.tables, Picks.of_history(history), at)
        return picks.items, contributions(self.tables, picks, stage, int(item))

    def load_kernels(self) -> None:
        """Do now what the first answers would wait for: load the compiled code, or compile it if none is cached."""
        if self.tables is not None:
            self.affinities(0)
            self.support(_viewed(0, 0), 0, 0)

    @cached_property
    def _popularity(self) -> Floats:
        popularity = self.popularity()
        popularity[list(self.withdrawn)] = 0
        return popularity

    @cached_property
    def _any_ranker(self) -> Ranker:
        return self.ranker or Ranker.of_first_stage()

    @cached_property
    def _base_rates(self) -> BaseRates:
        return self._any_ranker.base_rates(self._popularity)

    def _chances(self, history: History, at: float) -> Floats:
        if self.tables is None or self.ranker is None:
            return np.asarray(np.maximum(self._popularity / self._popularity.sum(), np.float32(LEAST_CHANCE)))
        return self.ranker.chances(self.tables, self._base_rates, Picks.of_history(history), at)


def _viewed(item: int, at: float) -> History:
    kinds = np.array([InteractionKind.VIEWED])
    return History(interactions=Interactions(np.array([0]), np.array([item]), kinds, np.array([at], float)))
