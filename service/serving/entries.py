"""The recommender's answers in the shape of the API's JSON."""

from collections.abc import Sequence
from typing import cast

from priorly.model.data import Floats
from priorly.model.data.ids import Id
from priorly.model.lists.answers import PredictedItems, Profile, RankedItems
from priorly.service.schemas.wire import PredictionJson, RecommendationJson
from priorly.service.serving import rounding
from priorly.service.serving.view import View


def predictions(view: View, users: Sequence[Profile], predicted: PredictedItems) -> list[PredictionJson]:
    found, _ = _entries(view, [user.id for user in users], predicted)
    chances, levels = predicted.predictions.probabilities, view.model.ratings.levels
    if chances is not None and levels is not None:
        ratings = levels.tolist()
        for entry, row in zip(found, rounding.significant(chances).tolist(), strict=True):
            entry["distribution"] = [
                {"rating": rating, "probability": p} for rating, p in zip(ratings, row, strict=True)
            ]
    return found


def recommendations(
    view: View, names: Sequence[Id | None], ranked: RankedItems, features: Sequence[str] = ()
) -> list[RecommendationJson]:
    """`names` are those of whom the list is for. `features` names those to return with each entry."""
    predicted, (scores, p_picks) = _entries(view, names, ranked.predicted, ranked.scores, ranked.p_pick)
    found, rows = cast(list[RecommendationJson], predicted), ranked.predicted.rows
    for entry, title, score, p_pick in zip(found, view.titles_at(rows), scores, p_picks, strict=True):
        entry["title"], entry["score"], entry["p_pick"] = title, score, p_pick
    if features:
        for entry, held in zip(found, view.features_at(rows), strict=True):
            entry["features"] = {name: held[name] for name in features if name in held}
    return found


def _entries(
    view: View, names: Sequence[Id | None], predicted: PredictedItems, *others: Floats
) -> tuple[list[PredictionJson], list[list[float]]]:
    """`others` are more columns, which it is quicker to round along with these."""
    numbers = predicted.predictions
    ratings = numbers.rating, numbers.low, numbers.high
    small = numbers.variance, numbers.noise_variance, numbers.p_like, *others
    rounded = rounding.columns(ratings, small, view.model.ratings.scale).tolist()
    columns = (
        predicted.users, predicted.items, *rounded[:6], predicted.user_ratings, predicted.item_ratings, predicted.basis,
    )  # fmt: skip
    found: list[PredictionJson] = [
        {
            "user_id": names[user],
            "item_id": item,
            "rating": rating,
            "variance": variance,
            "noise_variance": noise,
            "low": low,
            "high": high,
            "p_like": p_like if p_like < 1 else rounding.ALMOST_CERTAIN,
            "user_ratings": of_user,
            "item_ratings": of_item,
            "basis": basis,
        }
        for user, item, rating, low, high, variance, noise, p_like, of_user, of_item, basis in zip(
            *columns, strict=True
        )
    ]
    return found, rounded[6:]
