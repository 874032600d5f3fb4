"""What is picked unusually often lately. It needs no training: a bounded sample of the latest picks is enough.

"Lately" is counted back from the latest pick and not from the clock, so imported old data has trends too.
"""

import numpy as np

from priorly.model.data import Floats
from priorly.model.data.times import DAY
from priorly.model.lists.demand import Pace, PickSample, PickSource

SAMPLE = 50_000
"""The most picks that are read for lately, and again for what is usual."""
LATELY = 2 * DAY
FEWEST_LATELY = 50
"""On a quiet shop, lately reaches back until it holds so many picks."""
LARGEST_SHARE = 0.25
"""On a young shop, lately is at most this share of all picks, so that there is something to compare it with."""
MOST_OF_A_USER, MOST_READS = 500, 4
"""A user's picks beyond the latest so many are left out of a sample, and earlier picks are read in their place."""
BY_CHANCE = 2
"""The standard deviations above its usual pace that an item may lie without trending."""


def measure_pace(source: PickSource, before: float = np.inf) -> Pace:
    """How many users picked each item lately, and its share of the picks before that."""
    sample, is_all = _read(source, before)
    if not len(times := sample.times):
        return Pace(sample.items, sample.items, times)
    count = max(int(np.count_nonzero(times > times[0] - LATELY)), FEWEST_LATELY)
    start = times[min(count, int(np.ceil(LARGEST_SHARE * len(times))) if is_all else len(times)) - 1]
    items, users = np.unique(sample.take(times >= start).distinct_items(), return_counts=True)

    # Earlier picks are counted in periods as long as lately, so that what the same users buy every week is usual.
    end = min(start, times[0] - LATELY)
    earlier, _ = _read(source, end)
    picked = np.sort(earlier.distinct_items((end - earlier.times) // (times[0] - end)))
    return Pace(items, users, (picked.searchsorted(items, "right") - picked.searchsorted(items)) / max(len(picked), 1))


def trending_scores(pace: Pace | None, popularity: Floats) -> Floats:
    """For each row: its popularity, from 0 to 1, plus the standard deviations by which it beats its usual pace.

    What is usual is the larger of its share of earlier picks and its share of all picks. The square root gives a count
    the same spread whatever its mean, and with 1 added, three picks of an unknown item are still chance.
    """
    scores: Floats = popularity.astype(float) / popularity.max(initial=1e-9)
    if pace is not None:
        shares = np.maximum(pace.usual_shares, popularity[pace.items] / popularity.sum(dtype=float))
        deviations = 2 * (np.sqrt(pace.users + 1) - np.sqrt(shares * pace.users.sum() + 1))
        scores[pace.items] += np.maximum(deviations - BY_CHANCE, 0)
    return scores


def _read(source: PickSource, before: float) -> tuple[PickSample, bool]:
    """The latest picks, and whether they are all there are."""
    sample = source.latest(before, 0)
    for _ in range(MOST_READS):
        more = source.latest(before, SAMPLE)
        if is_all := len(more.times) < SAMPLE:
            sample = _bounded(PickSample.joined(sample, more))
            break
        # The limit may have cut through the picks of one moment, and which of them were read is arbitrary.
        before = more.times[-1]
        sample = _bounded(PickSample.joined(sample, more.take(more.times > before)))
        if len(sample.times) >= SAMPLE // 2:
            break
    return sample, is_all


def _bounded(sample: PickSample) -> PickSample:
    order = np.argsort(sample.users, kind="stable")
    users, is_kept = sample.users[order], np.ones(len(order), bool)
    is_kept[order[MOST_OF_A_USER:]] = users[MOST_OF_A_USER:] != users[:-MOST_OF_A_USER]
    return sample.take(is_kept)
