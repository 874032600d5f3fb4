"""Which of a user's own ratings and interactions did most for an item's place in their list."""

from typing import Literal, NamedTuple

import numpy as np

from priorly.model.data import Floats, History, InteractionKind
from priorly.model.model import Model
from priorly.model.ratings.model import Posterior

ReasonKind = Literal["rated", "consumed", "wanted", "viewed"]

_STRONGEST_FIRST: tuple[ReasonKind, ...] = ("consumed", "wanted", "viewed")


class Cause(NamedTuple):
    row: int
    kind: ReasonKind
    rating: float | None
    """What the user gave it, if they rated it."""


def reasons(model: Model, posterior: Posterior, item: int, at: float, n: int) -> list[Cause]:
    """At most n, strongest first, each row once.

    A row may move the chance to pick and the rating. The two have no common unit, so it gets 1 / its place in each,
    negative where it works against the item, and is a reason if the sum is positive (reciprocal rank fusion).
    """
    history, votes = posterior.history, np.zeros(len(model))
    if model.picks.trained:
        picked, support = model.picks.support(history, item, at)
        votes[picked] = _signed_reciprocal_ranks(support)
        # That a user picked something and disliked it speaks for no other item.
        disliked = history.items[history.values <= model.ratings.apparent_scale.disliked]
        if model.ratings.apparent_scale.low < model.ratings.apparent_scale.high:
            votes[disliked] = np.minimum(votes[disliked], 0)
    votes[history.items] += _signed_reciprocal_ranks(posterior.effects(item, at).by_rating)
    rows = np.flatnonzero(votes > 0)
    causes = (_cause(history, row) for row in rows[np.argsort(-votes[rows], kind="stable")[:n]].tolist())
    return [cause for cause in causes if cause]


def _signed_reciprocal_ranks(weights: Floats) -> Floats:
    places = np.argsort(np.argsort(-np.abs(weights), kind="stable"))
    return np.asarray(np.sign(weights) / (1 + places))


def _cause(history: History, row: int) -> Cause | None:
    """The strongest thing that the user did with the row."""
    if len(values := history.values[history.items == row]):
        return Cause(row, "rated", float(values[0]))
    done = history.interactions.kinds[history.interactions.items == row]
    return next((Cause(row, kind, None) for kind in _STRONGEST_FIRST if InteractionKind[kind.upper()] in done), None)
