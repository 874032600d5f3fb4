"""Large data is a sample of whole users in memory, and the rest in shards of users on disk.

Whatever is learnt for each item is a sum over both. The few numbers that hold for all items need only the sample.
"""

from dataclasses import replace

import numpy as np

from priorly.model.data import Dataset, Events, Interactions, Ints, Ratings
from priorly.model.numerics.on_disk import OnDisk
from priorly.model.numerics.shards import Shards

SAMPLE_ROWS, SHARD_ROWS = 3_000_000, 1_000_000
"""About the most ratings and interactions in the sample, and in one shard."""


def deal_users(sizes: Ints) -> list[Ints]:
    """From each user's number of rows: the users of the sample, and then those of each shard, each part ascending."""
    # One huge account must not be the whole sample.
    sizes = np.minimum(sizes, SAMPLE_ROWS // 10)
    if sizes.sum() <= SAMPLE_ROWS:
        return [np.arange(len(sizes))]
    order = np.random.default_rng(0).permutation(len(sizes))
    beyond = np.maximum(sizes[order].cumsum() - SAMPLE_ROWS, 0)
    return [np.sort(part) for part in np.split(order, np.flatnonzero(np.diff(-beyond // SHARD_ROWS)) + 1)]


def split_off_shards(dataset: Dataset, like: Shards[Events]) -> tuple[Dataset, Shards[Events]]:
    """For data that is all in memory. The shards go to the executor of `like`."""
    ratings, interactions = dataset.ratings, dataset.interactions
    if len(ratings) + len(interactions) <= SAMPLE_ROWS:
        return dataset, like
    dealt = deal_users(np.bincount(np.concatenate([ratings.users, interactions.users])))
    homes = np.empty(sum(map(len, dealt)), np.int16)
    for place, users in enumerate(dealt):
        homes[users] = place
    rated, acted = (
        np.split(np.argsort(own, kind="stable"), np.bincount(own, minlength=len(dealt)).cumsum()[:-1])
        for own in (homes[ratings.users], homes[interactions.users])
    )
    rest = [OnDisk(Events(ratings[rows], interactions[log])) for rows, log in zip(rated[1:], acted[1:], strict=True)]
    return dataset.with_events(Events(ratings[rated[0]], interactions[acted[0]])), like.like(rest)


def ratings_of(sample: Dataset, rest: Shards[Events]) -> tuple[Dataset, Shards[Events]]:
    """For a model of ratings alone. Where most rows are interactions, its sample takes in the first shards too."""
    counts = np.array(list(rest.each(_count_ratings)), np.int64)
    rated = np.flatnonzero(counts)
    is_taken = counts[rated].cumsum() <= SAMPLE_ROWS - len(sample.ratings)
    is_taken[:1] |= not len(sample.ratings)
    ratings = sample.ratings.joined(*rest.take(rated[is_taken]).each(_ratings))
    return replace(sample, ratings=ratings, interactions=Interactions()), rest.take(rated[~is_taken])


def _count_ratings(events: Events) -> int:
    return len(events.ratings)


def _ratings(events: Events) -> Ratings:
    return events.ratings
