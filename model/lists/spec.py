"""What is asked of a list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from priorly.model.data import Seen, Strategy
from priorly.model.data.ids import Id
from priorly.model.lists.conditions import USER

type Where = Sequence[str | Mapping[str, Any]]
"""Conditions on features that must all hold, as `conditions.parse` reads them."""


class BoostRule(NamedTuple):
    where: Where
    by: float


class PinRule(NamedTuple):
    item_id: Id
    place: int
    """Counted from 1, over all pages."""


class CapRule(NamedTuple):
    feature: str
    most: int


@dataclass(slots=True)
class ListSpec:
    """Similar items and questions read only the first four fields. Ids that are not in the catalogue are ignored."""

    n: int = 10
    where: Where = ()
    exclude: Sequence[Id] = ()
    candidates: Sequence[Id] | None = None
    strategy: Strategy = Strategy.BEST
    diversity: float = 0
    max_variance: float | None = None
    seed: int | None = None
    seen: Seen = Seen.EXCLUDE
    boost: Sequence[BoostRule] = ()
    pin: Sequence[PinRule] = ()
    cap: Sequence[CapRule] = ()
    min_ratings: int = 0
    similar_to: Id | None = None
    """Orders the list by likeness to this item, in place of the strategy."""
    offset: int = 0
    """How many entries the earlier pages had. They are also among `exclude`."""

    @property
    def conditions(self) -> Where:
        """Those of the boosts too."""
        return [*self.where, *(condition for boost in self.boost for condition in boost.where)]

    @property
    def is_personal(self) -> bool:
        """Whether a condition may name a feature of the user."""
        return bool(self.where or self.boost) and USER in str(self.conditions)
