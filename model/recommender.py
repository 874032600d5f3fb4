"""The one recommender: ids and histories in, typed answers out. The library and the service both use it."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from priorly.model import lists
from priorly.model.data import (
    UNKNOWN_ITEM,
    Basis,
    Bools,
    Floats,
    History,
    InteractionKind,
    Ints,
    ModelError,
)
from priorly.model.data.conflicts import winners
from priorly.model.data.ids import Id
from priorly.model.lists.spec import ListSpec, Where
from priorly.model.model import Model
from priorly.model.ratings.model import Posterior, Predictions


class UnknownItem(ModelError):
    def __init__(self, item: Id) -> None:
        super().__init__(f"There is no item {item!r}.")


class ItemIndex(Protocol):
    """What the recommender needs to know of the catalogue. Every array has an entry for each row of the model."""

    @property
    def listable(self) -> Bools:
        """The items that a list may have."""

    @property
    def arrivals(self) -> Ints:
        """Numbers that rise in the order in which the items came."""

    def rows_of(self, items: Sequence[Id]) -> Ints:
        """`UNKNOWN_ITEM` for an id that is not in the catalogue."""

    def ids_at(self, rows: Ints) -> Sequence[Id]: ...

    def passing(self, where: Where) -> Bools:
        """The items that meet all the conditions."""


class Profile(NamedTuple):
    """Whom an answer is for. A visitor has no id."""

    history: History
    id: Id | None = None
    posterior: Posterior | None = None
    """Of the history, where the caller has kept it. It holds for any items that were appended to the model since."""


@dataclass(frozen=True)
class PredictedItems:
    """One entry a prediction. `users` are places among the users that were asked about."""

    items: Sequence[Id]
    rows: Ints
    users: Ints
    predictions: Predictions
    user_ratings: Ints
    item_ratings: Ints
    basis: Sequence[Basis]


@dataclass(frozen=True)
class RankedItems:
    """Best first. In a group, each prediction is that of the member who would like the item least."""

    predicted: PredictedItems
    scores: Floats


class Neighbourhood(NamedTuple):
    """The items most like one item, best first."""

    items: Sequence[Id]
    rows: Ints
    scores: Floats


class ExplainedRating(NamedTuple):
    """`items` are the ids of the attribution's rows."""

    attribution: lists.Attribution
    items: Sequence[Id]
    basis: Basis


