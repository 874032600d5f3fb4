"""How much more often than usual each item was being picked at a given time."""

from dataclasses import dataclass

import numpy as np

from priorly.model.data import Floats, Ints

PERIODS = 256
DECAYS = np.array([[0.6], [0.94]], np.float32)
"""The share of its weight that a pick keeps from one period to the next, in a quick trend and a slow one."""
RECENT_SHARE = 0.05
STEP = 0.04
YEAR = 365 * 86_400.0


@dataclass(frozen=True)
class Trends:
    """Periods hold equal numbers of picks. `lifts[p]` uses only those up to `ends[p]`, so it never looks ahead."""

    ends: Floats
    lifts: Ints
    """(periods, decays, items): the log of picks made over picks expected, in units of `STEP`."""

    @classmethod
    def follow(cls, items: Ints, times: Floats, size: int) -> "Trends":
        """For the items numbered below `size`."""
        used = (items < size) & ~np.isnan(times)
        if not used.any():
            return cls(np.empty(0), np.empty((0, len(DECAYS), size), np.int8))
        items, times = items[used], times[used]
        ends = np.unique(np.sort(times)[np.linspace(0, len(times) - 1, PERIODS + 1).astype(int)[1:]])
        cells = np.searchsorted(ends, times) * size + items
        picked = np.bincount(cells, minlength=len(ends) * size).reshape(-1, 1, size).astype(np.float32)
        shares = picked.sum(axis=0) / np.float32(len(times))
        recent = picked.repeat(len(DECAYS), axis=1)
        for period in range(1, len(ends)):
            recent[period] += DECAYS * recent[period - 1]
        lifts = np.log((recent + 1) / (recent.sum(axis=2, keepdims=True) * shares + 1))
        return cls(ends, np.rint(lifts / STEP).clip(-127, 127).astype(np.int8))

    def at(self, time: float) -> Floats | float:
        """The latest log lifts known at `time`, fading as they age."""
        period = int(self.ends.searchsorted(time)) - 1
        if period < 0:
            return 0.0
        lifts: Floats = self.lifts[period] * np.float32(STEP * fade(time - self.ends[period]))
        return lifts


def recent_counts(items: Ints, times: Floats, size: int) -> Ints:
    """How many of the latest `RECENT_SHARE` of the timed picks each item has."""
    timed = times[~np.isnan(times)]
    since = np.quantile(timed, 1 - RECENT_SHARE) if len(timed) else np.inf
    return np.bincount(items[times > since], minlength=size)


def fade(seconds: float) -> float:
    """The weight of something this old. It is rounded to hundredths, so that a list does not change by the second."""
    return round(float(np.exp(-max(seconds, 0) / YEAR)), 2)
