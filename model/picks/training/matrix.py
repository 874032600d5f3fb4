"""Picks as a weighted users × items matrix, with their sums by item."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorly.model.data import Floats, Ints, pair_keys
from priorly.model.data.events import run_starts
from priorly.model.picks.events import NO_TIME, RATED, Picks

MOST_PAIRED = 1000
"""A user's items beyond the latest so many are left out of the users × items matrix, whose cost is their square."""
RECENCY = 1.5
"""The log of the latest pick's weight over the earliest's."""


class PickSums(NamedTuple):
    """By item, but for the last."""

    users: Ints
    picks: Ints
    weights: Floats
    """The sums of the matrix's columns."""
    entries: Ints
    log_lengths: Floats
    """The sum over the column's entries of the log of their row's length."""
    timed: int
    """The number of picks that have a time."""


class PickWeights(NamedTuple):
    """A pick's weight is that of its kind, times one that falls with the share of all picks that came later."""

    by_kind: Floats
    marks: Floats
    """Quantiles of the times."""
    mean: float = 1.0

    @classmethod
    def of(cls, sample: Picks, by_kind: Floats) -> PickWeights:
        """Over the sample, the weights by time have a mean of 1."""
        times = sample.times[sample.times > NO_TIME]
        found = cls(by_kind, np.sort(times[:: max(len(times) // 10_000, 1)]))
        return found._replace(mean=float(found._recency(times).mean())) if len(times) else found

    def __call__(self, picks: Picks) -> Floats:
        weights, is_timed = self.by_kind[picks.kinds], picks.times > NO_TIME
        if len(self.marks):
            weights[is_timed] *= self._recency(picks.times[is_timed])
        return weights

    def matrix(self, size: int, picks: Picks) -> tuple[sparse.csr_array, PickSums]:
        # What people buy and view follows the seasons, but a rating states a taste that lasts.
        picked, users = pick_matrix(picks, np.where(picks.kinds == RATED, self.by_kind[RATED], self(picks)), size)
        lengths = np.diff(picked.indptr)
        entries = np.bincount(picked.indices, minlength=size)
        logs = np.bincount(picked.indices, np.log(np.repeat(lengths, lengths)), size)
        counts, timed = np.bincount(picks.items, minlength=size), int(np.count_nonzero(picks.times > NO_TIME))
        return picked, PickSums(users, counts, picked.sum(axis=0), entries, logs, timed)

    def _recency(self, times: Floats) -> Floats:
        weights = np.exp(RECENCY * self.marks.searchsorted(times) / len(self.marks)).astype(np.float32)
        return weights / np.float32(self.mean)


def pick_matrix(picks: Picks, weights: Floats, size: int) -> tuple[sparse.csr_array, Ints]:
    """The users × items matrix of each pair's largest weight, and how many users picked each item."""
    order = np.argsort(pair_keys(picks), kind="stable")
    starts = run_starts(pair_keys(picks)[order])
    latest, largest = order[starts[1:] - 1], np.maximum.reduceat(weights[order], starts[:-1])
    users, items = picks.users[latest], picks.items[latest]
    counts, ends = np.bincount(items, minlength=size), np.cumsum(np.bincount(users))
    kept = np.ones(len(users), bool)
    if np.diff(ends, prepend=0).max() > MOST_PAIRED:
        kept[np.argsort(latest)] = ends[users] - np.arange(len(users)) <= MOST_PAIRED
    return sparse.csr_array((largest[kept], (users[kept], items[kept])), (len(ends), size)), counts
