"""Check the arguments of the library's methods, and turn them into the model's types."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum

import numpy as np

from priorly.model.data import Features, FeatureType, Floats, ModelError, Scale
from priorly.model.data.ids import Id
from priorly.model.library import frames
from priorly.model.library.frames import Frame
from priorly.model.lists.spec import ListSpec, Where

type Who = Id | Mapping[Id, float] | Mapping[str, float] | Mapping[int, float] | None
"""A user's id, or a visitor: their rating of each of some items. None is a visitor who has rated nothing."""
type When = datetime | str | float | None
"""The time to predict for; None is the present."""

_WITHOUT_RATINGS = Scale(1, 5)


def spec(n: int, where: Where, exclude: Iterable[Id]) -> ListSpec:
    return ListSpec(n, [where] if isinstance(where, str | Mapping) else where, frames.read_ids(exclude, "item"))


def one_of[Word: StrEnum](words: type[Word], word: str, what: str) -> Word:
    if word not in tuple(words):
        raise ModelError(f"{what} is one of {', '.join(words)}, not {word!r}.")
    return words(word)


def times(at: When | Iterable[When]) -> Floats:
    read = frames.read_times(at if isinstance(at, Iterable) and not isinstance(at, str) else [at])
    return np.where(np.isnan(read), time.time(), read)


def moment(at: When) -> float:
    return float(times(at)[0])


def scale_of(values: Floats, given: tuple[float, float] | None) -> Scale:
    finite = values[np.isfinite(values)]
    if not given and not len(finite):
        return _WITHOUT_RATINGS
    low, high = map(float, given or (finite.min(), finite.max()))
    if not -np.inf < low < high < np.inf:
        raise ModelError(f"The scale cannot go from {low:g} to {high:g}. Give it as scale=(LOW, HIGH).")
    return Scale(low, high)


def check_ratings(values: Floats, scale: Scale, rows: Iterable[int] | None = None) -> None:
    """`rows` has each value's row in its table, where that holds interactions too."""
    if len(bad := np.flatnonzero(~((scale.low <= values) & (values <= scale.high)))):
        row = bad[0] if rows is None else list(rows)[bad[0]]
        cause = "is missing" if np.isnan(values[bad[0]]) else f"{values[bad[0]]:g} is outside the scale"
        raise ModelError(f"Row {row}: the rating {cause}. Ratings go from {scale.low:g} to {scale.high:g}.")


def checked_types(features: Iterable[Features], types: Mapping[str, FeatureType | str]) -> dict[str, FeatureType]:
    names = {name for item in features for name in item}
    for name, kind in types.items():
        if name not in names or kind not in tuple(FeatureType):
            raise ModelError(
                f"`types` maps features to one of {', '.join(FeatureType)}, and cannot map {name!r} to {kind!r}."
            )
    return {"title": FeatureType.TEXT} | {name: FeatureType(kind) for name, kind in types.items()}


def date_types(items: Frame | None) -> dict[str, FeatureType]:
    return {} if items is None else dict.fromkeys(frames.date_columns(items), FeatureType.DATE)
