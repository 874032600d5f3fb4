"""The recommender with data frames in front of it, and the histories that it conditions on."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypeAlias, TypedDict, TypeVar

import numpy as np

from priorly.model.data import (
    UNKNOWN_ITEM,
    Bools,
    Dataset,
    Features,
    FeatureType,
    Floats,
    History,
    Interactions,
    Ints,
    ModelError,
    Ratings,
    Scale,
    Strategy,
    pair_keys,
)
from priorly.model.data.conflicts import winners
from priorly.model.data.ids import Id, Ids
from priorly.model.library import archive, frames
from priorly.model.library.frames import Frame, read_ids
from priorly.model.library.items import ItemTable
from priorly.model.lists.spec import ListSpec, Where
from priorly.model.model import Model
from priorly.model.recommender import PredictedItems, Profile, Recommender, UnknownItem

if TYPE_CHECKING:
    from priorly.model.ratings.training import Progress

Events = TypeVar("Events", Ratings, Interactions)

Who: TypeAlias = Id | Mapping[Id, float] | Mapping[str, float] | Mapping[int, float]
"""A user's id, or a visitor: their rating of each of some items."""
When: TypeAlias = datetime | str | float | None
"""The time to predict for; None is the present."""


class Predicted(TypedDict):
    """Columns, one row a prediction, as the API's fields. A data frame can be made of it as it is."""

    item_id: list[Id]
    rating: Floats
    variance: Floats
    noise_variance: Floats
    low: Floats
    high: Floats
    p_like: Floats
    user_ratings: Ints
    item_ratings: Ints
    distribution: NotRequired[list[dict[float, float]]]
    """On request, unless the scale is continuous: the probability of each level."""


class Similar(TypedDict):
    item_id: list[Id]
    score: Floats


class Explained(TypedDict):
    """`rating` is `baseline`, plus each effect of `because`, plus `other`."""

    rating: float
    baseline: float
    because: dict[Id, float]
    other: float


