"""The rule for two ratings of one pair."""

import numpy as np

from priorly.model.data.types import Bools, Floats, Ints


def winners(keys: Ints, times: Floats, forced: Bools | None = None) -> Ints:
    """The row that stands for each key, in key order. Rows are in the order of writing.

    A forced row replaces all before it. Of the rest the latest time wins, a row with a time beats one without, and a
    tie goes to the later write.
    """
    order = np.argsort(keys, kind="stable")
    is_first = np.diff(keys[order], prepend=-1) != 0
    if is_first.all():
        return order
    starts, group, place = np.flatnonzero(is_first), np.cumsum(is_first) - 1, np.arange(len(order))
    forced = np.zeros(len(keys), bool) if forced is None else forced
    last_forced = np.maximum.reduceat(np.where(forced[order], place, -1), starts)
    standing = place >= last_forced[group]
    time = np.where(standing & ~np.isnan(times[order]), times[order], -np.inf)
    is_latest = standing & (time == np.maximum.reduceat(time, starts)[group])
    return order[np.maximum.reduceat(np.where(is_latest, place, -1), starts)]
