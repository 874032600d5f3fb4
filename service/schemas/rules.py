"""The rules that shape a list."""

from typing import Annotated

from pydantic import BeforeValidator, Field
from pydantic_core import from_json

from priorly.model.data.answers import LARGEST_BOOST
from priorly.model.data.text import quoted
from priorly.service import limits
from priorly.service.schemas.base import Asked, Count, Id
from priorly.service.schemas.items import FeatureName, Where


class Boost(Asked):
    """Multiplies the score of the items that meet all of `where`."""

    where: Where
    by: float = Field(ge=1 / LARGEST_BOOST, le=LARGEST_BOOST, description="Below 1, it lowers them.", examples=[2])


class Pin(Asked):
    """Puts an item at a place, if it passes the list's filters and is neither hidden nor seen."""

    item_id: Id = Field(examples=["film-12"])
    place: int = Field(ge=1, lt=2**31, description="Counted from 1, over all pages.")


class Cap(Asked):
    """At most `most` entries of a page share a value of the feature."""

    feature: FeatureName = Field(examples=["genres"])
    most: Count


def _from_text(rule: object) -> object:
    if not isinstance(rule, str):
        return rule
    try:
        return from_json(rule)
    except ValueError as error:
        raise ValueError(f"a rule is an object, or one as JSON text, and {quoted(rule)} is not: {error}") from None


_IN_A_URL = "In a URL, each is written as JSON text."

Boosts = Annotated[
    list[Annotated[Boost, BeforeValidator(_from_text, json_schema_input_type=Boost | str)]],
    Field(max_length=limits.BOOSTS, description=_IN_A_URL),
]
Pins = Annotated[
    list[Annotated[Pin, BeforeValidator(_from_text, json_schema_input_type=Pin | str)]],
    Field(max_length=limits.PINS, description=_IN_A_URL),
]
Caps = Annotated[
    list[Annotated[Cap, BeforeValidator(_from_text, json_schema_input_type=Cap | str)]],
    Field(max_length=limits.CAPS, description=_IN_A_URL),
]
