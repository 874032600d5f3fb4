"""Whom an answer is for: what they have done, in the rows of a view."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.model import lists
from priorly.model.data import UNKNOWN_ITEM, History, InteractionKind, Interactions, Ints
from priorly.model.data.conflicts import winners
from priorly.model.model import Model
from priorly.service.serving.view import View
from priorly.service.store import histories
from priorly.service.store.database import Database
from priorly.service.store.events import check_ratings
from priorly.service.store.state import UserStamp

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Person:
    """A stored user, an unknown one, or a visitor, who has no name."""

    model: Model
    name: str | None
    history: History = field(default_factory=History)
    consumed: Ints = field(default_factory=lambda: _NO_ROWS)
    dismissed: Ints = field(default_factory=lambda: _NO_ROWS)

    @cached_property
    def taste(self) -> lists.Taste:
        return lists.taste(self.model, self.history)

    @cached_property
    def _last_rated(self) -> float:
        return float(np.fmax.reduce(self.history.times, initial=0))

    def present(self) -> float:
        """The time to predict for when none is given: the start of this minute, or their last rating if that is later.

        Whole minutes let an answer be given again, and agree across requests.
        """
        now = time.time()
        return max(now // 60 * 60, min(self._last_rated, now))

    @property
    def bytes(self) -> int:
        """About what the taste holds: a few matrices with a row a rating."""
        count = len(self.history.items)
        return 20_000 + 4 * count * (min(count, 2_000) + 1_000)


def visitor(view: View, ratings: Sequence[tuple[str, float, float | None]]) -> Person:
    """Someone known only by these (item, rating, time) rows. Those of unknown items cannot be used."""
    values, times = (np.array([row[column] for row in ratings], np.float64) for column in (1, 2))
    check_ratings(values, view.catalogue.scale)
    rows = view.rows[view.catalogue.ids_of(row[0] for row in ratings)]
    usable = np.flatnonzero(rows != UNKNOWN_ITEM)
    kept = usable[winners(rows[usable], times[usable], np.isnan(times[usable]))]
    return Person(view.model, None, History(rows[kept], values[kept], times[kept]))


def _by_user(view: View, records: NDArray[np.void], ids: Ints) -> list[NDArray[np.void]]:
    """Each user's records, with the items' ids turned into rows."""
    if not len(records):
        return [records] * len(ids)
    records["item"] = view.rows[view.catalogue.known(records["item"])]
    records = records[records["item"] != UNKNOWN_ITEM]
    starts, ends = np.searchsorted(records["user"], [ids, ids + 1]).tolist()
    return [records[start:end] for start, end in zip(starts, ends, strict=True)]


def _person(model: Model, name: str, rated: NDArray[Any], touched: NDArray[Any]) -> Person:
    ratings = (rated["item"].astype(np.int64), rated["rating"].copy(), rated["at"].copy())
    if not len(touched):
        return Person(model, name, History(*ratings))
    kinds, rows = touched["kind"], touched["item"].astype(np.int64)
    dismissed = rows[kinds == InteractionKind.DISMISSED]
    history = History(*ratings, Interactions(touched["user"], rows, kinds, touched["at"]))
    return Person(model, name, history, rows[kinds == InteractionKind.CONSUMED], dismissed)


def read_people(database: Database, view: View, names: Sequence[str], stamps: Mapping[str, UserStamp]) -> list[Person]:
    """The users as they are now. One with no stamp is unknown."""
    known = [name for name in names if name in stamps]
    people = {}
    if known:
        ids = np.array([stamps[name].id for name in known])
        rated, touched = (
            _by_user(view, records, ids) for records in histories.activity(database, [stamps[name] for name in known])
        )
        people = {name: _person(view.model, name, *parts) for name, *parts in zip(known, rated, touched, strict=True)}
    return [people.get(name) or Person(view.model, name) for name in names]
