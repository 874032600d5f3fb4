"""The one recommender: ids and histories in, typed answers out. The library and the service both use it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import nlargest
from itertools import islice

import numpy as np

from priorly.model import lists
from priorly.model.data import UNKNOWN_ITEM, Basis, Bools, Floats, History, Ints, ModelError, Seen
from priorly.model.data.ids import Id
from priorly.model.lists import notes
from priorly.model.lists.answers import Audience, ExplainedRating, Neighbourhood, PredictedItems, Profile, RankedItems
from priorly.model.lists.audience import NEIGHBOURS, Appeal, appeal, candidate_users, most_scored
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand, PickSource
from priorly.model.lists.feature_similarity import FeatureSimilarity
from priorly.model.lists.index import ItemIndex
from priorly.model.lists.reasons import reasons
from priorly.model.lists.seen import askable_rows, eligible_rows
from priorly.model.lists.selection import Selection
from priorly.model.lists.session import with_session
from priorly.model.lists.spec import ListSpec
from priorly.model.model import Model
from priorly.model.ratings.model import Posterior, Predictions

__all__ = ["Profile", "Recommender", "UnknownItem"]


class UnknownItem(ModelError):
    def __init__(self, item: Id) -> None:
        super().__init__(f"There is no item {item!r}.")


@dataclass(frozen=True)
class Recommender:
    """It holds nothing by user, reads no clock and stores nothing. Times are epoch seconds."""

    model: Model
    index: ItemIndex
    demand: Demand = field(default_factory=Demand)
    by_features: Callable[[], FeatureSimilarity] | None = None
    """Gives what finds similar items while there is no model. It is called only then."""

    def with_session(self, user: Profile, session: History, at: float) -> Profile:
        """The user after the rows of a request, in which an item may be `UNKNOWN_ITEM` and a time NaN."""
        history = with_session(user.history, session, at)
        kept = None if len(session.items) else user.posterior
        return user._replace(history=history, posterior=kept and replace(kept, history=history))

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

    def select(self, spec: ListSpec, group: Sequence[Profile] = ()) -> Selection:
        """The spec's filters and rules in the model's rows. It raises for any that cannot be applied."""
        return Selection.of(self.model, self.index, spec, [user.features for user in group])

    def recommend(self, group: Sequence[Profile], spec: ListSpec, at: float) -> RankedItems:
        """The best items that `spec.seen` allows, and that nobody in the group has dismissed."""
        return self.rows(group, [spec], at)[0]

    def rows(self, group: Sequence[Profile], specs: Sequence[ListSpec], at: float) -> list[RankedItems]:
        """Several lists with no item twice. An item goes to the first that wants it, unless another pins it."""
        group = [user._replace(posterior=self.posterior(user)) for user in group]
        selections, chances = [self.select(spec, group) for spec in specs], self._chances(group, at)
        owners = np.full(len(self.model), -1, np.int16) if len(specs) > 1 else None
        for number, (spec, selection) in enumerate(zip(specs, selections, strict=True)):
            if owners is not None and (due := [row for row, place in selection.rules.pins.items() if place < spec.n]):
                is_open = selection.allowed & self._eligible(group, spec) & (owners < 0)
                owners[[row for row in due if is_open[row]]] = number
        found = []
        for number, (spec, selection) in enumerate(zip(specs, selections, strict=True)):
            if owners is not None:
                selection = replace(selection, allowed=selection.allowed & ((owners < 0) | (owners == number)))
            on_options = notes.on_options(self.model, self.index, spec)
            found.append(self._recommend(group, spec, at, selection, chances, on_options))
            if owners is not None:
                owners[found[-1].predicted.rows] = number
        return found

    def recommend_each(self, users: Iterable[tuple[Profile, float]], spec: ListSpec) -> Iterator[RankedItems]:
        """A list for each user at their own time, with one posterior in memory at once."""
        shared, on_options = self.select(spec), notes.on_options(self.model, self.index, spec)
        for user, at in users:
            selection = self.select(spec, [user]) if spec.is_personal else shared
            yield self._recommend([user], spec, at, selection, self._chances([user], at), on_options)

    def questions(self, user: Profile, spec: ListSpec, at: float) -> RankedItems:
        """What to ask the user to rate."""
        posterior, askable = self.posterior(user), askable_rows(user.history, len(self.model))
        rows, scores = lists.questions(self.model, posterior, self.select(spec, [user]).allowed & askable, spec.n)
        predicted = self._predicted([user], np.zeros(len(rows), np.intp), rows, posterior.predict(rows, at))
        p_pick = self._chances([user], at).p_pick(rows, askable)
        return RankedItems(predicted, scores, p_pick)

    def similar(self, item: Id, spec: ListSpec, user: Profile | None = None) -> Neighbourhood:
        """With a user, it leaves out what they have seen or dismissed."""
        row, allowed = self._row_of(item), self.select(spec, [user] if user else []).allowed
        if user is not None:
            allowed = allowed & eligible_rows([user.history], Seen.EXCLUDE, len(self.model))
        rows, scores = self._similar(row, allowed, spec.n)
        return Neighbourhood(self.index.ids_at(rows), rows, scores)

    def audience(
        self, item: Id, n: int, at: float, picks: PickSource, profiles: Callable[[Ints], Iterable[Profile]]
    ) -> Audience:
        """Who would most want an item, of those who have neither seen nor dismissed it.

        `profiles` gives the users that `picks` knows by these numbers, in their order. Not all are read.
        """
        row = self._row_of(item)
        neighbours = self._similar(row, np.ones(len(self.model), bool), NEIGHBOURS)
        candidates = profiles(candidate_users(picks, row, neighbours, n))
        scored = ((self._appeal(user, row, at), user) for user in candidates)
        open_to_it = ((found, user) for found, user in scored if found)
        if self.model.picks.trained:
            best = nlargest(n, islice(open_to_it, most_scored(n)), key=lambda entry: entry[0].score)
        else:  # only the order of the candidates is personal
            best = [(one._replace(score=1 / place), user) for place, (one, user) in enumerate(islice(open_to_it, n), 1)]
        users, who, rows = [user for _, user in best], np.arange(len(best)), np.full(len(best), row)
        predictions = self.model.ratings.predict([user.history for user in users], who, rows, np.array([at]))
        scores, p_pick = np.array([found for found, _ in best]).reshape(-1, 2).T
        return Audience(users, RankedItems(self._predicted(users, who, rows, predictions), scores, p_pick))

    def explain(self, user: Profile, item: Id, n: int, at: float) -> ExplainedRating:
        """The `n` of the user's own ratings that moved a prediction most, and at most `n` reasons to list the item.

        For an unknown item, nothing is named.
        """
        user = user._replace(posterior=(posterior := self.posterior(user)))
        predicted = self.predict(user, [item], at)
        [row], [basis], [rating] = predicted.rows.tolist(), predicted.basis, predicted.predictions.rating.tolist()
        if basis in (Basis.NO_MODEL, Basis.UNKNOWN_ITEM):
            nothing = History()
            attribution = lists.Attribution(rating, rating, nothing.items, nothing.values, nothing.values, 0.0)
        else:
            attribution = lists.explain(posterior, row, at, n)
        causes = [] if row == UNKNOWN_ITEM else reasons(self.model, posterior, row, at, n)
        cause_ids = self.index.ids_at(np.array([cause.row for cause in causes], np.intp))
        return ExplainedRating(attribution, self.index.ids_at(attribution.items), basis, causes, cause_ids)

    def _row_of(self, item: Id) -> int:
        if (row := int(self.index.rows_of([item])[0])) == UNKNOWN_ITEM:
            raise UnknownItem(item)
        return row

    def _similar(self, row: int, allowed: Bools, n: int) -> lists.ScoredRows:
        if self.by_features and not self.model.picks.trained:
            return self.by_features().similar(row, allowed, n)
        return lists.similar(self.model, row, allowed, n)

    def _appeal(self, user: Profile, row: int, at: float) -> Appeal | None:
        """None if the user has seen or dismissed the item."""
        unseen = eligible_rows([user.history], Seen.EXCLUDE, len(self.model))
        return appeal(self.model, self.demand, user.history, row, unseen, at) if unseen[row] else None

    def _chances(self, group: Sequence[Profile], at: float) -> Chances:
        return Chances.of(self.model, self.demand, [user.history for user in group], at)

    def _eligible(self, group: Sequence[Profile], spec: ListSpec) -> Bools:
        return eligible_rows([user.history for user in group], spec.seen, len(self.model))

    def _recommend(
        self,
        group: Sequence[Profile],
        spec: ListSpec,
        at: float,
        selection: Selection,
        chances: Chances,
        on_options: Sequence[str],
    ) -> RankedItems:
        eligible = self._eligible(group, spec)
        allowed, similar = selection.allowed & eligible, None
        if spec.similar_to is not None:
            has_rules = spec.boost or spec.pin or spec.cap or spec.diversity or spec.max_variance
            similar = self._similar(self._row_of(spec.similar_to), allowed, len(allowed) if has_rules else spec.n + 1)
        ranking = lists.rank(
            self.model,
            [self.posterior(user) for user in group],
            allowed,
            spec.n,
            at=at,
            strategy=spec.strategy,
            diversity=spec.diversity,
            max_variance=spec.max_variance,
            seed=_seed_for(group, spec.seed),
            arrivals=self.index.arrivals,
            eligible=eligible,
            demand=self.demand,
            chances=chances,
            boosts=selection.boosts,
            rules=selection.rules,
            similar=similar,
        )
        predicted = self._predicted(group, ranking.members, ranking.items, ranking.predictions)
        on_users = notes.on_users(self.index, spec, [user.features for user in group])
        on_page = notes.on_page(self.index, spec, predicted.items, ranking.has_more)
        all_notes = [*on_options, *on_users, *on_page]
        return RankedItems(predicted, ranking.scores, ranking.p_pick, ranking.has_more, all_notes)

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


def _seed_for(group: Sequence[Profile], seed: int | None) -> int | None:
    """Mix the users' ids into the seed, so that users who share one, as in a batch, each get a draw of their own."""
    ids = [str(user.id) for user in group if user.id is not None]
    if seed is None or not ids:
        return seed
    return int.from_bytes(hashlib.sha256("\n".join([str(seed), *ids]).encode()).digest()[:8])
