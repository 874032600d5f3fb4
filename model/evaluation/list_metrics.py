"""How good lists are, judged by held-out ratings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Bools, History, Ints, Scale, Strategy
from priorly.model.data.cases import Case
from priorly.model.lists.demand import Demand
from priorly.model.lists.ranking import rank

if TYPE_CHECKING:
    from priorly.model.model import Model


@dataclass(frozen=True)
class ListScores:
    """A held-out rating in the top quarter of the scale is relevant. A figure is None where nothing bears on it."""

    ndcg: float | None
    recall: float | None
    """The share of a user's relevant items that were listed. It and `ndcg` are means over `users`."""
    coverage: float
    """The share of the catalogue that is in somebody's list."""
    items_reached: int
    disliked_hits: float | None
    """Of the listed items that their user did rate, the share in the bottom quarter of the scale."""
    users: int
    """Those with a relevant item."""


def ndcg(places: Ints, relevant: int, n: int) -> float:
    """Of a list of n that has, of so many relevant items, one at each of these places, counted from 0."""
    discounts = 1 / np.log2(np.arange(n) + 2)
    return float(discounts[places].sum() / discounts[:relevant].sum())


def score_lists(
    lists: Callable[[Case], Ints], users: Iterable[Case], scale: Scale, catalogue: int, n: int = 10
) -> ListScores:
    """Score the first n rows that `lists` gives each user, from a catalogue of this many items."""
    reached = np.zeros(catalogue, bool)
    gains, recalls, dislikes = [], [], []
    for case in users:
        items, held_out = lists(case)[:n], case.held_out
        reached[items] = True
        places, hits = np.nonzero(items[:, None] == held_out.items)
        dislikes += list(held_out.values[hits] <= scale.disliked)
        if relevant := np.count_nonzero(held_out.values >= scale.liked):
            found = places[held_out.values[hits] >= scale.liked]
            gains.append(ndcg(found, int(relevant), n))
            recalls.append(len(found) / relevant)
    gain, recall, disliked_hits = (float(np.mean(part)) if part else None for part in (gains, recalls, dislikes))
    return ListScores(gain, recall, float(reached.mean()), int(reached.sum()), disliked_hits, len(gains))


def lists_of(
    model: Model,
    n: int = 10,
    strategy: Strategy = Strategy.BEST,
    diversity: float = 0.0,
    demand: Demand | None = None,
) -> Callable[[Case], Ints]:
    """The model's own lists, for `score_lists`."""

    def listed(case: Case) -> Ints:
        tastes, allowed = [model.ratings.posterior(case.history)], unseen(case.history, len(model.picks))
        return rank(
            model, tastes, allowed, n, at=case.at, strategy=strategy, diversity=diversity, seed=case.user, demand=demand
        ).items

    return listed


def unseen(history: History, catalogue: int) -> Bools:
    """The rows that the user has neither rated nor interacted with."""
    allowed = np.ones(catalogue, bool)
    allowed[history.items] = allowed[history.interactions.items] = False
    return allowed
