"""The library's ratings and interactions, kept in the order of their users by the rules that the service has."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Features, History, Interactions, Ints, Ratings, pair_keys
from priorly.model.data.conflicts import winners


def history_of(ratings: Ratings, interactions: Interactions, user: int, features: Features | None) -> History:
    return History.of(_of_user(ratings, user), _of_user(interactions, user), features)


def standing_ratings(new: Ratings, earlier: Ratings | None = None) -> Ratings:
    """One rating a pair. Against `earlier` ones, a new rating with no time always wins."""
    if earlier is None:
        return new[winners(pair_keys(new), new.times)]
    both = Ratings(*map(np.concatenate, zip(vars(earlier).values(), vars(new).values(), strict=True)))
    forced = np.concatenate([np.zeros(len(earlier), bool), np.isnan(new.times)])
    return both[winners(pair_keys(both), both.times, forced)]


def logged(new: Interactions, earlier: Interactions | None = None) -> Interactions:
    """One row for each user, item, kind and time. Its amounts add up within `new`, and replace that of `earlier`."""
    new, starts = _in_runs(new)
    amounts = new.amounts
    if amounts is not None:
        has_amount = np.logical_or.reduceat(~np.isnan(amounts), starts)
        amounts = np.where(has_amount, np.add.reduceat(np.nan_to_num(amounts), starts), np.nan)
    both, starts = _in_runs(replace(new[starts], amounts=amounts).joined(earlier or Interactions()))
    return both[starts]


def _in_runs(rows: Interactions) -> tuple[Interactions, Ints]:
    """By user and then time, and where each run of the same interaction starts. Its rows keep their order."""
    keys = np.array([rows.kinds, rows.items, np.nan_to_num(rows.times, nan=-1e18), rows.users])
    order = np.lexsort(keys)
    return rows[order], np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))


def _of_user[Events: (Ratings, Interactions)](events: Events, user: int) -> Events:
    start, end = np.searchsorted(events.users, np.array([user, user + 1], events.users.dtype))
    return events[start:end]
