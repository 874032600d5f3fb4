"""A history from the rows that come with a request, alone or on top of a stored one."""

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Floats, History, Interactions
from priorly.model.data.conflicts import winners

PACE = 1.0
"""The seconds between two rows that have no time, where there is room for that."""


def with_session(stored: History, session: History, at: float) -> History:
    """Rows of unknown items are left out. Those with no time happened just before `at`: ratings, then interactions."""
    usable = np.flatnonzero(session.items != UNKNOWN_ITEM)
    rated = usable[winners(session.items[usable], session.times[usable], np.isnan(session.times[usable]))]
    rated, acted = np.sort(rated), session.interactions[session.interactions.items != UNKNOWN_ITEM]
    earlier = np.concatenate([stored.times, stored.interactions.times])
    times = _timed(np.concatenate([session.times[rated], acted.times]), earlier, at)
    acted = Interactions(acted.users, acted.items, acted.kinds, times[len(rated) :], acted.amounts)
    interactions = stored.interactions.joined(acted)
    # The same item and kind at the same time is the same interaction, whether stored or sent twice.
    keys = np.array([interactions.items, interactions.kinds, np.nan_to_num(interactions.times, nan=-np.inf)])
    return History(
        np.concatenate([stored.items, session.items[rated]]),
        np.concatenate([stored.values, session.values[rated]]),
        np.concatenate([stored.times, times[: len(rated)]]),
        interactions[np.sort(np.unique(keys, axis=1, return_index=True)[1])],
        stored.features,
    )


def _timed(times: Floats, earlier: Floats, at: float) -> Floats:
    """Missing times rise strictly, end at `at`, and come after every time that lies before `at`."""
    untimed, known = np.flatnonzero(np.isnan(times)), np.concatenate([times, earlier])
    room = at - known[known < at].max(initial=-np.inf)
    step = max(min(PACE, room / (len(untimed) + 1)), 2 * abs(float(np.spacing(at))), 1e-9)
    times = times.astype(float)
    times[untimed] = at - step * np.arange(len(untimed))[::-1]
    return times
