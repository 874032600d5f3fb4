"""Held-out picks: what a model may learn from, and when each user is asked for a list."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.model.data import Dataset, Events, Floats, History, InteractionKind, Ints, ModelError, pair_keys
from priorly.model.data.cases import LONG_AFTER, rows_by_user
from priorly.model.evaluation.split import FEWEST_HELD_OUT, FEWEST_KNOWN
from priorly.model.lists.demand import PickSample
from priorly.model.numerics.shards import NO_SHARDS, Shards


class PickCase(NamedTuple):
    """One user: what they had done by `at`, and the `items` that they then picked, at `times`."""

    user: int
    history: History
    at: float
    items: Ints
    times: Floats


@dataclass(frozen=True)
class PickSplit:
    known: Dataset
    """What the model is trained on."""
    held_out: PickSample
    past: Dataset
    """What histories and trends are read from, each as it was when its list is asked for."""
    is_by_time: bool
    share: float
    seed: int
    rest: Shards[Events] = NO_SHARDS
    """Where `known` is a sample of the users, what is known of the others. None of them is scored."""

    def __post_init__(self) -> None:
        if self.known_picks < FEWEST_KNOWN or len(self.held_out.items) < FEWEST_HELD_OUT:
            hint = " Where many have the same time, split at random." * self.is_by_time
            raise ModelError(
                f"There are too few ratings and interactions to evaluate: {self.known_picks:,} to learn from and "
                f"{len(self.held_out.items):,} to score, where at least {FEWEST_KNOWN} and {FEWEST_HELD_OUT} are "
                f"needed.{hint}"
            )

    @property
    def description(self) -> str:
        return f"{'the latest' if self.is_by_time else 'a random'} {100 * self.share:g}%"

    @property
    def known_picks(self) -> int:
        known = self.known
        return len(known.ratings) + int(np.count_nonzero(known.interactions.kinds != InteractionKind.DISMISSED))

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        share: float,
        seed: int = 0,
        *,
        by_time: bool | None = None,
        rest: Shards[Events] = NO_SHARDS,
    ) -> PickSplit:
        """Unless told, it goes by time where most picks have one, and they are not all of a moment."""
        if not 0 < share < 1:
            raise ModelError(f"The share to hold out is between 0 and 1, such as 0.2, not {share:g}.")
        picks = PickSample.of(dataset.ratings, dataset.interactions)
        timed = picks.times[~np.isnan(picks.times)]
        cut = np.quantile(timed, 1 - share, method="lower") if len(timed) else np.inf
        if by_time is None:
            by_time = 2 * len(timed) > len(picks.times) and bool((timed > cut).any())
        if not by_time:
            return replace(cls._at_random(dataset, picks, share, seed), rest=rest)
        if not len(timed):
            raise ModelError("A split by time needs times, and there are none. Import them, or split at random.")
        until_cut = partial(_until, float(cut))
        known = dataset.with_events(until_cut(dataset.events))
        return cls(known, picks.take(picks.times > cut), dataset, True, share, seed, rest.map(until_cut))

    @classmethod
    def _at_random(cls, dataset: Dataset, picks: PickSample, share: float, seed: int) -> PickSplit:
        """Whole pairs of user and item are held out, or a view would give away the purchase."""
        keys = pair_keys(picks)
        pairs = np.unique(keys)
        held = np.random.default_rng(seed).choice(pairs, int(share * len(pairs)), replace=False)
        ratings, interactions = dataset.ratings, dataset.interactions
        known = replace(
            dataset,
            ratings=ratings[~np.isin(pair_keys(ratings), held)],
            interactions=interactions[~np.isin(pair_keys(interactions), held)],
        )
        held_out = picks.take(np.isin(keys, held))
        return cls(known, held_out._replace(times=np.full(len(held_out.times), LONG_AFTER)), known, False, share, seed)

    def cases(self, most_users: int) -> list[PickCase]:
        """A sample of the users with held-out picks, earliest first. Each is asked just before one of those picks."""
        return sorted(self._cases(most_users), key=lambda case: case.at)

    def _cases(self, most_users: int) -> Iterator[PickCase]:
        rng, ratings, interactions = np.random.default_rng(self.seed), self.past.ratings, self.past.interactions
        users = np.sort(rng.permutation(np.unique(self.held_out.users))[:most_users])
        groups = (rows_by_user(part.users, users) for part in (ratings, interactions, self.held_out))
        for user, rated, acted, held in zip(users.tolist(), *groups, strict=True):
            at = float(rng.choice(np.unique(self.held_out.times[held])))
            history = History.of(
                ratings[rated[~(ratings.times[rated] >= at)]],
                interactions[acted[~(interactions.times[acted] >= at)]],
                self.past.user_features.get(user),
            )
            later = self.held_out.take(held[self.held_out.times[held] >= at])
            yield PickCase(user, history, at, later.items, later.times)


def _until(cut: float, events: Events) -> Events:
    ratings, interactions = events
    return Events(ratings[~(ratings.times > cut)], interactions[~(interactions.times > cut)])
