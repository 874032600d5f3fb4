"""Scenarios in memory: which variant a user gets, and what it makes of a request."""

import hashlib
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection

from priorly.service.errors import Invalid
from priorly.service.schemas.lists import ListOptions
from priorly.service.schemas.scenarios import Variant
from priorly.service.store import scenarios, state
from priorly.service.store.scenarios import ScenarioRow

_VARIANTS = TypeAdapter(list[Variant])


def encode_variants(variants: list[Variant]) -> str:
    """Variants that mean the same give the same text."""
    return _VARIANTS.dump_json(variants, exclude_defaults=True).decode()


def decode_variants(row: ScenarioRow) -> list[Variant]:
    return _VARIANTS.validate_json(row.variants)


class Assignment(NamedTuple):
    """One variant of a scenario."""

    scenario: str
    revision: int
    number: int
    name: str
    options: Mapping[str, Any]
    """Only those that the variant sets."""

    def apply[Options: ListOptions](self, request: Options) -> Options:
        """The request's `where` adds to the variant's, and its other options win."""
        if not self.options:
            return request
        given = request.model_fields_set
        update = {name: value for name, value in self.options.items() if name not in given or name == "where"}
        if "where" in update:
            update["where"] = [*update["where"], *request.where]
        return request.model_copy(update=update) if update else request


class _Split(NamedTuple):
    variants: Sequence[Assignment]
    bounds: Sequence[float]
    """The running sum of their shares."""

    @classmethod
    def of(cls, row: ScenarioRow) -> _Split:
        variants = decode_variants(row)
        options = [{name: getattr(one.options, name) for name in one.options.model_fields_set} for one in variants]
        assignments = [
            Assignment(row.name, row.revision, number, variant.name, options[number])
            for number, variant in enumerate(variants)
        ]
        return cls(assignments, list(accumulate(variant.share for variant in variants)))


@dataclass(frozen=True)
class SavedScenarios:
    """All of them, at one revision."""

    revision: int = -1
    splits: Mapping[str, _Split] = field(default_factory=dict)

    @classmethod
    def read(cls, snapshot: Connection) -> SavedScenarios:
        splits = {row.name: _Split.of(row) for row in scenarios.every(snapshot)}
        return cls(state.shared_revisions(snapshot).scenarios, splits)

    def assign(self, scenario: str, user: str | None) -> Assignment:
        """With no user, as for a visitor or a group, it is the first variant."""
        if (split := self.splits.get(scenario)) is None:
            raise Invalid(f"There is no scenario {scenario!r}. An admin saves one with PUT /v1/admin/scenarios/NAME.")
        if user is None or len(split.variants) == 1:
            return split.variants[0]
        lot = int.from_bytes(hashlib.sha256(f"{scenario}\n{user}".encode()).digest()[:6]) / 2**48
        return split.variants[bisect(split.bounds, lot * split.bounds[-1])]

    def resolve[Options: ListOptions](self, request: Options, user: str | None) -> tuple[Options, Assignment | None]:
        """The request with its scenario's options, if it names one."""
        if request.scenario is None:
            return request, None
        assignment = self.assign(request.scenario, user)
        return assignment.apply(request), assignment
