"""What is learnt from, and what is held out. Nothing of the second may show in the first."""

from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import UNKNOWN_ITEM, Dataset, Events, ModelError, Ratings, pair_keys
from priorly.model.data.splits import random_split, time_split
from priorly.model.numerics.shards import NO_SHARDS, Shards

FEWEST_KNOWN = 50
FEWEST_HELD_OUT = 10


@dataclass(frozen=True)
class TrainTestSplit:
    """Held-out ratings come by ascending user. They may be by users that `known` lacks, and of `UNKNOWN_ITEM`."""

    known: Dataset
    held_out: Ratings
    rest: Shards[Events] = NO_SHARDS
    """Where `known` is a sample of the users, the others. They are learnt from, and none of them is scored."""

    def __post_init__(self) -> None:
        known, held = len(self.known.ratings), len(self.held_out)
        if known < FEWEST_KNOWN or held < FEWEST_HELD_OUT:
            raise ModelError(
                f"There are too few ratings to evaluate: {known:,} to learn from and {held:,} to score, "
                f"where at least {FEWEST_KNOWN} and {FEWEST_HELD_OUT} are needed."
            )

    @staticmethod
    def is_possible(ratings: int, share: float) -> bool:
        """Whether so many ratings are enough to hold this share of them out."""
        held = int(share * ratings)
        return held >= FEWEST_HELD_OUT and ratings - held >= FEWEST_KNOWN

    @classmethod
    def at_random(cls, dataset: Dataset, share: float, seed: int = 0) -> TrainTestSplit:
        return cls.against(dataset, dataset.ratings[random_split(dataset.ratings, share, seed)])

    @classmethod
    def by_time(cls, dataset: Dataset, share: float, seed: int = 0) -> TrainTestSplit:
        """Hold out each user's latest ratings, and forget what they viewed from the first of those on."""
        ratings, seen = dataset.ratings, dataset.interactions
        held = ratings[time_split(ratings, share, seed)]
        if len(held) < FEWEST_HELD_OUT and (untimed := int(np.isnan(ratings.times).sum())):
            raise ModelError(
                f"A split by time needs ratings with times, and {untimed:,} of the {len(ratings):,} have none. "
                "Import them with their times, or split at random."
            )
        ends = np.full(max(ratings.users.max(initial=0), seen.users.max(initial=0)) + 1, np.inf)
        np.minimum.at(ends, held.users, held.times)
        return cls.against(replace(dataset, interactions=seen[~(seen.times >= ends[seen.users])]), held)

    @classmethod
    def against(cls, dataset: Dataset, held_out: Ratings) -> TrainTestSplit:
        """Whatever `dataset` holds of a held-out pair, a rating or an interaction, is left out of it."""
        ratings, seen = dataset.ratings, dataset.interactions
        pairs = pair_keys(held_out[held_out.items != UNKNOWN_ITEM])
        ratings = ratings[~np.isin(pair_keys(ratings), pairs)]
        if len(held_out) and not len(ratings):
            raise ModelError("The ratings to score include every stored rating, which leaves none to learn from.")
        known = replace(dataset, ratings=ratings, interactions=seen[~np.isin(pair_keys(seen), pairs)])
        return cls(known, held_out[np.argsort(held_out.users, kind="stable")])
