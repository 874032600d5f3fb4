"""Trainings, models, keys, the scale and the status."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool

from priorly.model.data.ids import check_id
from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, ModelVersion, Moment, Number
from priorly.service.schemas.enums import Role, Status


class TrainingRequest(Asked):
    quick: StrictBool = Field(default=False, description="A rougher model, for a fraction of the work.")


class Training(Answer):
    id: int
    status: Status
    reason: str
    quick: bool
    requested_at: Moment
    started_at: Moment | None
    finished_at: Moment | None
    stage: str | None
    progress: float = Field(description="From 0 to 1.")
    attempts: int
    error: str | None = Field(description="Why it failed.")
    model_version: int | None
    notes: list[str] = Field(description="What an admin should know, such as that the ratings do not fit the scale.")


class TrainingPage(Answer):
    trainings: list[Training]
    next_cursor: str | None


class StoredModel(Answer):
    version: int
    live: bool
    created_at: Moment
    quick: bool
    ratings: int = Field(description="How many it learnt from. With none, it is a model of picks alone.")
    interactions: int | None = Field(description="How many it learnt from; null if release 0.1.0 trained it.")
    bytes: int
    damaged: bool
    report: dict[str, Any] = Field(description="Its held-out figures, the baseline's, and its learning curve.")


class Models(Answer):
    models: list[StoredModel]


class Rollback(Asked):
    version: int | None = Field(default=None, ge=1, lt=2**31, description="Unless given, the one before the live one.")


RateLimit = Annotated[
    Annotated[int, Field(ge=0, le=limits.RATE_LIMIT, strict=True)] | None,
    Field(description="Requests a minute in each API process. 0 is no limit, and null the default of the role."),
]


class KeyChange(Asked):
    rate_limit: RateLimit


class KeyRequest(Asked):
    name: Annotated[str, AfterValidator(check_id)] = Field(default="unnamed", examples=["storefront"])
    role: Role
    rate_limit: RateLimit = None


class Key(Answer):
    id: int
    name: str
    role: Role
    created_at: Moment
    rate_limit: RateLimit = None


class NewKey(Key):
    key: str = Field(description="Shown this once.")


class Keys(Answer):
    keys: list[Key]


class Scale(Asked):
    low: Number = Field(examples=[1])
    high: Number = Field(examples=[10])


class About(Answer):
    """What any client may know."""

    version: str
    role: Role = Field(description="Of the key that asked.")
    scale: Scale
    levels: list[float] | None = Field(description="The ratings to offer a user, unless the scale is continuous.")
    model_version: ModelVersion


class LiveError(Answer):
    """Predictions against the ratings that then arrived."""

    since: Moment
    ratings: int
    rmse: float
    variance_ratio: float = Field(description="Squared error over stated variance: 1 when the confidence is true.")


class ServiceStatus(Answer):
    summary: str = Field(description="How things stand, and what to do next, in words.")
    database: str
    users: int
    items: int
    ratings: int
    interactions: int
    scale: Scale
    model: StoredModel | None
    model_age_seconds: float | None
    training: Training | None = Field(description="The one that is running, or else the latest.")
    live_error: LiveError | None = Field(description="Over the last 24 hours.")
    live_error_by_hour: list[LiveError]


class Health(Answer):
    status: str = Field(examples=["ok"])
    detail: str | None = Field(default=None, exclude_if=lambda detail: detail is None, examples=[None])
