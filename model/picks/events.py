"""Ratings and interactions as one log of picks: `Ratings` whose value is NaN where the pick was not rated."""

from dataclasses import replace

import numpy as np

from priorly.model.data import Dataset, History, InteractionKind, Interactions, Ints, Ratings, pair_keys


def merge(ratings: Ratings, interactions: Interactions) -> Ratings:
    """One entry a pair. A pair that is both rated and touched keeps its rating and the later time."""
    if not len(interactions):
        return ratings
    # A dismissal is no pick, and takes back a view or a purchase of that item.
    keys = pair_keys(interactions)
    interactions = interactions[~np.isin(keys, keys[interactions.kinds == InteractionKind.DISMISSED])]
    users = np.concatenate([ratings.users, interactions.users])
    items = np.concatenate([ratings.items, interactions.items])
    values = np.concatenate([ratings.values, np.full(len(interactions.items), np.nan)])
    times = np.concatenate([ratings.times, interactions.times])
    pairs = users.astype(np.int64) << 32 | items
    order = np.argsort(pairs)
    starts = run_starts(pairs[order])[:-1]
    firsts = order[starts]
    return Ratings(
        users[firsts], items[firsts], np.fmax.reduceat(values[order], starts), np.fmax.reduceat(times[order], starts)
    )


def picks_of(history: History) -> Ratings:
    """One user's picks, in no particular order."""
    ratings = Ratings(np.zeros(len(history.items), np.int32), history.items, history.values, history.times)
    return merge(ratings, replace(history.interactions, users=np.zeros(len(history.interactions), np.int32)))


def all_picks(dataset: Dataset, rng: np.random.Generator) -> Ratings:
    """Everyone's picks by user and then time, with users renumbered from 0.

    Picks without a time come first. They and ties are shuffled, so that the order of a file is not read as a sequence.
    """
    picks = merge(dataset.ratings, dataset.interactions)
    within_user = rng.random(len(picks)) / 2
    timed = ~np.isnan(picks.times)
    if timed.any():
        seconds = picks.times[timed] - picks.times[timed].min()
        within_user[timed] = 0.5 + 0.49 * (seconds + within_user[timed]) / (seconds.max() + 1)
    picks = picks[np.argsort(picks.users + within_user)]
    users = np.cumsum(np.diff(picks.users, prepend=picks.users[:1]) > 0, dtype=np.int32)
    return Ratings(users, picks.items.astype(np.int32, copy=False), picks.values, picks.times)


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal, non-negative keys begins, and where the last one ends."""
    return np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
