"""The time kernel, by which a user's ratings are alike when they are near in time: equation (4) of docs/model.md."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from priorly.model.data import Floats, Ints

SPANS = {"30 s": 30.0, "10 min": 600.0, "6 h": 21_600.0, "4 days": 345_600.0, "2 months": 5.2e6, "2 years": 6.3e7}
SHIFT = 16
"""exp() is looked up in a table. A gap's index is its float32 bits less the last 16: 128 entries for each doubling."""


@cache
def decays() -> Floats:
    """exp(−gap / span) for each span and each entry of the table; 0 where a time is missing."""
    middles = (np.arange(1 << (31 - SHIFT), dtype=np.int32) << SHIFT) + (1 << (SHIFT - 1))
    gaps = middles.view(np.float32)
    gaps = np.where(np.isfinite(gaps), gaps, np.inf).astype(float)
    table = np.exp(-gaps / np.array(list(SPANS.values()))[:, None])
    # Subnormal numbers would slow every product that they enter.
    return np.where(table > 1e-7, table, 0).astype(np.float32)


def table_indices(gaps: Floats) -> Ints:
    return np.abs(gaps, dtype=np.float32).view(np.int32) >> SHIFT


@dataclass(frozen=True)
class TimeKernel:
    """Σ weight · exp(−|Δt| / span). It is zero between a rating with no time and any other."""

    weights: Floats

    @cached_property
    def table(self) -> Floats:
        return self.weights.astype(np.float32) @ decays()

    @cached_property
    def variance(self) -> float:
        return float(self.weights.sum())

    def between(self, left: Floats, right: Floats) -> Floats:
        return self.table.take(table_indices(left[:, None] - right), mode="clip")
