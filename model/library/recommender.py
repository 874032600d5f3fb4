"""A model together with the ratings that it conditions on, in the caller's ids."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict
from zipfile import BadZipFile

import numpy as np

from priorly.model import lists
from priorly.model.data import (
    UNKNOWN_ITEM,
    Bools,
    Dataset,
    Features,
    FeatureType,
    Floats,
    History,
    Ints,
    ModelError,
    Ratings,
    Scale,
)
from priorly.model.data.conflicts import winners
from priorly.model.data.ids import Id, Ids
from priorly.model.library.tables import (
    RatingColumns,
    Table,
    read_ids,
    read_items,
    read_numbers,
    read_ratings,
    read_times,
)
from priorly.model.model import Model
from priorly.model.ratings.model import Predictions
from priorly.model.storage import FORMAT, decode, encode
from priorly.model.storage.values import Reader, json_array
from priorly.model.training import train

if TYPE_CHECKING:
    from priorly.model.ratings.training import Progress

Who: TypeAlias = Id | Mapping[Id, float] | Mapping[str, float] | Mapping[int, float]
"""A user's id, or a visitor: their rating of each of some items."""
When: TypeAlias = datetime | str | float | None
"""The time to predict for; None is the present."""

_FORMAT = "format"
_RATING_COLUMNS = "users", "items", "values", "times"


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
class Recommender:
    """Make one with `fit` or `load`. It never changes: `with_ratings` and `with_items` return another."""

    model: Model
    users: Ids
    items: Ids
    ratings: Ratings
    """In the order of their users."""

    @classmethod
    def fit(
        cls,
        ratings: Table,
        items: Table | None = None,
        *,
        columns: Mapping[str, str] | None = None,
        scale: tuple[float, float] | None = None,
        types: Mapping[str, FeatureType | str] | None = None,
        quick: bool = False,
        progress: "Progress | None" = None,
    ) -> "Recommender":
        """Learn from the columns `user_id`, `item_id`, `rating` and, if it is there, `rated_at`.

        `items` has an `item_id`, and every other column as a feature. `columns` gives other names for "user", "item",
        "rating" and "time". `scale` is from the lowest rating to the highest unless given. `types` says which
        features are a "number", a "date", a "label", "labels" or "text", where their values would mislead.
        """
        given = read_ratings(ratings, columns)
        described, features = ([], []) if items is None else read_items(items, columns)
        user_ids, item_ids = Ids().extended(given.users), Ids().extended([*described, *given.items])
        ends = _scale_of(given.values, scale)
        by_row = dict(zip(item_ids.rows(described).tolist(), features, strict=True))
        dataset = Dataset(
            _standing(_in_rows(given, user_ids, item_ids, ends)),
            ends,
            [by_row.get(row, {}) for row in range(len(item_ids))],
            _kinds(features, types or {}),
        )
        return cls(train(dataset, quick=quick, progress=progress), user_ids, item_ids, dataset.ratings)

    @property
    def report(self) -> dict[str, Any]:
        """The figures on held-out ratings, the baseline's, and the learning curve."""
        return self.model.report

    def with_ratings(self, ratings: Table, *, columns: Mapping[str, str] | None = None) -> "Recommender":
        """Count more ratings, of any users and items, without fitting again. One with no time always wins."""
        given = read_ratings(ratings, columns)
        users, items = self.users.extended(given.users), self.items.extended(given.items)
        new = _in_rows(given, users, items, self.model.ratings.scale)
        both = Ratings(*map(np.concatenate, zip(vars(self.ratings).values(), vars(new).values(), strict=True)))
        forced = np.concatenate([np.zeros(len(self.ratings), bool), np.isnan(new.times)])
        model = self.model.with_items([{}] * (len(items) - len(self.items)))
        return Recommender(model, users, items, _standing(both, forced))

    def with_items(self, items: Table, *, columns: Mapping[str, str] | None = None) -> "Recommender":
        """Add new items, placed by their features, without fitting again."""
        names, features = read_items(items, columns)
        if len(known := np.flatnonzero(self.items.rows(names) != UNKNOWN_ITEM)):
            raise ModelError(f"The item {names[known[0]]!r} is known already. To change its features, fit again.")
        return replace(self, model=self.model.with_items(features), items=Ids((*self.items.names, *names)))

    def predict(self, who: Who | Iterable[Id], items: Iterable[Id], *, at: When | Iterable[When] = None) -> Predicted:
        """One user's or visitor's ratings of `items` or, given as many users as items, each pair's.

        An unknown user or item gets the answer for any user or item, and 0 in `user_ratings` or `item_ratings`.
        """
        names = read_ids(items, "item")
        if isinstance(who, Iterable) and not isinstance(who, str | Mapping):
            users, places = np.unique(self.users.rows(read_ids(who, "user")), return_inverse=True)
            histories = [self._stored(user) for user in users]
        else:
            histories, places = [self._history(who)], np.zeros(len(names), int)
        times = _times(at)
        if len(places) != len(names) or len(times) not in (1, len(names)):
            raise ModelError(f"Give one user and one time, or one for each of the {len(names):,} items.")
        rows = self.items.rows(names)
        counts = np.array([len(history.items) for history in histories], int)[places]
        return self._predicted(names, rows, self.model.ratings.predict(histories, places, rows, times), counts)

    def recommend(
        self,
        who: Who,
        n: int = 10,
        *,
        strategy: lists.Strategy | str = "best",
        candidates: Iterable[Id] | None = None,
        exclude: Iterable[Id] = (),
        diversity: float = 0.0,
        max_variance: float | None = None,
        seed: int | None = None,
        at: When = None,
    ) -> Predicted:
        """The best `n` items that they have not rated, best first."""
        if strategy not in tuple(lists.Strategy):
            raise ModelError(f"A strategy is one of {', '.join(lists.Strategy)}, not {strategy!r}.")
        history = self._history(who)
        allowed = ~self._among(exclude) & (candidates is None or self._among(candidates))
        allowed[history.items] = False
        ranking = lists.rank(
            self.model,
            [lists.taste(self.model, history)],
            allowed,
            n,
            at=float(_times(at)[0]),
            strategy=lists.Strategy(strategy),
            diversity=diversity,
            max_variance=max_variance,
            seed=seed,
        )
        rows = ranking.items
        return self._predicted(self.items.of(rows), rows, ranking.predictions, np.full(len(rows), len(history.items)))

    def similar(self, item: Id, n: int = 10) -> Similar:
        """The items that those who like this one also like."""
        rows, scores = lists.similar(self.model, self._row(item), np.ones(len(self.items), bool), n)
        return {"item_id": self.items.of(rows), "score": scores}

    def explain(self, who: Who, item: Id, n: int = 10, *, at: When = None) -> Explained:
        """The `n` of their own ratings that moved a prediction most."""
        taste = lists.taste(self.model, self._history(who))
        parts = lists.explain(self.model, taste, self._row(item), float(_times(at)[0]), n)
        because = dict(zip(self.items.of(parts.items), parts.effects.tolist(), strict=True))
        return {"rating": parts.rating, "baseline": parts.baseline, "because": because, "other": parts.other}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write plain arrays, with no pickle. They include the ratings. A failure leaves an earlier file as it was."""
        target = Path(path).resolve()
        arrays = {f"model.{name}": array for name, array in encode(self.model).items()}
        arrays |= {f"ratings.{name}": getattr(self.ratings, name) for name in _RATING_COLUMNS}
        arrays["users.:json"], arrays["items.:json"] = (
            json_array({"names": i.names}) for i in (self.users, self.items)
        )
        with TemporaryDirectory(dir=target.parent) as folder:
            partial = Path(folder, "model.npz")
            np.savez(partial, allow_pickle=False, **arrays, **{_FORMAT: np.array(FORMAT)})
            partial.replace(target)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Recommender":
        """Read what `save` wrote. No code in the file is ever run."""
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if (found := int(arrays[_FORMAT])) <= FORMAT:
                    model = {name.removeprefix("model."): arrays[name] for name in arrays if name.startswith("model.")}
                    users, items = (
                        Ids(tuple(Reader(arrays).json(f"{of}.:json")["names"])) for of in ("users", "items")
                    )
                    ratings = Ratings(*(arrays[f"ratings.{name}"] for name in _RATING_COLUMNS))
                    return cls(decode(model, found), users, items, ratings)
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path} is damaged, or was not written by Recommender.save.") from error
        raise ModelError(f"{path} has format {found}, and this release reads format {FORMAT}. Fit the model again.")

    def __repr__(self) -> str:
        return f"<Recommender: {len(self.ratings):,} ratings, {len(self.users):,} users, {len(self.items):,} items>"

    def _stored(self, user: int) -> History:
        start, end = np.searchsorted(self.ratings.users, np.array([user, user + 1], self.ratings.users.dtype))
        theirs = self.ratings[start:end]
        return History(theirs.items, theirs.values, theirs.times)

    def _history(self, who: Who) -> History:
        if not isinstance(who, Mapping):
            return self._stored(self.users.rows(read_ids([who], "user"))[0])
        rows, values = self.items.rows(read_ids(who, "item")), read_numbers(list(who.values()))
        _check_ratings(values, self.model.ratings.scale)
        theirs = _standing(Ratings(np.zeros_like(rows), rows, values, np.full(len(rows), np.nan))[rows != UNKNOWN_ITEM])
        return History(theirs.items, theirs.values, theirs.times)

    def _row(self, item: Id) -> int:
        if (row := int(self.items.rows(read_ids([item], "item"))[0])) == UNKNOWN_ITEM:
            raise ModelError(f"There is no item {item!r}.")
        return row

    def _among(self, items: Iterable[Id]) -> Bools:
        return np.isin(np.arange(len(self.items)), self.items.rows(read_ids(items, "item")))

    def _predicted(self, names: list[Id], rows: Ints, predictions: Predictions, user_ratings: Ints) -> Predicted:
        return {
            "item_id": names,
            "rating": predictions.rating,
            "variance": predictions.variance,
            "noise_variance": predictions.noise_variance,
            "low": predictions.low,
            "high": predictions.high,
            "p_like": predictions.p_like,
            "user_ratings": user_ratings,
            "item_ratings": np.where(rows == UNKNOWN_ITEM, 0, self.model.ratings.item_counts[rows]),
        }


def _times(at: When | Iterable[When]) -> Floats:
    times = read_times(at if isinstance(at, Iterable) and not isinstance(at, str) else [at])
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


def _kinds(features: Iterable[Features], types: Mapping[str, FeatureType | str]) -> dict[str, FeatureType]:
    names = {name for item in features for name in item}
    for name, kind in types.items():
        if name not in names or kind not in tuple(FeatureType):
            raise ModelError(
                f"`types` maps features to one of {', '.join(FeatureType)}, and cannot map {name!r} to {kind!r}."
            )
    return {"title": FeatureType.TEXT} | {name: FeatureType(kind) for name, kind in types.items()}


def _in_rows(given: RatingColumns, users: Ids, items: Ids, scale: Scale) -> Ratings:
    _check_ratings(given.values, scale)
    return Ratings(users.rows(given.users), items.rows(given.items), given.values, given.times)


def _standing(ratings: Ratings, forced: Bools | None = None) -> Ratings:
    """One rating a pair, in the order of users."""
    return ratings[winners(ratings.users.astype(np.int64) << 32 | ratings.items, ratings.times, forced)]
