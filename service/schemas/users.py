"""Users' features, and the tokens that let a browser act for one user."""

from typing import Annotated

from pydantic import Field

from priorly.model.data.features import Value
from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, Duration, Id, Moment
from priorly.service.schemas.items import FeatureName, FeatureValue

UserFeatures = Annotated[
    dict[FeatureName, FeatureValue | None],
    Field(
        max_length=limits.FEATURES_PER_ITEM,
        description="What `user.NAME` in a condition stands for. Values are as an item's. Null removes a feature.",
        examples=[{"age": 12, "region": "north"}],
    ),
]


class UserChange(Asked):
    user_id: Id | None = Field(default=None, description="If given, the same as in the path.", examples=[None])
    features: UserFeatures = {}


class DescribedUser(Answer):
    user_id: str
    features: dict[str, Value]


class TokenRequest(Asked):
    user_id: Id = Field(examples=["user-7"])
    lifetime: Duration = Field(default=3_600, le=limits.TOKEN_LIFETIME)


class Token(Answer):
    token: str = Field(description="Send it in place of a key.")
    expires_at: Moment
