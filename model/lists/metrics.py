"""How good lists are, judged by held-out ratings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Bools, History, Interactions, Ints, Ratings, Scale
from priorly.model.lists.ranking import rank
from priorly.model.lists.strategies import Strategy
from priorly.model.lists.tastes import taste

if TYPE_CHECKING:
    from priorly.model.model import Model

LONG_AFTER = 1e11
"""A time, in epoch seconds, by which every mood and trend has faded."""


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


@dataclass(frozen=True)
class Case:
    """One user of an evaluation: what is known of them, what is held out, and when their list is asked for."""

    user: int
    history: History
    held_out: Ratings
    at: float


def cases(
    known: Ratings, held_out: Ratings, interactions: Interactions | None = None, most_users: int | None = None
) -> Iterator[Case]:
    """Each user with held-out ratings, or a fixed sample of them.

    Where users' latest ratings were held out, a list is asked for at the time of the first of them. After any other
    split it is asked for long after them all, since the time of a held-out rating would be a hint.
    """
    touched, latest = interactions or Interactions(), _are_latest(known, held_out)
    users = np.unique(held_out.users)
    if most_users is not None and len(users) > most_users:
        users = np.sort(np.random.default_rng(0).choice(users, most_users, replace=False))
    groups = (_rows_by_user(part.users, users) for part in (known, held_out, touched))
    for user, rated, held, seen in zip(users, *groups, strict=True):
        own, wanted = known[rated], held_out[held]
        at = float(np.fmin.reduce(wanted.times, initial=LONG_AFTER)) if latest else LONG_AFTER
        history = History(own.items, own.values, own.times, touched.items[seen], touched.times[seen])
        yield Case(int(user), history, wanted, at)


def score_lists(
    lists: Callable[[Case], Ints], users: Iterable[Case], scale: Scale, catalogue: int, n: int = 10
) -> ListScores:
    """Score the first n rows that `lists` gives each user, from a catalogue of this many items."""
    discounts = 1 / np.log2(np.arange(n) + 2)
    reached = np.zeros(catalogue, bool)
    gains, recalls, dislikes = [], [], []
    for case in users:
        items, held_out = lists(case)[:n], case.held_out
        reached[items] = True
        places, hits = np.nonzero(items[:, None] == held_out.items)
        dislikes += list(held_out.values[hits] <= scale.disliked)
        if relevant := np.count_nonzero(held_out.values >= scale.liked):
            found = places[held_out.values[hits] >= scale.liked]
            gains.append(discounts[found].sum() / discounts[:relevant].sum())
            recalls.append(len(found) / relevant)
    ndcg, recall, disliked_hits = (float(np.mean(part)) if part else None for part in (gains, recalls, dislikes))
    return ListScores(ndcg, recall, float(reached.mean()), int(reached.sum()), disliked_hits, len(gains))


def lists_of(
    model: "Model", n: int = 10, strategy: Strategy = Strategy.BEST, diversity: float = 0.0
) -> Callable[[Case], Ints]:
    """The model's own lists, for `score_lists`."""

    def listed(case: Case) -> Ints:
        tastes, allowed = [taste(model, case.history)], unseen(case.history, len(model.picks))
        return rank(model, tastes, allowed, n, at=case.at, strategy=strategy, diversity=diversity, seed=case.user).items

    return listed


def unseen(history: History, catalogue: int) -> Bools:
    """The rows that the user has neither rated nor touched."""
    allowed = np.ones(catalogue, bool)
    allowed[history.items] = allowed[history.touched] = False
    return allowed


def _are_latest(known: Ratings, held_out: Ratings) -> bool:
    """Whether no held-out rating is older than a known one of its user."""
    last = np.full(max(known.users.max(initial=0), held_out.users.max(initial=0)) + 1, -np.inf)
    np.fmax.at(last, known.users, known.times)
    return not (held_out.times < last[held_out.users]).any()


def _rows_by_user(owners: Ints, users: Ints) -> Iterator[Ints]:
    order = np.argsort(owners, kind="stable")
    starts, ends = (np.searchsorted(owners[order], users, side) for side in ("left", "right"))
    return (order[start:end] for start, end in zip(starts, ends, strict=True))
