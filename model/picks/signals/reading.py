"""One user's signals, from their history to the ranker's inputs."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, InteractionKind, Ints, ModelError
from priorly.model.data.events import RECENT_INTERACTIONS, HistoryArrays
from priorly.model.numerics.compiled import compiled, stable_order
from priorly.model.picks.events import LARGEST_AMOUNT, NO_TIME, RATED
from priorly.model.picks.signals.features import candidate_features
from priorly.model.picks.signals.first_stage import FirstStage, first_stage
from priorly.model.picks.signals.history import WeighedPicks, weigh
from priorly.model.picks.signals.tables import SignalTables


class OwnPicks(NamedTuple):
    """One user's `Picks`, by time."""

    items: Ints
    times: Floats
    kinds: Ints
    values: Floats


class Reading(NamedTuple):
    picks: WeighedPicks
    stage: FirstStage
    features: Floats
    """(`ITEM_FEATURES`, candidates)."""


@compiled
def own_picks(history: HistoryArrays, size: int) -> OwnPicks:
    """The latest picks, as `Picks.of` has them, in whatever order they are given. `size` is the number of rows."""
    rated, count = len(history.items), len(history.items) + len(history.log_items)
    given = OwnPicks(np.empty(count, np.int32), np.empty(count), np.empty(count, np.int8), np.empty(count, np.float32))
    is_dismissed = np.zeros(size, np.bool_)
    for rows in (history.items, history.log_items):
        for row in rows:  # A kernel does not check its indices.
            if not 0 <= row < size:
                raise ModelError("A history has a row outside the model's items.")
    for entry in range(count - rated):
        is_dismissed[history.log_items[entry]] |= history.log_kinds[entry] == InteractionKind.DISMISSED
    keys, kept = np.empty(count), 0
    for pick in range(count):
        if pick < rated:
            row, time, kind, value = history.items[pick], history.times[pick], RATED, history.values[pick]
        else:
            entry = pick - rated
            row, time, kind = history.log_items[entry], history.log_times[entry], history.log_kinds[entry]
            if is_dismissed[row]:
                continue
            amount = history.log_amounts[entry]
            value = 1.0 if np.isnan(amount) else min(max(amount, 0.0), LARGEST_AMOUNT)
        given.items[kept], given.kinds[kept], given.values[kept] = row, kind, value
        given.times[kept], keys[kept], kept = np.fmax(time, NO_TIME), 8 * row + kind, kept + 1

    by_item = stable_order(keys[:kept])
    for place in range(kept):
        keys[place] = given.times[by_item[place]]
    by_time, count = stable_order(keys[:kept]), min(kept, RECENT_INTERACTIONS)
    picks = OwnPicks(np.empty(count, np.int32), np.empty(count), np.empty(count, np.int8), np.empty(count, np.float32))
    for place in range(count):
        pick = by_item[by_time[kept - count + place]]
        picks.items[place], picks.times[place] = given.items[pick], given.times[pick]
        picks.kinds[place], picks.values[place] = given.kinds[pick], given.values[pick]
    return picks


@compiled
def read(tables: SignalTables, picks: OwnPicks, at: float) -> Reading:
    places = np.zeros(len(tables.counts) + len(tables.added_tokens.starts) - 1, np.int32)
    weighed = weigh(tables, picks.items, picks.times, picks.kinds, picks.values, at, places)
    stage = first_stage(tables, weighed, at, places)
    return Reading(weighed, stage, candidate_features(tables, weighed, stage, at))
