"""The one recommender: ids and histories in, typed answers out. The library and the service both use it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import batched, chain, islice

import numpy as np

from priorly.model import lists
from priorly.model.data import UNKNOWN_ITEM, Basis, Bools, Features, Floats, History, Ints, ModelError, Seen
from priorly.model.data.ids import Id
from priorly.model.lists import notes
from priorly.model.lists.answers import Audience, ExplainedRating, Neighbourhood, PredictedItems, Profile, RankedItems
from priorly.model.lists.audience import NEIGHBOURS, Appeal, appeal, candidate_users, most_scored
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand, PickSource
from priorly.model.lists.feature_similarity import FeatureSimilarity
from priorly.model.lists.index import ItemIndex
from priorly.model.lists.lister import Lister
from priorly.model.lists.ranking import Ranking
from priorly.model.lists.reasons import reasons
from priorly.model.lists.seen import askable_rows, eligible_rows
from priorly.model.lists.selection import Selection
from priorly.model.lists.session import with_session
from priorly.model.lists.shortlist import Shortlist
from priorly.model.lists.spec import ListSpec
from priorly.model.model import Model
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.numerics.threads import Threads, on_every_core, slices
from priorly.model.ratings.model import Posterior, Predictions

__all__ = ["Profile", "Recommender", "UnknownItem"]

_LISTS_A_PIECE = 8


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
        return user._replace(history=with_session(user.history, session, at))

    def predict(self, user: Profile, items: Sequence[Id], at: float, *, distribution: bool = False) -> PredictedItems:
        return self._predict(self.model.ratings.posterior(user.history), items, at, distribution)

    def predict_pairs(
        self, users: Sequence[Profile], who: Ints, items: Sequence[Id], at: Floats, *, distribution: bool = False
    ) -> PredictedItems:
        """`who` has a place in `users` for each item, and `at` one time, or one for each item."""
        rows, histories = self.index.rows_of(items), [user.history for user in users]
        predictions = self.model.ratings.predict(histories, who, rows, at, distribution=distribution)
        return self._predicted(_counts(users), who, rows, predictions, items)

    def select(self, spec: ListSpec, users: Sequence[Features] = ()) -> Selection:
        """The spec's filters and rules in the model's rows. It raises for any that cannot be applied."""
        return Selection.of(self.model, self.index, spec, users)

    def recommend(self, group: Sequence[Profile], spec: ListSpec, at: float) -> RankedItems:
        """The best items that `spec.seen` allows, and that nobody in the group has dismissed."""
        return self.rows(group, [spec], at)[0]

    def rows(
        self, group: Sequence[Profile], specs: Sequence[ListSpec], at: float,
        shortlists: dict[Seen, Shortlist] | None = None,
    ) -> list[RankedItems]:  # fmt: skip
        """Several lists with no item twice. An item goes to the first that wants it, unless another pins it.

        `shortlists` has those that hold for this user and time, and is given any that is worked out.
        """
        lister = Lister(self.model, self.demand, group, at, len(specs) > 1, {} if shortlists is None else shortlists)
        selections, owners = [self.select(spec, [user.features for user in group]) for spec in specs], dict[int, int]()
        for number, (spec, selection) in enumerate(zip(specs, selections, strict=True)):
            if len(specs) > 1 and (due := [row for row, place in selection.rules.pins.items() if place < spec.n]):
                is_open = selection.allowed & lister.eligible(spec)
                owners = {row: number for row in due if is_open[row]} | owners
        found = []
        for number, (spec, selection) in enumerate(zip(specs, selections, strict=True)):
            selection = selection.without([row for row, owner in owners.items() if owner != number])
            found.append(self._recommend(lister, spec, selection, notes.on_options(self.model, self.index, spec)))
            owners |= dict.fromkeys(found[-1].predicted.rows.tolist(), number)
        return found

    def recommend_each(self, users: Sequence[tuple[Profile, float]], spec: ListSpec) -> list[RankedItems]:
        """A list for each user at their own time, on every core."""
        shared, on_options = self.select(spec), notes.on_options(self.model, self.index, spec)

        def recommend(piece: slice) -> list[RankedItems]:
            listers = (Lister(self.model, self.demand, [user], at) for user, at in users[piece])
            return [
                self._recommend(
                    one, spec, self.select(spec, [one.group[0].features]) if spec.is_personal else shared, on_options
                )
                for one in listers
            ]

        return [ranked for piece in on_every_core(recommend, slices(len(users), _LISTS_A_PIECE)) for ranked in piece]

    def ranked(self, ranking: Ranking, spec: ListSpec, selection: Selection, ratings: int) -> RankedItems:
        """The answer for a list that `lists.shortlist` gave, of a user with so many ratings."""
        predicted = self._predicted([ratings], ranking.members, ranking.items, ranking.predictions)
        found = notes.on_options(self.model, self.index, spec) + notes.on_users(self.index, spec, selection.users)
        found += notes.on_page(self.index, spec, predicted.items, ranking.has_more) if spec.pin else []
        return RankedItems(predicted, ranking.scores, ranking.p_pick, ranking.has_more, found)

    def questions(self, user: Profile, spec: ListSpec, at: float) -> RankedItems:
        """What to ask the user to rate."""
        posterior, askable = self.model.ratings.posterior(user.history), askable_rows(user.history, len(self.model))
        rows, scores = lists.questions(
            self.model, posterior, self.select(spec, [user.features]).allowed & askable, spec.n
        )
        predicted = self._predicted(_counts([user]), np.zeros(len(rows), np.intp), rows, posterior.predict(rows, at))
        p_pick = Chances.of(self.model, self.demand, [user.history], at).p_pick(rows, askable)
        return RankedItems(predicted, scores, p_pick)

    def similar(self, item: Id, spec: ListSpec, user: Profile | None = None) -> Neighbourhood:
        """With a user, it leaves out what they have seen or dismissed."""
        row, allowed = self._row_of(item), self.select(spec, [user.features] if user else []).allowed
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
        with Threads.start(checkpoint) as threads:
            scored = threads.map(
                lambda some: [(self._appeal(user, row, at), user) for user in some],
                batched(candidates, _LISTS_A_PIECE, strict=False),
            )
            open_to_it = ((found, user) for found, user in chain.from_iterable(scored) if found)
            if self.model.picks.trained:
                best = nlargest(n, islice(open_to_it, most_scored(n)), key=lambda entry: entry[0].score)
            else:  # only the order of the candidates is personal
                first = enumerate(islice(open_to_it, n), 1)
                best = [(found._replace(score=1 / place), user) for place, (found, user) in first]
        users, who, rows = [user for _, user in best], np.arange(len(best)), np.full(len(best), row)
        predictions = self.model.ratings.predict([user.history for user in users], who, rows, np.array([at]))
        scores, p_pick = np.array([found for found, _ in best]).reshape(-1, 2).T
        return Audience(users, RankedItems(self._predicted(_counts(users), who, rows, predictions), scores, p_pick))

    def explain(self, user: Profile, item: Id, n: int, at: float) -> ExplainedRating:
        """The `n` of the user's own ratings that moved a prediction most, and at most `n` reasons to list the item.

        For an unknown item, nothing is named.
        """
        posterior = self.model.ratings.posterior(user.history)
        predicted = self._predict(posterior, [item], at, False)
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

    def _recommend(
        self, lister: Lister, spec: ListSpec, selection: Selection, on_options: Sequence[str]
    ) -> RankedItems:
        similar = None
        if spec.similar_to is not None:
            allowed = selection.allowed & lister.eligible(spec)
            has_rules = spec.boost or spec.pin or spec.cap or spec.diversity or spec.max_variance
            similar = self._similar(self._row_of(spec.similar_to), allowed, len(allowed) if has_rules else spec.n + 1)
        ranking = lister.rank(spec, selection, self.index.arrivals, similar)
        predicted = self._predicted(_counts(lister.group), ranking.members, ranking.items, ranking.predictions)
        on_users = notes.on_users(self.index, spec, selection.users)
        on_page = notes.on_page(self.index, spec, predicted.items, ranking.has_more)
        all_notes = [*on_options, *on_users, *on_page]
        return RankedItems(predicted, ranking.scores, ranking.p_pick, ranking.has_more, all_notes)

    def _predict(self, posterior: Posterior, items: Sequence[Id], at: float, distribution: bool) -> PredictedItems:
        rows = self.index.rows_of(items)
        predictions = posterior.predict(rows, at, distribution=distribution)
        return self._predicted([len(posterior.history.items)], np.zeros(len(rows), np.intp), rows, predictions, items)

    def _predicted(
        self, ratings: Sequence[int], who: Ints, rows: Ints, predictions: Predictions, items: Sequence[Id] | None = None
    ) -> PredictedItems:
        """`ratings` has how many each user has given."""
        model, places = self.model.ratings, who.tolist()
        if model.is_trained:
            user_ratings, item_ratings = [ratings[place] for place in places], model.counts_at(rows)
            basis = [
                (Basis.PERSONAL if of_user else Basis.NEW_USER) if of_item else _unrated(row)
                for row, of_user, of_item in zip(rows.tolist(), user_ratings, item_ratings, strict=True)
            ]
        else:
            user_ratings, item_ratings, basis = [0] * len(rows), [0] * len(rows), [Basis.NO_MODEL] * len(rows)
        items = self.index.ids_at(rows) if items is None else items
        return PredictedItems(items, rows, places, predictions, user_ratings, item_ratings, basis)


def _counts(users: Sequence[Profile]) -> list[int]:
    return [len(user.history.items) for user in users]


def _unrated(row: int) -> Basis:
    return Basis.UNKNOWN_ITEM if row == UNKNOWN_ITEM else Basis.NEW_ITEM
