"""Scenarios, and the results of their experiments."""

import math
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from priorly.service import limits
from priorly.service.schemas.base import Answer, Asked, Count, Id, Moment
from priorly.service.schemas.lists import ListChoices

Goal = Literal["viewed", "wanted", "consumed", "liked"]


class ScenarioOptions(ListChoices):
    n: Count = 10


class Variant(Asked):
    name: Id
    share: float = Field(ge=1e-4, le=1, description="Of the users. The shares add up to 1.")
    options: ScenarioOptions = ScenarioOptions()


class ScenarioChange(Asked):
    """Either `options`, or `variants` for an experiment."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"options": {"n": 5, "strategy": "safe"}}]})

    options: ScenarioOptions | None = None
    variants: Annotated[list[Variant], Field(min_length=1, max_length=limits.VARIANTS)] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.options is None) == (self.variants is None):
            raise ValueError("give either options or variants")
        if len({variant.name for variant in self.as_variants()}) < len(self.as_variants()):
            raise ValueError("each variant needs a name of its own")
        # Three shares of 0.33 will do.
        if abs((total := math.fsum(variant.share for variant in self.as_variants())) - 1) > 0.011:
            raise ValueError(f"the variants' shares must add up to 1, not {total:g}")
        return self

    def as_variants(self) -> list[Variant]:
        return self.variants or [Variant(name="default", share=1, options=self.options or ScenarioOptions())]


class Scenario(Answer):
    name: str
    variants: list[Variant]
    changed_at: Moment = Field(description="When the variants last changed. Results count from then.")


class Scenarios(Answer):
    scenarios: list[Scenario]


class ResultsQuery(Asked):
    goal: Goal = Field(default="consumed", description="A kind of interaction, or a rating in the scale's top quarter.")


class VariantResult(Answer):
    name: str
    users: int = Field(description="Who were shown one of its lists.")
    lists: int
    rate: float = Field(description="The share of its users who reached the goal through one of its lists; 0 of none.")
    low: float = Field(description="The lower end of a 95% interval that holds however often it is looked at.")
    high: float


class ExperimentResults(Answer):
    goal: Goal
    since: Moment
    winner: str | None = Field(description="Null until the evidence is enough.")
    variants: list[VariantResult]
