"""How much more often than usual each item was being picked at a given time."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, Ints

PERIODS = 48
MEMORY = 0.7
"""The share of its weight that a pick keeps from one period to the next."""
YEAR = 365 * 86_400.0


@dataclass(frozen=True)
class Trends:
    """Periods hold equal numbers of picks. `lifts[p]` uses only those up to `ends[p]`, so it never looks ahead."""

    ends: Floats
    lifts: Floats

    @classmethod
    def follow(cls, items: Ints, times: Floats, size: int) -> "Trends":
        """For the items numbered below `size`."""
        used = (items < size) & ~np.isnan(times)
        if not used.any():
            return cls(np.empty(0), np.empty((0, size), np.float32))
        items, times = items[used], times[used]
        ends = np.unique(np.sort(times)[np.linspace(0, len(times) - 1, PERIODS + 1).astype(int)[1:]])
        cells = np.searchsorted(ends, times) * size + items
        recent = np.bincount(cells, minlength=len(ends) * size).reshape(-1, size).astype(np.float32)
        shares = recent.sum(axis=0) / np.float32(len(times))
        for period in range(1, len(ends)):
            recent[period] += MEMORY * recent[period - 1]
        return cls(ends, np.log((recent + 1) / (recent.sum(axis=1, keepdims=True) * shares + 1)))

    def at(self, time: float) -> Floats | float:
        """The latest log lifts known at `time`, fading as they age."""
        period = int(self.ends.searchsorted(time)) - 1
        if period < 0:
            return 0.0
        lifts: Floats = self.lifts[period] * fade(time - self.ends[period])
        return lifts


def fade(seconds: float) -> float:
    """What is left of "lately" after this long. Whole hundredths, so that a list does not drift by the second."""
    return round(float(np.exp(-max(seconds, 0) / YEAR)), 2)