@dataclass(frozen=True, eq=False, repr=False)
class FrameRecommender:
    """Make one with `fit` or `load`. It never changes: the methods that begin with `with_` return another."""

    model: Model
    users: Ids
    items: ItemTable
    ratings: Ratings
    interactions: Interactions
    """Both are in the order of their users."""

    @classmethod
    def fit(
        cls,
        ratings: Frame,
        items: Frame | None = None,
        *,
        interactions: Frame | None = None,
        columns: Mapping[str, str] | None = None,
        scale: tuple[float, float] | None = None,
        types: Mapping[str, FeatureType | str] | None = None,
        quick: bool = False,
        progress: "Progress | None" = None,
    ) -> "FrameRecommender":
        """Learn from the columns `user_id`, `item_id`, `rating` and, if it is there, `rated_at`.

        `items` has an `item_id`, and every other column as a feature. `interactions` has `user_id`, `item_id`, `kind`
        and perhaps `at`. `columns` gives other names for "user", "item", "rating", "kind" and "time". `scale` is from
        the lowest rating to the highest unless given. `types` says which features are a "number", a "date", a
        "label", "labels" or "text", where their values would mislead.
        """
        from priorly.model.training import train

        rated = frames.read_ratings(ratings, columns)
        interacted = frames.NO_INTERACTIONS if interactions is None else frames.read_interactions(interactions, columns)
        described, features = ([], []) if items is None else frames.read_items(items, columns)
        stated = _dates(items) | _checked_types(features, types or {})
        table = ItemTable().extended([*described, *rated.items, *interacted.items], features, stated)
        users, ends = Ids().extended([*rated.users, *interacted.users]), _scale_of(rated.values, scale)
        _check_ratings(rated.values, ends)
        dataset = Dataset(
            _standing(Ratings(users.rows(rated.users), table.rows_of(rated.items), rated.values, rated.times)),
            ends,
            table.features,
            stated,
            _by_user(Interactions(users.rows(interacted.users), table.rows_of(interacted.items), *interacted[2:])),
        )
        return cls(train(dataset, quick=quick, progress=progress), users, table, dataset.ratings, dataset.interactions)

    @property
    def report(self) -> dict[str, Any]:
        """The figures on held-out ratings, the baseline's, and the learning curve."""
        return self.model.report

    def with_ratings(self, ratings: Frame, *, columns: Mapping[str, str] | None = None) -> "FrameRecommender":
        """Count more ratings, of any users and items, without fitting again. One with no time always wins."""
        given = frames.read_ratings(ratings, columns)
        _check_ratings(given.values, self.model.ratings.scale)
        grown = self._with_ids(given.users, self.items.extended(given.items))
        new = Ratings(grown.users.rows(given.users), grown.items.rows_of(given.items), given.values, given.times)
        forced = np.concatenate([np.zeros(len(self.ratings), bool), np.isnan(new.times)])
        return replace(grown, ratings=_standing(_joined(self.ratings, new), forced))

    def with_interactions(self, interactions: Frame, *, columns: Mapping[str, str] | None = None) -> "FrameRecommender":
        """Count more interactions, of any users and items, without fitting again."""
        given = frames.read_interactions(interactions, columns)
        grown = self._with_ids(given.users, self.items.extended(given.items))
        new = Interactions(grown.users.rows(given.users), grown.items.rows_of(given.items), given.kinds, given.times)
        return replace(grown, interactions=_by_user(_joined(self.interactions, new)))

    def with_items(self, items: Frame, *, columns: Mapping[str, str] | None = None) -> "FrameRecommender":
        """Add new items, placed by their features, without fitting again."""
        names, features = frames.read_items(items, columns)
        if len(known := np.flatnonzero(self.items.rows_of(names) != UNKNOWN_ITEM)):
            raise ModelError(f"The item {names[known[0]]!r} is known already. To change its features, fit again.")
        return self._with_ids([], self.items.extended(names, features, _dates(items)))

    def predict(
        self,
        who: Who | Iterable[Id],
        items: Iterable[Id],
        *,
        at: When | Iterable[When] = None,
        distribution: bool = False,
    ) -> Predicted:
        """One user's or visitor's ratings of `items` or, given as many users as items, each pair's.

        An unknown user or item gets the answer for any user or item, and 0 in `user_ratings` or `item_ratings`.
        """
        names = read_ids(items, "item")
        if isinstance(who, Iterable) and not isinstance(who, str | Mapping):
            rows, places = np.unique(self.users.rows(read_ids(who, "user")), return_inverse=True)
            users = [Profile(self._history(row)) for row in rows.tolist()]
        else:
            users, places = [self._profile(who)], np.zeros(len(names), int)
        times = _times(at)
        if len(places) != len(names) or len(times) not in (1, len(names)):
            raise ModelError(f"Give one user and one time, or one for each of the {len(names):,} items.")
        return self._columns(self._recommender.predict_pairs(users, places, names, times, distribution=distribution))

    def recommend(
        self,
        who: Who | list[Who],
        n: int = 10,
        *,
        strategy: Strategy | str = "best",
        where: Where = (),
        candidates: Iterable[Id] | None = None,
        exclude: Iterable[Id] = (),
        diversity: float = 0.0,
        max_variance: float | None = None,
        seed: int | None = None,
        at: When = None,
    ) -> Predicted:
        """The best `n` items for a user, a visitor or a list of them, best first. None that they have seen."""
        if strategy not in tuple(Strategy):
            raise ModelError(f"A strategy is one of {', '.join(Strategy)}, not {strategy!r}.")
        spec = replace(
            _spec(n, where, exclude),
            candidates=None if candidates is None else read_ids(candidates, "item"),
            strategy=Strategy(strategy),
            diversity=diversity,
            max_variance=max_variance,
            seed=seed,
        )
        group = [self._profile(member) for member in (who if isinstance(who, list) else [who])]
        return self._columns(self._recommender.recommend(group, spec, float(_times(at)[0])).predicted)

    def questions(self, who: Who, n: int = 10, *, where: Where = (), exclude: Iterable[Id] = ()) -> Predicted:
        """Items that they probably know, and whose ratings would tell the most about the rest."""
        asked = self._recommender.questions(self._profile(who), _spec(n, where, exclude), time.time())
        return self._columns(asked.predicted)

    def similar(self, item: Id, n: int = 10, *, where: Where = (), exclude: Iterable[Id] = ()) -> Similar:
        """The items that those who like this one also like."""
        found = self._recommender.similar(read_ids([item], "item")[0], _spec(n, where, exclude))
        return {"item_id": list(found.items), "score": found.scores}

    def explain(self, who: Who, item: Id, n: int = 10, *, at: When = None) -> Explained:
        """The `n` of their own ratings that moved a prediction most."""
        [item] = read_ids([item], "item")
        if self.items.rows_of([item])[0] == UNKNOWN_ITEM:
            raise UnknownItem(item)
        parts, items, _ = self._recommender.explain(self._profile(who), item, n, float(_times(at)[0]))
        because = dict(zip(items, parts.effects.tolist(), strict=True))
        return {"rating": parts.rating, "baseline": parts.baseline, "because": because, "other": parts.other}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write plain arrays, with no pickle. They include the ratings. A failure leaves an earlier file as it was."""
        archive.write(Path(path), archive.Archive(self.model, self.users, self.items, self.ratings, self.interactions))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "FrameRecommender":
        """Read what `save` or `priorly export --model` wrote. No code in the file is ever run."""
        return cls(*archive.read(Path(path)))

    def __repr__(self) -> str:
        return f"<Recommender: {len(self.ratings):,} ratings, {len(self.users):,} users, {len(self.items):,} items>"

    @cached_property
    def _recommender(self) -> Recommender:
        return Recommender(self.model, self.items)

    def _with_ids(self, users: Sequence[Id], items: ItemTable) -> "FrameRecommender":
        model = self.model.with_items(items.features[len(self.items) :])
        return replace(self, model=model, users=self.users.extended(users), items=items)

    def _history(self, user: int) -> History:
        return History.of(_of_user(self.ratings, user), _of_user(self.interactions, user))

    def _profile(self, who: Who) -> Profile:
        if not isinstance(who, Mapping):
            ids = read_ids([who], "user")
            return Profile(self._history(self.users.rows(ids)[0]), ids[0])
        values = frames.read_numbers(list(who.values()))
        _check_ratings(values, self.model.ratings.scale)
        return self._recommender.visitor(read_ids(who, "item"), values, np.full(len(values), np.nan))

    def _columns(self, predicted: PredictedItems) -> Predicted:
        predictions, levels = predicted.predictions, self.model.ratings.levels
        columns: Predicted = {
            "item_id": list(predicted.items),
            "rating": predictions.rating,
            "variance": predictions.variance,
            "noise_variance": predictions.noise_variance,
            "low": predictions.low,
            "high": predictions.high,
            "p_like": predictions.p_like,
            "user_ratings": predicted.user_ratings,
            "item_ratings": predicted.item_ratings,
        }
        if predictions.probabilities is not None and levels is not None:
            rows = predictions.probabilities.tolist()
            columns["distribution"] = [dict(zip(levels.tolist(), row, strict=True)) for row in rows]
        return columns


def _spec(n: int, where: Where, exclude: Iterable[Id]) -> ListSpec:
    return ListSpec(n, [where] if isinstance(where, str | Mapping) else where, read_ids(exclude, "item"))


def _times(at: When | Iterable[When]) -> Floats:
    times = frames.read_times(at if isinstance(at, Iterable) and not isinstance(at, str) else [at])
    return np.where(np.isnan(times), time.time(), times)


def _scale_of(values: Floats, given: tuple[float, float] | None) -> Scale:
    if not len(finite := values[np.isfinite(values)]):
        raise ModelError("There are no ratings to learn from.")
    low, high = map(float, given or (finite.min(), finite.max()))
    if not -np.inf < low < high < np.inf:
        raise ModelError(f"The scale cannot go from {low:g} to {high:g}. Give it as scale=(LOW, HIGH).")
    return Scale(low, high)


def _check_ratings(values: Floats, scale: Scale) -> None:
    if len(bad := np.flatnonzero(~((scale.low <= values) & (values <= scale.high)))):
        cause = "is missing" if np.isnan(values[bad[0]]) else f"{values[bad[0]]:g} is outside the scale"
        raise ModelError(f"Row {bad[0]}: the rating {cause}. Ratings go from {scale.low:g} to {scale.high:g}.")


def _checked_types(features: Iterable[Features], types: Mapping[str, FeatureType | str]) -> dict[str, FeatureType]:
    names = {name for item in features for name in item}
    for name, kind in types.items():
        if name not in names or kind not in tuple(FeatureType):
            raise ModelError(
                f"`types` maps features to one of {', '.join(FeatureType)}, and cannot map {name!r} to {kind!r}."
            )
    return {"title": FeatureType.TEXT} | {name: FeatureType(kind) for name, kind in types.items()}


def _dates(items: Frame | None) -> dict[str, FeatureType]:
    return {} if items is None else dict.fromkeys(frames.date_columns(items), FeatureType.DATE)


def _joined(first: Events, second: Events) -> Events:
    return type(first)(*map(np.concatenate, zip(vars(first).values(), vars(second).values(), strict=True)))


def _of_user(events: Events, user: int) -> Events:
    start, end = np.searchsorted(events.users, np.array([user, user + 1], events.users.dtype))
    return events[start:end]


def _by_user(interactions: Interactions) -> Interactions:
    return interactions[np.argsort(pair_keys(interactions), kind="stable")]


def _standing(ratings: Ratings, forced: Bools | None = None) -> Ratings:
    """One rating a pair, in the order of users."""
    return ratings[winners(pair_keys(ratings), ratings.times, forced)]
