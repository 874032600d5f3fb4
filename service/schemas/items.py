"""Items and their features."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainValidator, StrictBool, model_validator
from pydantic_core import from_json

from priorly.model.data import FeatureType
from priorly.model.data.date_order import DateOrder
from priorly.model.data.features import Value
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, Id, Paged
from priorly.service.schemas.values import check_feature, check_feature_name, check_title

type Condition = str | dict[str, Any]

_JSON_OBJECT = re.compile(r'\s*\{\s*"')


class AnyOf(Asked):
    """Holds if any of its conditions does. In a URL it is written as JSON text."""

    any: list[str | AnyOf] = Field(min_length=1, max_length=limits.CONDITIONS)


def _check_condition(condition: object, depth: int = 0) -> Condition:
    if isinstance(condition, str):
        if not _JSON_OBJECT.match(condition):
            return condition
        try:
            condition = from_json(condition)
        except ValueError as error:
            raise ValueError(f"{quoted(condition)} begins as JSON, but is not: {error}") from None
    parts = condition.get("any") if isinstance(condition, dict) and len(condition) == 1 else None
    if not isinstance(parts, list) or not 1 <= len(parts) <= limits.CONDITIONS:
        raise ValueError(
            f'a condition is text, or {{"any": [...]}} with 1 to {limits.CONDITIONS} conditions, '
            f"not {quoted(condition)}"
        )
    if depth == limits.CONDITION_DEPTH:
        raise ValueError(f"`any` nests at most {limits.CONDITION_DEPTH} deep")
    return {"any": [_check_condition(part, depth + 1) for part in parts]}


def _count(conditions: list[Condition]) -> int:
    return sum(1 if isinstance(condition, str) else _count(condition["any"]) for condition in conditions)


def _check_count(where: list[Condition]) -> list[Condition]:
    if (count := _count(where)) > limits.CONDITIONS:
        raise ValueError(f"there are at most {limits.CONDITIONS} conditions, those in `any` included, not {count:,}")
    return where


FeatureName = Annotated[str, AfterValidator(check_feature_name)]
FeatureValue = Annotated[Value, PlainValidator(check_feature, json_schema_input_type=float | str | bool | list[str])]
Where = Annotated[
    list[Annotated[Condition, PlainValidator(_check_condition, json_schema_input_type=str | AnyOf)]],
    Field(
        max_length=limits.CONDITIONS,
        description="Conditions that must all hold: a feature's name, one of `= != < <= > >=`, and a value. "
        '`a|b` is either value, and `{"any": [...]}` either condition.',
        examples=[["year>=1980"]],
    ),
    AfterValidator(_check_count),
]


class ItemChange(Asked):
    item_id: Id | None = Field(default=None, description="If given, the same as in the path.", examples=[None])
    title: Annotated[str, AfterValidator(check_title)] | None = Field(default=None, examples=["The Quiet Harbour"])
    features: dict[FeatureName, FeatureValue | None] | None = Field(
        default=None,
        max_length=limits.FEATURES_PER_ITEM,
        description="A number, a date, a label, a list of labels or free text under each name. Null removes a feature.",
        examples=[{"genres": ["mystery", "drama"], "year": 1987}],
    )
    hidden: StrictBool | None = Field(default=None, description="Changes only when given.", examples=[False])


class NewItem(ItemChange):
    item_id: Id = Field(examples=["film-12"])


class ItemBatch(Asked):
    items: Annotated[list[NewItem], Field(max_length=limits.BATCH)]


class ItemSearch(Paged):
    q: str = Field(
        default="",
        max_length=limits.TITLE_LENGTH,
        description="Words of the title or id. Case and accents are ignored.",
    )
    where: Where = []
    hidden: bool | None = Field(default=None, description="Only hidden items, or only visible ones.")


class Item(Answer):
    item_id: str
    title: str | None
    features: dict[str, Value]
    hidden: bool


class ItemPage(Answer):
    items: list[Item]
    next_cursor: str | None


class Feature(Answer):
    name: str
    type: str | None = Field(
        description="Null until it is set, or has a value.", examples=[kind.value for kind in FeatureType]
    )
    filter_only: bool


class Features(Answer):
    features: list[Feature]


class FeatureChange(Asked):
    """Only what is given changes."""

    type: FeatureType | None = Field(default=None, description="Stored values are converted.", examples=["number"])
    date_format: DateOrder | None = Field(
        default=None, description="With the type `date`, where stored dates leave the order open.", examples=[None]
    )
    filter_only: StrictBool | None = Field(
        default=None, description="Whether the model ignores it, as it should a price or a stock count."
    )

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.date_format and self.type is not FeatureType.DATE:
            raise ValueError('date_format goes with "type": "date"')
        if self.type is None and self.filter_only is None:
            raise ValueError("give type, filter_only or both")
        return self
