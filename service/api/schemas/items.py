"""Items and their features."""

from typing import Annotated

from pydantic import AfterValidator, Field, PlainValidator, StrictBool

from priorly.service import limits
from priorly.service.api.schemas.base import Answer, Asked, Id, Paged
from priorly.service.values import Value, check_feature, check_feature_name, check_title

FeatureName = Annotated[str, AfterValidator(check_feature_name)]
FeatureValue = Annotated[Value, PlainValidator(check_feature, json_schema_input_type=float | str | bool | list[str])]
Where = Annotated[
    list[str],
    Field(
        max_length=limits.CONDITIONS,
        description="Conditions that must all hold: a feature's name, one of `= != < <= > >=`, and a value.",
        examples=[["year>=1980"]],
    ),
]


class ItemChange(Asked):
    item_id: Id | None = Field(default=None, description="If given, the same as in the path.", examples=[None])
    title: Annotated[str, AfterValidator(check_title)] | None = Field(default=None, examples=["The Quiet Harbour"])
    features: dict[FeatureName, FeatureValue | None] | None = Field(
        default=None,
        max_length=limits.FEATURES_PER_ITEM,
        description="A number, a label, a list of labels or free text under each name. Null removes a feature.",
        examples=[{"genres": ["mystery", "drama"], "year": 1987}],
    )
    hidden: StrictBool | None = Field(default=None, description="Changes only when given.", examples=[False])


class NewItem(ItemChange):
    item_id: Id = Field(examples=["film-12"])


class ItemBatch(Asked):
    items: Annotated[list[NewItem], Field(max_length=limits.BATCH)]


class ItemSearch(Paged):
    q: str = Field(default="", max_length=limits.TITLE_LENGTH, description="Words of the title or id, in any case.")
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
    type: str = Field(examples=["number", "label", "labels", "text"])
    filter_only: bool


class Features(Answer):
    features: list[Feature]


class FeatureChange(Asked):
    filter_only: StrictBool = Field(description="Whether the model ignores it, as it should a price or a stock count.")
