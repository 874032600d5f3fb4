"""Who would most want an item. Scoring a user is costly, so on a large site only some are scored."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Bools, History, Ints
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand, PickSource, sample_picks
from priorly.model.lists.liking import LikingTerms, liking
from priorly.model.lists.similar import ScoredRows
from priorly.model.model import Model

NEIGHBOURS = 50
FEWEST_SCORED, SCORED_AN_ENTRY = 1_000, 3
"""So many users who have not seen the item are scored: the first, or the second for each one asked for."""
READ_A_SCORED = 5
"""The search ends once this many times as many users have been read, even if most of them had seen the item."""


class Appeal(NamedTuple):
    score: float
    p_pick: float


def appeal(model: Model, demand: Demand, history: History, item: int, unseen: Bools, at: float) -> Appeal:
    """The score is that of `best`, with `p_pick` for the chance, so that it compares across users."""
    rows = np.array([item])
    score = p_pick = Chances.of(model, demand, [history], at).p_pick(rows, unseen)
    if model.ratings.is_trained:
        predicted = model.ratings.posterior(history).predict(rows, at)
        score = p_pick * liking(LikingTerms.of(model.ratings), predicted.p_like, predicted.rating)
    return Appeal(score.item(), p_pick.item())


def most_scored(n: int) -> int:
    return max(FEWEST_SCORED, SCORED_AN_ENTRY * n)


def candidate_users(source: PickSource, item: int, neighbours: ScoredRows, n: int) -> Ints:
    """Those who picked the item or the most like it come first, and then the others, the latest active first.

    A user who has only viewed or wanted the item is a good candidate, so it counts as its own nearest neighbour.
    """
    picks = sample_picks(source)
    users, latest, owners = np.unique(picks.users, return_index=True, return_inverse=True)
    rows = np.append(item, neighbours.rows[neighbours.scores > 0])
    weights = np.zeros(max(rows.max(), picks.items.max(initial=0)) + 1)
    weights[rows] = 1 / np.sqrt(1 + np.arange(len(rows)))
    # Divided by the root of their picks, or those who pick everything would lead every item's candidates.
    affinity = np.bincount(owners, weights[picks.items]) / np.sqrt(np.bincount(owners))
    return np.asarray(users[np.lexsort((latest, -affinity))[: READ_A_SCORED * most_scored(n)]])
