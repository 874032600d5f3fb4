"""The time that an answer is for when none is given. It is rounded, so that separate requests agree."""

import time
from collections.abc import Sequence

import numpy as np

from priorly.model.data import History
from priorly.model.model import Model

_MINUTE, _MOST_DOUBLINGS = 60, 10
_LARGEST_MOVE = 0.01
"""Of a rating, by the rounding."""
_STEEPEST = 1 / 3
"""A rating moves by less than this share of the scale for each unit in the log of the user's idle time."""


def latest_event(histories: Sequence[History]) -> float:
    """The time of the last rating or interaction, or 0."""
    times = [times for history in histories for times in (history.times, history.interactions.times) if len(times)]
    return float(np.fmax.reduce(times[0] if len(times) == 1 else np.concatenate(times), initial=0)) if times else 0.0


def step(latest: float, model: Model) -> int:
    """The seconds that the present is rounded to, for a user whose last event was at `latest`."""
    scale = model.ratings.scale
    minutes = int((time.time() - latest) * _LARGEST_MOVE / (_STEEPEST * (scale.high - scale.low)) / _MINUTE)
    return _MINUTE << min(max(minutes, 1).bit_length() - 1, _MOST_DOUBLINGS)


def present(latest: float, model: Model) -> float:
    """The start of this minute, or of a longer step for a user whose `latest` event is long past.

    It is never before that event, nor before the end of what the model was trained on.
    """
    seconds = int(now := time.time())
    rounded, minute = seconds - seconds % step(latest, model), seconds - seconds % _MINUTE
    return float(max(rounded, min(latest, now), min(model.latest_time + 1, minute)))
