"""Answers: a person's ratings as they are now, conditioned on the live model."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from priorly.model import lists
from priorly.model.data import UNKNOWN_ITEM, Bools, Floats, Ints
from priorly.model.ratings.model import Predictions
from priorly.service.errors import NotFound
from priorly.service.schemas.enums import Strategy
from priorly.service.schemas.items import Condition
from priorly.service.schemas.lists import ListOptions
from priorly.service.serving.entries import Entry, prediction_entries
from priorly.service.serving.filters import Filters
from priorly.service.serving.people import Person, read_people
from priorly.service.serving.view import View
from priorly.service.store.database import Database
from priorly.service.store.state import UserStamp

_USERS_AT_ONCE = 500


def _seed_for(group: Sequence[Person], seed: int | None) -> int | None:
    """Mix the users' ids into the seed, so that users who share one, as in a batch, each get a draw of their own."""
    names = [person.name for person in group if person.name]
    if seed is None or not names:
        return seed
    return int.from_bytes(hashlib.sha256("\n".join([str(seed), *names]).encode()).digest()[:8])


@dataclass(frozen=True)
class Recommender:
    """For one request. `stamps` has the users that it names, read no earlier than it arrived."""

    database: Database
    view: View
    filters: Filters
    stamps: Mapping[str, UserStamp]

    def person(self, name: str) -> Person:
        stamp = self.stamps.get(name)
        person: Person | None = stamp and self.view.cache.get(stamp)
        if person is None:
            [person] = read_people(self.database, self.view, [name], self.stamps)
            if stamp:
                self.view.cache.put(stamp, person, person.bytes)
        return person

    def people(self, names: Sequence[str]) -> list[Person]:
        """Many users in few queries, without crowding others out of the cache."""
        return [
            person
            for start in range(0, len(names), _USERS_AT_ONCE)
            for person in read_people(self.database, self.view, names[start : start + _USERS_AT_ONCE], self.stamps)
        ]

    def predict(
        self, person: Person, items: Sequence[str], at: float | None, *, distribution: bool = False
    ) -> list[Entry]:
        rows = self._rows(items)
        predictions = person.taste.posterior.predict(rows, self._time([person], at), distribution=distribution)
        return prediction_entries(self.view, [person] * len(rows), rows, items, predictions)

    def predict_pairs(
        self, people: Sequence[Person], who: Ints, items: Sequence[str], at: Floats, *, distribution: bool = False
    ) -> list[Entry]:
        """`who` indexes `people`, and `at` is NaN for the present."""
        if not len(items):
            return []
        rows = self._rows(items)
        at = np.where(np.isnan(at), np.array([person.present() for person in people])[who], at)
        histories = [person.history for person in people]
        predictions = self.view.model.ratings.predict(histories, who, rows, at, distribution=distribution)
        return prediction_entries(self.view, [people[index] for index in who.tolist()], rows, items, predictions)

    def allowed(
        self, where: Sequence[Condition] = (), exclude: Sequence[str] = (), candidates: Sequence[str] | None = None
    ) -> Bools:
        """By row: the visible items that pass. Ids that are not in the catalogue are ignored."""
        view = self.view
        if not where and not exclude and candidates is None:
            return view.visible
        passes = self.filters.passing(view.catalogue, where)
        passes[view.catalogue.ids_of(exclude)] = False
        if candidates is not None:
            is_candidate = np.zeros(len(passes), bool)
            is_candidate[view.catalogue.ids_of(candidates)] = True
            passes &= is_candidate
        return view.visible & passes[view.ids]

    def recommend(
        self, group: Sequence[Person], allowed: Bools, options: ListOptions, n: int, at: float | None
    ) -> list[Entry]:
        """The top `n` of the allowed rows that nobody in the group has rated, consumed or dismissed."""
        allowed = allowed.copy()
        for person in group:
            allowed[person.history.items] = allowed[person.consumed] = allowed[person.dismissed] = False
        at = self._time(group, at)
        if options.strategy is Strategy.NEWEST:
            return self._newest(group, allowed, options, n, at)
        ranking = lists.rank(
            self.view.model,
            [person.taste for person in group],
            allowed,
            n,
            at=at,
            strategy=lists.Strategy(options.strategy.value),
            diversity=options.diversity,
            max_variance=options.max_variance,
            seed=_seed_for(group, options.seed),
        )
        people = [group[member] for member in ranking.members.tolist()]
        return self._listed(people, ranking.items, ranking.scores, ranking.predictions)

    def recommend_each(self, names: Sequence[str], options: ListOptions, n: int, at: float | None) -> Iterator[Entry]:
        """A list for each user, with only one's taste in memory at a time."""
        allowed = self.allowed(options.where, options.exclude, options.candidates)
        for name in names:
            yield {"user_id": name, "recommendations": self.recommend(self.people([name]), allowed, options, n, at)}

    def _newest(self, group: Sequence[Person], allowed: Bools, options: ListOptions, n: int, at: float) -> list[Entry]:
        rows = self.view.rows[::-1]
        rows = rows[np.append(allowed, False)[rows]]  # the entry added is for UNKNOWN_ITEM
        by_rating = ListOptions(strategy=Strategy.RATING, max_variance=options.max_variance)
        entries: list[Entry] = []
        size = n
        # `max_variance` may drop any of them, so go back through the catalogue in growing steps.
        while len(entries) < n and len(rows):
            batch = np.zeros_like(allowed)
            batch[rows[:size]] = True
            entries += self.recommend(group, batch, by_rating, size, at)
            rows, size = rows[size:], size * 4
        ids = self.view.catalogue.ids_of(entry["item_id"] for entry in entries).tolist()
        for entry, id_ in zip(entries, ids, strict=True):
            entry["score"] = float(id_)
        return sorted(entries, key=lambda entry: -entry["score"])[:n]

    def questions(self, person: Person, allowed: Bools, n: int) -> list[Entry]:
        """What to ask them to rate. An item that they consumed is a good question, so it stays."""
        allowed = allowed.copy()
        allowed[person.history.items] = allowed[person.dismissed] = False
        at = person.present()
        rows, scores = lists.questions(self.view.model, person.taste, allowed, n, at)
        return self._listed([person] * len(rows), rows, scores, person.taste.posterior.predict(rows, at))

    def similar(self, item: str, allowed: Bools, n: int, *, may_be_hidden: bool) -> list[Entry]:
        [row] = self._rows([item])
        if row == UNKNOWN_ITEM or not (may_be_hidden or self.view.visible[row]):
            raise NotFound(f"There is no item {item!r}.")
        allowed = allowed.copy()
        allowed[row] = False
        rows, scores = lists.similar(self.view.model, int(row), allowed, n)
        return [named | {"score": score} for named, score in zip(self._named(rows), scores.tolist(), strict=True)]

    def explain(self, person: Person, item: str, n: int, at: float | None) -> Entry:
        [row] = self._rows([item])
        [prediction] = self.predict(person, [item], at := self._time([person], at))
        answer = {name: prediction[name] for name in ("user_id", "item_id", "rating", "basis")}
        if row == UNKNOWN_ITEM or self.view.version is None:
            return answer | {"baseline": prediction["rating"], "because": [], "other": 0.0}
        parts = lists.explain(self.view.model, person.taste, int(row), at, n)
        because = [
            named | {"rating": rating, "effect": effect}
            for named, rating, effect in zip(
                self._named(parts.items), parts.values.tolist(), parts.effects.tolist(), strict=True
            )
        ]
        return answer | {"rating": parts.rating, "baseline": parts.baseline, "because": because, "other": parts.other}

    def _rows(self, items: Sequence[str]) -> Ints:
        return self.view.rows[self.view.catalogue.ids_of(items)]

    @staticmethod
    def _time(group: Sequence[Person], at: float | None) -> float:
        return max(person.present() for person in group) if at is None else at

    def _named(self, rows: Ints) -> list[Entry]:
        catalogue = self.view.catalogue
        return [
            {"item_id": catalogue.names[id_], "title": catalogue.titles[id_]} for id_ in self.view.ids[rows].tolist()
        ]

    def _listed(self, people: Sequence[Person], rows: Ints, scores: Floats, predictions: Predictions) -> list[Entry]:
        named = self._named(rows)
        entries = prediction_entries(self.view, people, rows, [item["item_id"] for item in named], predictions)
        for entry, item, score in zip(entries, named, scores.tolist(), strict=True):
            entry["title"], entry["score"] = item["title"], score
        return entries
