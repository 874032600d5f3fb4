"""Whom the recommender answers for, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from priorly.model.data import Basis, Features, Floats, History, Ints
from priorly.model.data.ids import Id
from priorly.model.lists.explanation import Attribution
from priorly.model.lists.reasons import Cause
from priorly.model.ratings.model import Predictions


class Profile(NamedTuple):
    """Whom an answer is for. A visitor has no id."""

    history: History
    id: Id | None = None

    @property
    def features(self) -> Features:
        return self.history.features

    def with_features(self, features: Features) -> Profile:
        return self._replace(history=replace(self.history, features=features))


@dataclass(slots=True)
class PredictedItems:
    """One entry a prediction. `users` are places among the users that were asked about."""

    items: Sequence[Id]
    rows: Ints
    users: Sequence[int]
    predictions: Predictions
    user_ratings: Sequence[int]
    item_ratings: Sequence[int]
    basis: Sequence[Basis]


@dataclass(slots=True)
class RankedItems:
    """Best first. In a group, each prediction is that of the member who would like the item least."""

    predicted: PredictedItems
    scores: Floats
    p_pick: Floats
    has_more: bool = False
    """Whether an item qualifies that is not among these."""
    notes: Sequence[str] = ()


class Audience(NamedTuple):
    """The users who would most want one item, keenest first. Entry i of `ranked` is that of `users[i]`."""

    users: Sequence[Profile]
    ranked: RankedItems


class Neighbourhood(NamedTuple):
    """The items most like one item, best first."""

    items: Sequence[Id]
    rows: Ints
    scores: Floats


class ExplainedRating(NamedTuple):
    """`items` are the ids of the attribution's rows, and `reason_items` those of the `reasons`."""

    attribution: Attribution
    items: Sequence[Id]
    basis: Basis
    reasons: Sequence[Cause]
    reason_items: Sequence[Id]
