"""One user's signals, from their picks to the ranker's inputs."""

from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, ModelError
from priorly.model.picks.events import Picks
from priorly.model.picks.signals.features import candidate_features
from priorly.model.picks.signals.first_stage import FirstStage, first_stage
from priorly.model.picks.signals.history import WeighedPicks, weigh
from priorly.model.picks.signals.tables import SignalTables


class Reading(NamedTuple):
    picks: WeighedPicks
    stage: FirstStage
    features: Floats
    """(`ITEM_FEATURES`, candidates)."""


def read(tables: SignalTables, picks: Picks, at: float) -> Reading:
    """`picks` are one user's, by time."""
    at, places = float(at), np.zeros(len(tables.counts) + len(tables.added_tokens.by_item.starts) - 1, np.int32)
    # A kernel does not check its indices.
    if len(picks) and not 0 <= picks.items.min() <= picks.items.max() < len(places):
        raise ModelError(f"A history has a row outside the model's {len(places)} items.")
    weighed = weigh(tables, picks.items, picks.times, picks.kinds, picks.values, at, places)
    stage = first_stage(tables, weighed, at, places)
    return Reading(weighed, stage, candidate_features(tables, weighed, stage, at))
