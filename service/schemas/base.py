"""The types that all schemas are made of."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from priorly.model.data.ids import ID_LENGTH, check_id
from priorly.service import limits
from priorly.service.durations import read_duration
from priorly.service.schemas.values import parse_time

_IdText = Annotated[str, Field(min_length=1, max_length=ID_LENGTH)]

Id = Annotated[str, BeforeValidator(check_id, json_schema_input_type=_IdText | int)]
Time = Annotated[
    float,
    BeforeValidator(parse_time, json_schema_input_type=str | float),
    Field(description="ISO 8601 (UTC if no zone is given) or epoch seconds."),
]
Duration = Annotated[
    float,
    Field(gt=0, allow_inf_nan=False, description="Seconds, or a number with s, m, h, d or w.", examples=["30m"]),
    BeforeValidator(read_duration, json_schema_input_type=str | float),
]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Moment = Annotated[
    datetime,
    BeforeValidator(lambda value: datetime.fromtimestamp(value, UTC) if isinstance(value, int | float) else value),
]
"""A time in an answer."""
Count = Annotated[int, Field(ge=1, le=limits.PAGE)]
Cursor = Annotated[str | None, Field(description="The `next_cursor` of the page before.")]
ModelVersion = Annotated[int | None, Field(description="The model that answered; null before the first.")]


class Asked(BaseModel):
    """What a client sends. A misspelt field is an error, since ignoring it would give a wrong answer in silence."""

    model_config = ConfigDict(extra="forbid")


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Paged(Asked):
    limit: Count = 100
    cursor: Cursor = None


class Counts(Answer):
    """What a batch did. The three add up to its number of rows."""

    created: int
    updated: int
    unchanged: int


class EventCounts(Counts):
    """What a batch of ratings or interactions did. The first three add up to its number of rows."""

    deleted: int = Field(description="Of the unchanged, those not applied since a deletion came after them.")


class ProblemPart(Answer):
    detail: str
    index: int | None = Field(default=None, description="The row of a batch, from 0.")
    field: str | None = None


class Problem(Answer):
    """An RFC 9457 problem document."""

    type: str = Field(examples=["urn:priorly:invalid-input"])
    title: str
    status: int
    detail: str = Field(examples=["ratings[1].rating: Input should be a valid number"])
    errors: list[ProblemPart] = []