@dataclass(frozen=True)
class Recommender:
    """It holds nothing by user, reads no clock and stores nothing. Times are epoch seconds."""

    model: Model
    index: ItemIndex

    def visitor(self, items: Sequence[Id], values: Floats, times: Floats) -> Profile:
        """Someone known only by these ratings. Those of unknown items cannot be used."""
        rows = self.index.rows_of(items)
        usable = np.flatnonzero(rows != UNKNOWN_ITEM)
        kept = usable[winners(rows[usable], times[usable], np.isnan(times[usable]))]
        return Profile(History(rows[kept], values[kept], times[kept]))

    def posterior(self, user: Profile) -> Posterior:
        ratings = self.model.ratings
        return user.posterior.under(ratings) if user.posterior else ratings.posterior(user.history)

    def predict(self, user: Profile, items: Sequence[Id], at: float, *, distribution: bool = False) -> PredictedItems:
        rows = self.index.rows_of(items)
        predictions = self.posterior(user).predict(rows, at, distribution=distribution)
        return self._predicted([user], np.zeros(len(rows), np.intp), rows, predictions, items)

    def predict_pairs(
        self, users: Sequence[Profile], who: Ints, items: Sequence[Id], at: Floats, *, distribution: bool = False
    ) -> PredictedItems:
        """`who` has a place in `users` for each item, and `at` one time, or one for each item."""
        rows, histories = self.index.rows_of(items), [user.history for user in users]
        predictions = self.model.ratings.predict(histories, who, rows, at, distribution=distribution)
        return self._predicted(users, who, rows, predictions, items)

    def recommend(self, group: Sequence[Profile], spec: ListSpec, at: float) -> RankedItems:
        """The best items that nobody in the group has rated, consumed or dismissed."""
        return self._recommend(group, spec, at, self._allowed(spec))

    def recommend_each(self, users: Iterable[tuple[Profile, float]], spec: ListSpec) -> Iterator[RankedItems]:
        """A list for each user at their own time, with one posterior in memory at once."""
        allowed = self._allowed(spec)
        return (self._recommend([user], spec, at, allowed) for user, at in users)

    def questions(self, user: Profile, spec: ListSpec, at: float) -> RankedItems:
        """What to ask the user to rate. An item that they consumed is a good question, so it may be among them."""
        posterior, allowed = self.posterior(user), _unseen(self._allowed(spec), [user], InteractionKind.DISMISSED)
        rows, scores = lists.questions(self.model, posterior, allowed, spec.n)
        predicted = self._predicted([user], np.zeros(len(rows), np.intp), rows, posterior.predict(rows, at))
        return RankedItems(predicted, scores)

    def similar(self, item: Id, spec: ListSpec) -> Neighbourhood:
        if (row := int(self.index.rows_of([item])[0])) == UNKNOWN_ITEM:
            raise UnknownItem(item)
        rows, scores = lists.similar(self.model, row, self._allowed(spec), spec.n)
        return Neighbourhood(self.index.ids_at(rows), rows, scores)

    def explain(self, user: Profile, item: Id, n: int, at: float) -> ExplainedRating:
        """The `n` of the user's own ratings that moved a prediction most. For an unknown item, none is named."""
        user = user._replace(posterior=(posterior := self.posterior(user)))
        predicted = self.predict(user, [item], at)
        [row], [basis], [rating] = predicted.rows.tolist(), predicted.basis, predicted.predictions.rating.tolist()
        if basis in (Basis.NO_MODEL, Basis.UNKNOWN_ITEM):
            nothing = History()
            attribution = lists.Attribution(rating, rating, nothing.items, nothing.values, nothing.values, 0.0)
        else:
            attribution = lists.explain(posterior, row, at, n)
        return ExplainedRating(attribution, self.index.ids_at(attribution.items), basis)

    def _allowed(self, spec: ListSpec) -> Bools:
        allowed = self.index.listable
        if spec.where:
            allowed = allowed & self.index.passing(spec.where)
        if len(spec.exclude):
            allowed = allowed & ~self._among(spec.exclude)
        return allowed if spec.candidates is None else allowed & self._among(spec.candidates)

    def _among(self, items: Sequence[Id]) -> Bools:
        among = np.zeros(len(self.model) + 1, bool)  # the last entry takes the unknown items
        among[self.index.rows_of(items)] = True
        return among[:-1]

    def _recommend(self, group: Sequence[Profile], spec: ListSpec, at: float, allowed: Bools) -> RankedItems:
        ranking = lists.rank(
            self.model,
            [self.posterior(user) for user in group],
            _unseen(allowed, group, InteractionKind.CONSUMED, InteractionKind.DISMISSED),
            spec.n,
            at=at,
            strategy=spec.strategy,
            diversity=spec.diversity,
            max_variance=spec.max_variance,
            seed=_seed_for(group, spec.seed),
            arrivals=self.index.arrivals,
        )
        return RankedItems(self._predicted(group, ranking.members, ranking.items, ranking.predictions), ranking.scores)

    def _predicted(
        self,
        users: Sequence[Profile],
        who: Ints,
        rows: Ints,
        predictions: Predictions,
        items: Sequence[Id] | None = None,
    ) -> PredictedItems:
        is_trained = self.model.ratings.is_trained
        user_ratings = np.array([len(user.history.items) * is_trained for user in users], np.int64)[who]
        item_ratings = np.zeros(len(rows), np.int64)
        item_ratings[rows != UNKNOWN_ITEM] = self.model.ratings.item_counts[rows[rows != UNKNOWN_ITEM]]
        basis = [
            _basis(*entry) if is_trained else Basis.NO_MODEL
            for entry in zip(rows.tolist(), user_ratings.tolist(), item_ratings.tolist(), strict=True)
        ]
        items = self.index.ids_at(rows) if items is None else items
        return PredictedItems(items, rows, who, predictions, user_ratings, item_ratings, basis)


def _basis(row: int, user_ratings: int, item_ratings: int) -> Basis:
    if not item_ratings:
        return Basis.UNKNOWN_ITEM if row == UNKNOWN_ITEM else Basis.NEW_ITEM
    return Basis.PERSONAL if user_ratings else Basis.NEW_USER


def _unseen(allowed: Bools, group: Sequence[Profile], *kinds: InteractionKind) -> Bools:
    """The allowed rows that nobody in the group has rated, or had an interaction of these kinds with."""
    allowed = allowed.copy()
    for history in (user.history for user in group):
        allowed[history.items] = False
        for kind in kinds if len(history.interactions) else ():
            allowed[history.interactions.items_of(kind)] = False
    return allowed


def _seed_for(group: Sequence[Profile], seed: int | None) -> int | None:
    """Mix the users' ids into the seed, so that users who share one, as in a batch, each get a draw of their own."""
    ids = [str(user.id) for user in group if user.id is not None]
    if seed is None or not ids:
        return seed
    return int.from_bytes(hashlib.sha256("\n".join([str(seed), *ids]).encode()).digest()[:8])
