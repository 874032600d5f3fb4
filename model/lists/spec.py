"""What is asked of a list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from priorly.model.data import Seen, Strategy
from priorly.model.data.ids import Id

Where: TypeAlias = Sequence[str | Mapping[str, Any]]
"""Conditions on features that must all hold, as `conditions.parse` reads them."""


@dataclass(frozen=True)
class ListSpec:
    """Similar items and questions read only the first four fields. Ids that are not in the catalogue are ignored."""

    n: int = 10
    where: Where = ()
    exclude: Sequence[Id] = ()
    candidates: Sequence[Id] | None = None
    strategy: Strategy = Strategy.BEST
    diversity: float = 0
    max_variance: float | None = None
    seed: int | None = None
    seen: Seen = Seen.EXCLUDE
