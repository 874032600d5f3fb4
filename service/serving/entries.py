"""Predictions as the contract's fields. They are plain dictionaries, since there may be 10,000 in an answer."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from priorly.model.data import UNKNOWN_ITEM, Ints
from priorly.model.ratings.model import Predictions
from priorly.service.schemas.enums import Basis
from priorly.service.serving.people import Person
from priorly.service.serving.view import View

Entry: TypeAlias = dict[str, Any]


def _basis(view: View, row: int, user_ratings: int, item_ratings: int) -> str:
    if view.version is None:
        return Basis.NO_MODEL
    if not item_ratings:
        return Basis.UNKNOWN_ITEM if row == UNKNOWN_ITEM else Basis.NEW_ITEM
    return Basis.PERSONAL if user_ratings else Basis.NEW_USER


def prediction_entries(
    view: View, people: Sequence[Person], rows: Ints, names: Sequence[str], predictions: Predictions
) -> list[Entry]:
    """One entry for each person, row and item's name."""
    p = predictions
    numbers = (p.rating, p.variance, p.noise_variance, p.low, p.high, p.p_like, rows, view.item_counts[rows])
    entries: list[Entry] = []
    for person, name, rating, variance, noise, low, high, p_like, row, item_ratings in zip(
        people, names, *(column.tolist() for column in numbers), strict=True
    ):
        user_ratings = 0 if view.version is None else len(person.history.items)
        entries.append(
            {
                "user_id": person.name,
                "item_id": name,
                "rating": rating,
                "variance": variance,
                "noise_variance": noise,
                "low": low,
                "high": high,
                "p_like": p_like,
                "user_ratings": user_ratings,
                "item_ratings": item_ratings,
                "basis": _basis(view, row, user_ratings, item_ratings),
            }
        )
    if p.probabilities is not None and (levels := view.model.ratings.levels) is not None:
        ratings = levels.tolist()
        for entry, chances in zip(entries, p.probabilities.tolist(), strict=True):
            entry["distribution"] = [
                {"rating": rating, "probability": chance} for rating, chance in zip(ratings, chances, strict=True)
            ]
    return entries
