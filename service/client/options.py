"""The keyword options that several methods share. Each is the API's field of the same name."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, TypedDict

from priorly.model.data import Seen, Strategy
from priorly.model.data.ids import Id
from priorly.service.client.encoding import Row, Time

Visitor = Mapping[Id, float] | Mapping[str, float] | Mapping[int, float] | Iterable[Row]
"""Someone who is not stored: a rating by item, or rows of `item_id`, `rating` and perhaps `rated_at`."""
Where = Iterable[str | Mapping[str, Any]]
"""Conditions that must all hold. Each is text such as `year>=1980`, or `{"any": [...]}`."""
FeatureValues = Mapping[str, float | str | date | Iterable[str] | None]


class FilterArguments(TypedDict, total=False):
    where: Where
    exclude: Iterable[Id]


class ListArguments(FilterArguments, total=False):
    strategy: Strategy | str
    seen: Seen | str
    candidates: Iterable[Id] | None
    diversity: float
    max_variance: float | None
    seed: int | None
    boost: Iterable[Row]
    pin: Iterable[Row]
    cap: Iterable[Row]
    min_ratings: int
    scenario: str
    not_shown_for: float | str
    features: Iterable[str]
    at: Time | None


class WhomArguments(TypedDict, total=False):
    """In place of a user: a visitor's `ratings`, or a `group` of users.

    `interactions` are rows of `item_id`, `kind` and perhaps `at`: alone, with `ratings`, or on top of a user.
    """

    ratings: Visitor
    interactions: Iterable[Row]
    group: Iterable[Id]
    user_features: FeatureValues


class RecommendArguments(ListArguments, WhomArguments, total=False):
    pass


class ItemFields(TypedDict, total=False):
    title: str | None
    features: FeatureValues
    hidden: bool


class FileOptions(TypedDict, total=False):
    columns: str
    part: str
    encoding: str
    decimal: str
    skip_bad: bool
    dry_run: bool


class RatingFileOptions(FileOptions, total=False):
    scale: str
    user: Id
    from_scale: str
    kind: str
    kinds: str
    wide: bool
    unrated: str | float
    date_format: str
    restore: bool


class ItemFileOptions(FileOptions, total=False):
    types: str
    date_format: str
    hide_missing: bool


class UserFileOptions(FileOptions, total=False):
    types: str
    restore: bool


class PreviewOptions(RatingFileOptions, ItemFileOptions, total=False):
    contents: str
