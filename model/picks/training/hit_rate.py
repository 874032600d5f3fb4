"""How often a held-out user's next pick is in their list: the figure that a shop's owner can read."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Ints
from priorly.model.numerics.top import top_set
from priorly.model.picks.model import PickModel
from priorly.model.picks.ranker import Ranker
from priorly.model.picks.signals.tables import SignalTables
from priorly.model.picks.training.folds import PickFold

LISTED = 10
FEWEST_LISTS, MOST_LISTS = 30, 500


class HitRates(NamedTuple):
    model: float
    popularity: float
    lists: int


class HitTest(NamedTuple):
    """`tables` have not seen the fold's hidden picks."""

    fold: PickFold
    tables: SignalTables

    def run(self, ranker: Ranker, users: Ints) -> HitRates | None:
        """On these users, whom the ranker was not fitted to. None if they have too few lists.

        Only items that are new to the user are listed or counted. Picks of one moment each count in equal part.
        """
        picks, model = self.fold.picks, PickModel(self.tables.counts, self.tables, ranker=ranker)
        is_tested, hits = np.isin(picks.users, users), list[list[float]]()
        for first, _, stop, next_stop, _, at in self.fold.requests:
            own = picks[first:stop]
            if not is_tested[stop] or not len(found := np.setdiff1d(picks.items[stop:next_stop], own.items)):
                continue
            scores = np.array([model.chances(own.history(), at), model.popularity()])
            scores[:, own.items] = 0
            hits.append([np.isin(found, top_set(row, LISTED)).mean() for row in scores])
            if len(hits) == MOST_LISTS:
                break
        if len(hits) < FEWEST_LISTS:
            return None
        ours, popular = np.mean(hits, axis=0).tolist()
        return HitRates(ours, popular, len(hits))
