"""The recommender with data frames in front of it, and the histories that it conditions on."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from priorly.model.data import (
    UNKNOWN_ITEM,
    Dataset,
    Features,
    FeatureType,
    History,
    Interactions,
    Ints,
    ModelError,
    Ratings,
    Strategy,
)
from priorly.model.data.ids import Id, Ids
from priorly.model.library import answers, archive, arguments, event_tables, frames
from priorly.model.library.answers import Explained, Listed, ListedUsers, Predicted, Similar
from priorly.model.library.arguments import When, Who
from priorly.model.library.event_tables import NO_INTERACTIONS, NO_RATINGS, Session
from priorly.model.library.frames import Frame, read_ids
from priorly.model.library.histories import history_of, logged, standing_ratings, with_interactions, with_ratings
from priorly.model.library.items import ItemTable
from priorly.model.library.list_options import ListKeywords, list_spec, listed_with
from priorly.model.lists.demand import Demand, PicksInMemory
from priorly.model.lists.spec import Where
from priorly.model.lists.trending import measure_pace
from priorly.model.model import Model
from priorly.model.recommender import Profile, Recommender, UnknownItem

if TYPE_CHECKING:
    from priorly.model.ratings.training import Progress


@dataclass(frozen=True, eq=False, repr=False)
class FrameRecommender:
    """Make one with `fit` or `load`. It never changes: the methods that begin with `with_` return another."""

    model: Model
    users: Ids
    items: ItemTable
    ratings: Ratings
    interactions: Interactions
    """Both are in the order of their users."""
    user_features: Mapping[int, Features]

    @classmethod
    def fit(
        cls,
        ratings: Frame | None = None,
        items: Frame | None = None,
        *,
        users: Frame | None = None,
        interactions: Frame | None = None,
        kind: str | None = None,
        columns: Mapping[str, str] | None = None,
        scale: tuple[float, float] | None = None,
        types: Mapping[str, FeatureType | str] | None = None,
        quick: bool = False,
        progress: Progress | None = None,
    ) -> FrameRecommender:
        """Learn from the columns `user_id`, `item_id`, `rating` or `kind` and, if they are there, `at` and `amount`.

        The first table may hold ratings, interactions or both; `interactions` may hold more. `kind` is that of every
        row of `interactions` or, without that, of the first table. `items` has an `item_id`, and every other column as
        a feature; `users` likewise, with a `user_id`. `columns` gives other names for "user", "item", "rating", "kind",
        "time" and "amount". `scale` is from the lowest rating to the highest unless given. `types` says which features
        are a "number", a "date", a "label", "labels" or "text", where their values would mislead.
        """
        from priorly.model.training import train

        if kind and interactions is None:
            ratings, interactions = None, ratings
        rated, mixed = (NO_RATINGS, NO_INTERACTIONS) if ratings is None else event_tables.read_mixed(ratings, columns)
        acted = NO_INTERACTIONS if interactions is None else event_tables.read_interactions(interactions, columns, kind)
        described, features = ([], []) if items is None else frames.read_features(items, columns, "item")
        people, traits = ([], []) if users is None else frames.read_features(users, columns, "user")
        chosen = arguments.checked_types([*features, *traits], types or {})
        stated = arguments.date_types(items) | chosen
        table = ItemTable().extended([*described, *rated.items, *mixed.items, *acted.items], features, stated)
        ids = Ids().extended([*rated.users, *mixed.users, *acted.users, *people])
        ends, by_user = (
            arguments.scale_of(rated.values, scale),
            dict(zip(ids.rows(people).tolist(), traits, strict=True)),
        )
        arguments.check_ratings(rated.values, ends, rated.table_rows)
        standing = standing_ratings(rated.in_rows(ids, table.ids))
        log = with_interactions(logged(mixed.in_rows(ids, table.ids)), acted.in_rows(ids, table.ids))
        dataset = Dataset(standing, ends, table.features, stated, log, by_user, arguments.date_types(users) | chosen)
        return cls(train(dataset, quick=quick, progress=progress), ids, table, standing, log, by_user)

    @property
    def report(self) -> dict[str, Any]:
        """The figures on held-out ratings, the baseline's, and the learning curve."""
        return self.model.report

    def evaluate(
        self, strategy: Strategy | str = "best", *, share: float = 0.1, seed: int = 0, quick: bool = False
    ) -> dict[str, Any]:
        """Fit again without the latest picks, and score lists on those, as `priorly evaluate --interactions` does."""
        from priorly.model.evaluation import PickSplit, evaluate_picks

        chosen, items = arguments.one_of(Strategy, strategy, "A strategy"), self.items
        dataset = Dataset(
            self.ratings, self.model.ratings.scale, items.features, items.types, self.interactions, self.user_features
        )
        split = PickSplit.of(dataset, share, seed)
        return {"split": split.description, **asdict(evaluate_picks(split, chosen, quick=quick))}

    def with_ratings(self, ratings: Frame, *, columns: Mapping[str, str] | None = None) -> FrameRecommender:
        """Count more ratings, of any users and items, without fitting again. One with no time always wins."""
        given = event_tables.read_ratings(ratings, columns)
        arguments.check_ratings(given.values, self.model.ratings.scale)
        grown = self._with_ids(given.users, self.items.extended(given.items))
        return replace(grown, ratings=with_ratings(self.ratings, given.in_rows(grown.users, grown.items.ids)))

    def with_interactions(
        self, interactions: Frame, *, kind: str | None = None, columns: Mapping[str, str] | None = None
    ) -> FrameRecommender:
        """Count more interactions, of any users and items, without fitting again."""
        given = event_tables.read_interactions(interactions, columns, kind)
        grown = self._with_ids(given.users, self.items.extended(given.items))
        log = with_interactions(self.interactions, given.in_rows(grown.users, grown.items.ids))
        return replace(grown, interactions=log)

    def with_items(self, items: Frame, *, columns: Mapping[str, str] | None = None) -> FrameRecommender:
        """Add new items, placed by their features, without fitting again."""
        names, features = frames.read_features(items, columns, "item")
        if len(known := np.flatnonzero(self.items.rows_of(names) != UNKNOWN_ITEM)):
            raise ModelError(f"The item {names[known[0]]!r} is known already. To change its features, fit again.")
        return self._with_ids([], self.items.extended(names, features, arguments.date_types(items)))

    def predict(
        self,
        who: Who | Iterable[Id],
        items: Iterable[Id],
        *,
        at: When | Iterable[When] = None,
        distribution: bool = False,
        user_features: Features | None = None,
    ) -> Predicted:
        """One user's or visitor's ratings of `items` or, given as many users as items, each pair's.

        An unknown user or item gets the answer for any user or item, and 0 in `user_ratings` or `item_ratings`.
        """
        names, times = read_ids(items, "item"), arguments.times(at)
        if isinstance(who, Iterable) and not isinstance(who, str | Mapping):
            if user_features is not None:
                raise ModelError("`user_features` are one person's, so they do not go with many users.")
            rows, places = np.unique(self.users.rows(read_ids(who, "user")), return_inverse=True)
            users = [Profile(self._history(row)) for row in rows.tolist()]
        else:
            user = self._profile(who, float(times.min()) if len(times) else 0, features=user_features)
            users, places = [user], np.zeros(len(names), int)
        if len(places) != len(names) or len(times) not in (1, len(names)):
            raise ModelError(f"Give one user and one time, or one for each of the {len(names):,} items.")
        predicted = self._recommender.predict_pairs(users, places, names, times, distribution=distribution)
        return answers.predicted(predicted, self.model.ratings.levels)

    def recommend(
        self,
        who: Who | list[Who] = None,
        n: int = 10,
        *,
        interactions: Session | None = None,
        user_features: Features | None = None,
        at: When = None,
        **options: Unpack[ListKeywords],
    ) -> Listed:
        """The best `n` items for a user, a visitor or a list of them. `interactions` are one person's session.

        What the options probably did not mean is given as a `ListWarning`.
        """
        return self.rows(who, [{"n": n, **options}], interactions=interactions, user_features=user_features, at=at)[0]

    def rows(
        self,
        who: Who | list[Who],
        rows: Sequence[Mapping[str, Any]],
        *,
        interactions: Session | None = None,
        user_features: Features | None = None,
        at: When = None,
    ) -> list[Listed]:
        """Several lists with no item twice. A row has `n` and other options of `recommend`, or `similar_to`."""
        if isinstance(who, list) and interactions is not None:
            raise ModelError("`interactions` are one person's, so they do not go with a group.")
        specs, moment = [list_spec(row) for row in rows], arguments.moment(at)
        group = [
            self._profile(member, moment, interactions, user_features)
            for member in (who if isinstance(who, list) else [who])
        ]
        is_trending = any(spec.strategy is Strategy.TRENDING for spec in specs)
        found = (self._with_trends if is_trending else self._recommender).rows(group, specs, moment)
        return [listed_with(ranked, self.items, row.get("features")) for ranked, row in zip(found, rows, strict=True)]

    def questions(
        self,
        who: Who = None,
        n: int = 10,
        *,
        interactions: Session | None = None,
        where: Where = (),
        exclude: Iterable[Id] = (),
    ) -> Listed:
        """Items that they probably know, and whose ratings would tell the most about the rest."""
        now, spec = arguments.moment(None), arguments.spec(n, where, exclude)
        return answers.listed(self._recommender.questions(self._profile(who, now, interactions), spec, now))

    def similar(
        self, item: Id, n: int = 10, *, user: Who = None, where: Where = (), exclude: Iterable[Id] = ()
    ) -> Similar:
        """The items most like this one. With a `user`, without what they have seen or dismissed."""
        spec, profile = arguments.spec(n, where, exclude), self._profile(user, arguments.moment(None))
        found = self._recommender.similar(read_ids([item], "item")[0], spec, profile)
        return {"item_id": list(found.items), "score": found.scores}

    def audience(self, item: Id, n: int = 10, *, at: When = None) -> ListedUsers:
        """The users who would most want an item, of those who have neither seen nor dismissed it."""

        def profiles(rows: Ints) -> Iterator[Profile]:
            return (Profile(self._history(row), self.users.names[row]) for row in rows.tolist())

        [item] = read_ids([item], "item")
        return answers.listed_users(self._recommender.audience(item, n, arguments.moment(at), self._picks, profiles))

    def explain(
        self, who: Who, item: Id, n: int = 10, *, interactions: Session | None = None, at: When = None
    ) -> Explained:
        """The `n` of their own ratings that moved a prediction most, and at most `n` reasons to list the item."""
        [item], moment = read_ids([item], "item"), arguments.moment(at)
        if self.items.rows_of([item])[0] == UNKNOWN_ITEM:
            raise UnknownItem(item)
        return answers.explained(self._recommender.explain(self._profile(who, moment, interactions), item, n, moment))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write plain arrays, with no pickle. They include the ratings. A failure leaves an earlier file as it was."""
        archive.write(
            Path(path),
            archive.Archive(self.model, self.users, self.items, self.ratings, self.interactions, self.user_features),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FrameRecommender:
        """Read what `save` or `priorly export --model` wrote. No code in the file is ever run."""
        return cls(*archive.read(Path(path)))

    def __repr__(self) -> str:
        events = f"{len(self.ratings):,} ratings" + f", {len(self.interactions):,} interactions" * bool(
            self.interactions
        )
        return f"<Recommender: {events}, {len(self.users):,} users, {len(self.items):,} items>"

    @cached_property
    def _recommender(self) -> Recommender:
        return Recommender(self.model, self.items)

    @cached_property
    def _picks(self) -> PicksInMemory:
        return PicksInMemory(self.ratings, self.interactions)

    @cached_property
    def _with_trends(self) -> Recommender:
        return replace(self._recommender, demand=Demand(pace=measure_pace(self._picks)))

    def _with_ids(self, users: Sequence[Id], items: ItemTable) -> FrameRecommender:
        model = self.model.with_items(items.features[len(self.items) :])
        return replace(self, model=model, users=self.users.extended(users), items=items)

    def _history(self, user: int) -> History:
        return history_of(self.ratings, self.interactions, user, self.user_features.get(user))

    def _profile(
        self, who: Who, at: float, interactions: Session | None = None, features: Features | None = None
    ) -> Profile:
        user, session = Profile(History()), History()
        if isinstance(who, Mapping):
            values = frames.read_numbers(list(who.values()))
            arguments.check_ratings(values, self.model.ratings.scale)
            session = History(self.items.rows_of(read_ids(who, "item")), values, np.full(len(values), np.nan))
        elif who is not None:
            ids = read_ids([who], "user")
            user = Profile(self._history(self.users.rows(ids)[0]), ids[0])
        if features is not None:
            user = user.with_features(features)
        if interactions is not None:
            rows = event_tables.read_session(interactions).in_rows(Ids((0,)), self.items.ids)
            session = replace(session, interactions=rows)
        return self._recommender.with_session(user, session, at) if len(session.items) or session.interactions else user
