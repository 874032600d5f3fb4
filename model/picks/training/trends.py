"""How much more often than usual each item was being picked, period by period."""

from functools import partial

import numpy as np

from priorly.model.data import Floats, Ints
from priorly.model.numerics.shards import Shards
from priorly.model.numerics.top import top
from priorly.model.picks.events import NO_TIME, Picks
from priorly.model.picks.signals.tables import TREND_DECAYS, TREND_STEP, TrendTable

PERIODS, FEWEST_PICKS = 256, 50
"""There are fewer periods where one would hold fewer picks than this."""
CELLS = 8_000_000
"""The most periods × items. Only the most picked items are followed."""
LEADERS = 128


def follow_trends(sample: Picks, rest: Shards[Picks], ranks: Ints, rows: Ints) -> TrendTable:
    """From the picks that have times. `ranks` has each row's rank, and `rows` the row of each rank that was picked."""
    times = np.sort(sample.times[sample.times > NO_TIME])
    periods = min(PERIODS, len(times) // FEWEST_PICKS)
    if not periods:
        return TrendTable.empty()
    ends = np.unique(times[np.linspace(0, len(times) - 1, periods + 1).astype(int)[1:]])
    ends[-1] = max([ends[-1], *rest.each(_latest_time)])
    size = min(len(rows), CELLS // len(ends))
    by_period = rest.sum_with(sample, partial(_count, ends, np.minimum(ranks, size), size))
    shares = (by_period.sum(axis=0)[:size] / by_period.sum()).astype(np.float32)
    decays = np.array(TREND_DECAYS, np.float32)[:, None]
    recent, totals = np.zeros((len(decays), size), np.float32), np.zeros_like(decays)
    lifts, leaders = np.empty((len(ends), size, len(decays)), np.int8), []
    for period, picked in enumerate(by_period):
        recent = decays * recent + picked[:size].astype(np.float32)
        recent[recent < 1e-6] = 0  # Subnormal numbers are many times slower.
        totals = decays * totals + int(picked.sum())
        lifts[period] = np.rint(np.log((recent + 0.3) / (totals * shares + 0.3)) / TREND_STEP).clip(-127, 127).T
        leaders.append(rows[top(recent[0] + 0.25 * recent[1], LEADERS)])
    return TrendTable.of(ends, lifts, np.array(leaders))


def _latest_time(picks: Picks) -> float:
    return float(picks.times.max(initial=NO_TIME))


def _count(ends: Floats, columns: Ints, size: int, picks: Picks) -> Ints:
    """(periods, `size` + 1). `columns` has each item's column: the last is for all that are not followed."""
    picks = picks[picks.times > NO_TIME]
    periods = ends[:-1].searchsorted(picks.times)
    # A user counts once for an item in a period, so that nobody makes a trend alone.
    triples = np.sort((picks.users.astype(np.int64) * len(ends) + periods) * len(columns) + picks.items)
    periods, items = np.divmod(triples[np.diff(triples, prepend=-1) > 0] % (len(ends) * len(columns)), len(columns))
    cells = np.bincount(periods * (size + 1) + columns[items], minlength=len(ends) * (size + 1))
    return cells.reshape(len(ends), -1).astype(np.int32)
