"""The recommender's answers as the API's schemas."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter

from priorly.model.lists.answers import PredictedItems, Profile, RankedItems
from priorly.service.schemas.lists import Recommendation
from priorly.service.schemas.predictions import Prediction
from priorly.service.serving.view import View

# One call for a whole list is several times as fast as one for each entry.
_PREDICTIONS, _RECOMMENDATIONS = TypeAdapter(list[Prediction]), TypeAdapter(list[Recommendation])


def predictions(view: View, users: Sequence[Profile], predicted: PredictedItems) -> list[Prediction]:
    columns = _columns(users, predicted)
    if (chances := predicted.predictions.probabilities) is not None and (
        levels := view.model.ratings.levels
    ) is not None:
        ratings = levels.tolist()
        columns["distribution"] = [list(_rows({"rating": ratings, "probability": row})) for row in chances.tolist()]
    return _PREDICTIONS.validate_python(_rows(columns))


def recommendations(
    view: View, group: Sequence[Profile], ranked: RankedItems, features: Sequence[str] = ()
) -> list[Recommendation]:
    """`features` names those to return with each entry."""
    titles = view.titles_at(ranked.predicted.rows)
    listed: dict[str, Sequence[Any]] = {
        "title": titles,
        "score": ranked.scores.tolist(),
        "p_pick": ranked.p_pick.tolist(),
    }
    if features:
        held = view.features_at(ranked.predicted.rows)
        listed["features"] = [{name: item[name] for name in features if name in item} for item in held]
    return _RECOMMENDATIONS.validate_python(_rows(_columns(group, ranked.predicted) | listed))


def _columns(users: Sequence[Profile], predicted: PredictedItems) -> dict[str, Sequence[Any]]:
    numbers = predicted.predictions
    return {
        "user_id": [users[place].id for place in predicted.users.tolist()],
        "item_id": predicted.items,
        "rating": numbers.rating.tolist(),
        "variance": numbers.variance.tolist(),
        "noise_variance": numbers.noise_variance.tolist(),
        "low": numbers.low.tolist(),
        "high": numbers.high.tolist(),
        "p_like": numbers.p_like.tolist(),
        "user_ratings": predicted.user_ratings.tolist(),
        "item_ratings": predicted.item_ratings.tolist(),
        "basis": predicted.basis,
    }


def _rows(columns: dict[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
