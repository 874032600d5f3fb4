"""How much more often than usual each item was being picked, period by period."""

import numpy as np

from priorly.model.data import Floats, Ints, packed_pairs
from priorly.model.numerics.top import top
from priorly.model.picks.signals.tables import TREND_DECAYS, TREND_STEP, TrendTable

PERIODS, FEWEST_PICKS = 256, 50
"""There are fewer periods where one would hold fewer picks than this."""
CELLS = 8_000_000
"""The most periods × items. Only the most picked items are followed."""
LEADERS = 128


def follow_trends(users: Ints, ranks: Ints, times: Floats, rows: Ints) -> TrendTable:
    """From picks that have times. `rows` has the row of each rank that was picked."""
    periods = min(PERIODS, len(times) // FEWEST_PICKS)
    if not periods:
        return TrendTable.empty()
    order = np.argsort(times, kind="stable")
    users, ranks, times = users[order], ranks[order], times[order]
    ends = np.unique(times[np.linspace(0, len(times) - 1, periods + 1).astype(int)[1:]])
    size = min(len(rows), CELLS // len(ends))
    # A user counts once for an item in a period, so that nobody makes a trend alone.
    pairs = np.split(packed_pairs(users, ranks), times.searchsorted(ends[:-1], "right"))
    by_period = [np.unique(part).astype(np.int32) for part in pairs]
    ranks = np.concatenate(by_period)
    shares = (np.bincount(ranks, minlength=size)[:size] / len(ranks)).astype(np.float32)
    decays = np.array(TREND_DECAYS, np.float32)[:, None]
    recent, totals = np.zeros((len(decays), size), np.float32), np.zeros_like(decays)
    lifts, leaders = np.empty((len(ends), size, len(decays)), np.int8), []
    for period, picked in enumerate(by_period):
        recent = decays * recent + np.bincount(picked, minlength=size)[:size].astype(np.float32)
        recent[recent < 1e-6] = 0  # Subnormal numbers are many times slower.
        totals = decays * totals + len(picked)
        lifts[period] = np.rint(np.log((recent + 0.3) / (totals * shares + 0.3)) / TREND_STEP).clip(-127, 127).T
        leaders.append(rows[top(recent[0] + 0.25 * recent[1], LEADERS)])
    return TrendTable.of(ends, lifts, np.array(leaders))
