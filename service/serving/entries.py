"""The recommender's answers in the shape of the API's JSON."""

from collections.abc import Sequence
from typing import cast

from priorly.model.data.ids import Id
from priorly.model.lists.answers import PredictedItems, Profile, RankedItems
from priorly.service.schemas.wire import PredictionJson, RecommendationJson
from priorly.service.serving.view import View


def predictions(view: View, users: Sequence[Profile], predicted: PredictedItems) -> list[PredictionJson]:
    found = _entries([user.id for user in users], predicted)
    chances, levels = predicted.predictions.probabilities, view.model.ratings.levels
    if chances is not None and levels is not None:
        ratings = levels.tolist()
        for entry, row in zip(found, chances.tolist(), strict=True):
            entry["distribution"] = [
                {"rating": rating, "probability": p} for rating, p in zip(ratings, row, strict=True)
            ]
    return found


def recommendations(
    view: View, names: Sequence[Id | None], ranked: RankedItems, features: Sequence[str] = ()
) -> list[RecommendationJson]:
    """`names` are those of whom the list is for. `features` names those to return with each entry."""
    found, rows = cast(list[RecommendationJson], _entries(names, ranked.predicted)), ranked.predicted.rows
    for entry, title, score, p_pick in zip(
        found, view.titles_at(rows), ranked.scores.tolist(), ranked.p_pick.tolist(), strict=True
    ):
        entry["title"], entry["score"], entry["p_pick"] = title, score, p_pick
    if features:
        for entry, held in zip(found, view.features_at(rows), strict=True):
            entry["features"] = {name: held[name] for name in features if name in held}
    return found


def _entries(names: Sequence[Id | None], predicted: PredictedItems) -> list[PredictionJson]:
    numbers = predicted.predictions
    columns = (
        predicted.users, predicted.items, numbers.rating.tolist(), numbers.variance.tolist(),
        numbers.noise_variance.tolist(), numbers.low.tolist(), numbers.high.tolist(), numbers.p_like.tolist(),
        predicted.user_ratings, predicted.item_ratings, predicted.basis,
    )  # fmt: skip
    return [
        {
            "user_id": names[user],
            "item_id": item,
            "rating": rating,
            "variance": variance,
            "noise_variance": noise,
            "low": low,
            "high": high,
            "p_like": p_like,
            "user_ratings": of_user,
            "item_ratings": of_item,
            "basis": basis,
        }
        for user, item, rating, variance, noise, low, high, p_like, of_user, of_item, basis in zip(
            *columns, strict=True
        )
    ]
