"""The library's ratings and interactions, kept in the order of their users by the rules that the service has."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from priorly.model.data import Features, History, Interactions, Ints, Ratings, pair_keys
from priorly.model.data.conflicts import winners
from priorly.model.data.events import interaction_order, run_starts


def history_of(ratings: Ratings, interactions: Interactions, user: int, features: Features | None) -> History:
    return History.of(_of_user(ratings, user), _of_user(interactions, user), features)


def standing_ratings(new: Ratings) -> Ratings:
    """One rating a pair."""
    return new[winners(pair_keys(new), new.times)]


def with_ratings(earlier: Ratings, new: Ratings) -> Ratings:
    """A new rating with no time always wins."""

    def settle(theirs: Ratings) -> Ratings:
        both, forced = theirs.joined(new), np.concatenate([np.zeros(len(theirs), bool), np.isnan(new.times)])
        return both[winners(pair_keys(both), both.times, forced)]

    return _with_users_rewritten(earlier, new.users, settle)


def logged(new: Interactions) -> Interactions:
    """One row for each user, item, kind and time, whose amounts add up."""
    new, starts = _in_runs(new)
    amounts = new.amounts
    if amounts is not None:
        has_amount = np.logical_or.reduceat(~np.isnan(amounts), starts)
        amounts = np.where(has_amount, np.add.reduceat(np.nan_to_num(amounts), starts), np.nan)
    return replace(new[starts], amounts=amounts)


def with_interactions(earlier: Interactions, new: Interactions) -> Interactions:
    """A new interaction's amount replaces that of the same one in `earlier`."""

    def settle(theirs: Interactions) -> Interactions:
        both, starts = _in_runs(logged(new).joined(theirs))
        return both[starts]

    return _with_users_rewritten(earlier, new.users, settle) if len(earlier) else logged(new)


def _with_users_rewritten[Rows: (Ratings, Interactions)](
    rows: Rows, users: Ints, rewrite: Callable[[Rows], Rows]
) -> Rows:
    """Only these users' rows are sorted again, so a few new rows cost little more than a copy of the others."""
    if not len(users := np.unique(users).astype(rows.users.dtype)):
        return rows
    starts: list[int] = rows.users.searchsorted(users).tolist()
    ends: list[int] = rows.users.searchsorted(users, "right").tolist()
    theirs = rewrite(rows[np.concatenate(list(map(np.arange, starts, ends, strict=True)))])
    bounds: list[int] = run_starts(theirs.users).tolist()
    parts = [rows[: starts[0]]]
    for (first, last), end, start in zip(pairwise(bounds), ends, [*starts[1:], len(rows)], strict=True):
        parts += theirs[first:last], rows[end:start]
    return parts[0].joined(*parts[1:])


def _in_runs(rows: Interactions) -> tuple[Interactions, Ints]:
    """By user and then time, and where each run of the same interaction starts. Its rows keep their order."""
    rows = rows[interaction_order(rows.users, rows.times, rows.items, rows.kinds)]
    is_first = np.arange(len(rows)) == 0
    for column in (rows.users, np.fmax(rows.times, -np.inf), rows.items, rows.kinds):
        is_first[1:] |= column[1:] != column[:-1]
    return rows, np.flatnonzero(is_first)


def _of_user[Events: (Ratings, Interactions)](events: Events, user: int) -> Events:
    start, end = np.searchsorted(events.users, np.array([user, user + 1], events.users.dtype))
    return events[start:end]
