"""The library's answers: dicts of columns, named as the API's fields. A data frame can be made of one as it is."""

from typing import NotRequired, TypedDict, cast

import numpy as np

from priorly.model.data import Features, Floats, Ints
from priorly.model.data.ids import Id
from priorly.model.lists.answers import Audience, ExplainedRating, PredictedItems, RankedItems
from priorly.model.lists.reasons import ReasonKind


class Predicted(TypedDict):
    """One row a prediction."""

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


class _Scored(Predicted):
    score: Floats
    p_pick: Floats


class Listed(_Scored):
    """One row an entry of a list, best first."""

    features: NotRequired[list[Features]]
    """On request: those that were named, where the item has them."""


class ListedUsers(_Scored):
    user_id: list[Id | None]


class Similar(TypedDict):
    item_id: list[Id]
    score: Floats


class Reasons(TypedDict):
    item_id: list[Id]
    kind: list[ReasonKind]
    rating: list[float | None]


class Explained(TypedDict):
    """`rating` is `baseline`, plus each effect of `because`, plus `other`."""

    rating: float
    baseline: float
    because: dict[Id, float]
    other: float
    reasons: Reasons
    """What did most for the item's place in a list, strongest first."""


def predicted(items: PredictedItems, levels: Floats | None = None) -> Predicted:
    predictions = items.predictions
    columns: Predicted = {
        "item_id": list(items.items),
        "rating": predictions.rating,
        "variance": predictions.variance,
        "noise_variance": predictions.noise_variance,
        "low": predictions.low,
        "high": predictions.high,
        "p_like": predictions.p_like,
        "user_ratings": np.array(items.user_ratings, np.int64),
        "item_ratings": np.array(items.item_ratings, np.int64),
    }
    if predictions.probabilities is not None and levels is not None:
        rows = predictions.probabilities.tolist()
        columns["distribution"] = [dict(zip(levels.tolist(), row, strict=True)) for row in rows]
    return columns


def _scored(ranked: RankedItems) -> _Scored:
    return {**predicted(ranked.predicted), "score": ranked.scores, "p_pick": ranked.p_pick}


def listed(ranked: RankedItems) -> Listed:
    return cast(Listed, _scored(ranked))


def listed_users(audience: Audience) -> ListedUsers:
    return {"user_id": [user.id for user in audience.users], **_scored(audience.ranked)}


def explained(explanation: ExplainedRating) -> Explained:
    parts, causes = explanation.attribution, explanation.reasons
    return {
        "rating": parts.rating,
        "baseline": parts.baseline,
        "because": dict(zip(explanation.items, parts.effects.tolist(), strict=True)),
        "other": parts.other,
        "reasons": {
            "item_id": list(explanation.reason_items),
            "kind": [cause.kind for cause in causes],
            "rating": [cause.rating for cause in causes],
        },
    }
