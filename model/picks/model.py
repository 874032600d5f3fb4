"""The fitted chance to pick, as it is stored and served."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from priorly.model.data import Features, Floats, History, InteractionKind, Interactions, Ints
from priorly.model.data.cached import hand_on
from priorly.model.picks.content import TokenWeights
from priorly.model.picks.ranker import Ranker, RankerArrays
from priorly.model.picks.report import PickReport
from priorly.model.picks.segments import PickSegments
from priorly.model.picks.signals.tables import PRIOR_COUNT, GrowingRows, SignalTables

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
    segments: PickSegments | None = None
    """None where users' features tell nothing of their picks."""
    _added_tokens: GrowingRows | None = None
    """Those of `tables`, in the form that can be appended to."""

    @classmethod
    def untrained(cls) -> PickModel:
        return cls(np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.counts) + self.added

    @property
    def trained(self) -> int:
        """The first so many rows were trained on."""
        return len(self.counts)

    def with_items(self, features: Sequence[Features]) -> PickModel:
        """Append a row for each item. Its features bring it to the users of like items."""
        tables, tokens = self.tables, self._added_tokens
        if tables is not None and len(features):
            tokens = (tokens or GrowingRows.of(tables.added_tokens)).appended(self.token_weights.encode(features))
            tables = tables._replace(added_tokens=tokens.rows())
        longer = replace(self, tables=tables, added=self.added + len(features), _added_tokens=tokens)
        return hand_on(self, longer, "ranker_arrays")

    def popularity(self) -> Floats:
        """For each row, the users who picked it, plus a little so that none is zero."""
        return np.append(self.counts, np.zeros(self.added, np.float32)) + np.float32(PRIOR_COUNT)

    def chances(self, history: History, at: float) -> Floats:
        """For each row, the chance that it is the user's next pick. All are positive.

        Those of the trained rows sum to 1, and no appended row changes another's.
        """
        if self.tables is None or self.ranker is None:
            popularity = self.popularity()
            return np.asarray(popularity / popularity[: self.trained or None].sum())
        from priorly.model.picks.chances import all_chances

        return all_chances(self.tables, self.ranker_arrays, history, at, self.factors(history))

    def factors(self, history: History) -> Floats:
        """By row, or empty: what the user's dismissals and features multiply the ranker's chances by."""
        from priorly.model.picks.chances import dismissal_factors

        assert self.tables is not None
        factors = dismissal_factors(self.tables, self.ranker_arrays, history)
        lifts = self.segments.lifts(history, self.tables.rows, len(self)) if self.segments else None
        return factors if lifts is None else lifts * factors if len(factors) else lifts

    def later_chances(self, query: Floats, first: int) -> Floats:
        """For the appended rows from `first` on, which the user has not touched: the chance, or more if they have
        dismissed any item. `query` is that of their `FirstStage`."""
        from priorly.model.picks.new_items import new_item_chances

        assert self.tables is not None
        return new_item_chances(
            self.tables.added_tokens, self.ranker_arrays.new_item_curve, query, first - self.trained
        )

    def affinities(self, item: int) -> Floats:
        """For each row, a positive number that says how much it goes with `item`, by picks and features together.

        It is the chance that someone who has just picked the item alone picks the row next, with a part of the row's
        popularity divided out.
        """
        if self.tables is None:
            return np.ones(len(self), np.float32)
        from priorly.model.picks.chances import all_chances

        # The pick is dated before the first period, so that no trend counts.
        chances = all_chances(self.tables, self.ranker_arrays, _viewed(item, _LONG_AGO), _LONG_AGO)
        return np.asarray(chances * self._discounts)

    def support(self, history: History, item: int, at: float) -> tuple[Ints, Floats]:
        """The rows that the user picked, and how much each does for `item`. Only their order and sign mean anything."""
        if self.tables is None or self.ranker is None:
            return np.empty(0, np.int32), np.empty(0)
        from priorly.model.picks.signals.features import contributions
        from priorly.model.picks.signals.reading import own_picks, read

        picks, stage, _ = read(self.tables, own_picks(history.arrays, len(self)), float(at))
        return picks.items, contributions(self.tables, picks, stage, int(item))

    @cached_property
    def ranker_arrays(self) -> RankerArrays:
        """Without a ranker, those of the first stage alone. It needs `tables`."""
        assert self.tables is not None
        return (self.ranker or Ranker.of_first_stage(self.counts)).arrays(self.tables)

    @cached_property
    def _discounts(self) -> Floats:
        # The mean count is added, so that obscure items gain little by it.
        return np.asarray((self.popularity() + self.counts.mean()) ** -POPULARITY_DISCOUNT)


def _viewed(item: int, at: float) -> History:
    kinds = np.array([InteractionKind.VIEWED])
    return History(interactions=Interactions(np.array([0]), np.array([item]), kinds, np.array([at], float)))
