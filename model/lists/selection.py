"""A list's filters and rules, turned from ids and conditions into the model's rows."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Bools, Features, Floats, Ints
from priorly.model.lists.index import ItemIndex
from priorly.model.lists.rules import PageRules
from priorly.model.lists.spec import ListSpec, Where
from priorly.model.model import Model
from priorly.model.numerics.arrays import frozen

_NO_RULES = PageRules()
_FEW = 3
"""So few rows are quicker to compare with one by one than to look up."""


@dataclass
class Selection:
    """It depends on no history, so one serves many users unless the conditions name their features.

    Asking about a few rows costs no pass over the catalogue.
    """

    masks: Sequence[Bools]
    """A row is allowed if it is in all of these, and is not `excluded`."""
    excluded: Sequence[int]
    boost_rules: Sequence[tuple[Bools, float]]
    rules: PageRules
    users: Sequence[Features] = ()
    """The features that the conditions were tested with."""

    @classmethod
    def of(cls, model: Model, index: ItemIndex, spec: ListSpec, users: Sequence[Features] = ()) -> Selection:
        """A condition must hold with the features of every one of `users`."""

        def passing(where: Where) -> Bools:
            each = users if any(users) and spec.is_personal else [{}]
            return reduce(operator.and_, [index.passing(where, features) for features in each])

        masks = [index.listable]
        if spec.where:
            masks.append(passing(spec.where))
        if spec.candidates is not None:
            among = np.zeros(len(masks[0]) + 1, bool)  # the last entry takes the unknown items
            among[index.rows_of(spec.candidates)] = True
            masks.append(among[:-1])
        if spec.min_ratings:
            masks.append(model.ratings.item_counts >= spec.min_ratings)
        excluded = (
            [row for row in index.rows_of(spec.exclude).tolist() if row != UNKNOWN_ITEM] if len(spec.exclude) else []
        )
        boosts = [(rows, by) for where, by in spec.boost if (rows := passing(where)).any() and by != 1]
        return cls(masks, excluded, boosts, _page_rules(index, spec) if spec.pin or spec.cap else _NO_RULES, users)

    def without(self, rows: Sequence[int]) -> Selection:
        return replace(self, excluded=[*self.excluded, *rows]) if rows else self

    def passes(self, rows: Ints) -> Bools:
        """`allowed` for some rows."""
        # Indexing keeps the GIL, where `take` would hand it to another thread.
        rows = rows.astype(np.intp)
        found: Bools = self.masks[0][rows]
        for mask in self.masks[1:]:
            found &= mask[rows]
        if len(self.excluded) > _FEW:
            excluded = set(self.excluded)
            found &= np.array([row not in excluded for row in rows.tolist()], bool)
            return found
        for row in self.excluded:
            found &= rows != row
        return found

    @cached_property
    def allowed(self) -> Bools:
        """By row; read-only."""
        allowed = reduce(operator.and_, self.masks)
        if self.excluded:
            allowed = allowed.copy()
            allowed[list(self.excluded)] = False
        return frozen(allowed, bool)

    def boosts_at(self, rows: Ints | slice) -> Floats:
        """What each row's score is multiplied by."""
        return np.asarray(np.prod([np.where(boosted[rows], by, 1.0) for boosted, by in self.boost_rules], axis=0))

    @cached_property
    def boosts(self) -> Floats | None:
        """By row. None if no allowed row is boosted."""
        is_boosted = any((boosted & self.allowed).any() for boosted, _ in self.boost_rules)
        return self.boosts_at(slice(None)) if is_boosted else None

    @property
    def reorders(self) -> bool:
        """Whether a boost or a cap may make the list more than the best rows that are allowed."""
        return bool(self.boost_rules or self.rules.caps)

    @property
    def largest_boost(self) -> float:
        """No row's is larger."""
        return math.prod([by for _, by in self.boost_rules if by > 1])


def _page_rules(index: ItemIndex, spec: ListSpec) -> PageRules:
    pins: dict[int, int] = {}
    for item, place in sorted(spec.pin, key=lambda pin: pin.place):
        if (row := int(index.rows_of([item])[0])) != UNKNOWN_ITEM:
            pins.setdefault(row, place - spec.offset - 1)
    return PageRules(pins, [(index.column(feature), most) for feature, most in spec.cap])
