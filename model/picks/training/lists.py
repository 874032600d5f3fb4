"""Held-out picks, and the lists of candidates that the ranker is fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from priorly.model.data import Bools, Floats, Ints
from priorly.model.data.splits import VALIDATION_SHARE, Fold, validation_folds
from priorly.model.picks.events import Picks, run_starts
from priorly.model.picks.signals.features import FEATURES, ITEM_FEATURES, Signals
from priorly.model.picks.signals.popularity import PRIOR_COUNT, tiers_of

MOST_HELD = 16
"""Of one user's picks, which leaves most of a list to the sampled negatives."""
CANDIDATES = 96
SHORTENED = 0.12
"""The share of lists whose history is cut to a few picks, since visitors have fewer than most users trained on."""
TOP, FOCUS = 30, 0.7
"""The fit attends to the top of a list: beyond about `TOP` items, a weight is the power `FOCUS` of a rough chance."""


@dataclass(frozen=True)
class TrainingLists:
    """Each list has one user's held-out picks, and then sampled negatives."""

    features: Floats
    """(lists, candidates, `FEATURES`)."""
    offsets: Floats
    """(lists, candidates): the log of popularity over sampling rate, which corrects the softmax for the sampling."""
    targets: Floats
    """(lists, candidates): the weight of each held-out pick, and zero for a negative."""

    @classmethod
    def join(cls, parts: "Sequence[TrainingLists]") -> "TrainingLists":
        return cls(*map(np.concatenate, zip(*((one.features, one.offsets, one.targets) for one in parts), strict=True)))

    def __getitem__(self, lists: Bools) -> "TrainingLists":
        return TrainingLists(self.features[lists], self.offsets[lists], self.targets[lists])


def hold_out(picks: Picks, lists: int, seed: int) -> Fold:
    """Picks of about `lists` users. A user with few picks may give up none, so more users than that are asked."""
    expected = np.minimum(VALIDATION_SHARE * np.bincount(picks.users), 1).sum()
    return validation_folds(picks.users, picks.times, lists / expected, most_each=MOST_HELD, seed=seed)[0]


def held_out_lists(
    signals: Signals, counts: Ints, picks: Picks, fold: Fold, rng: np.random.Generator
) -> Iterator[TrainingLists]:
    """One list for each user with held-out picks. `signals` and `counts` have not seen those picks."""
    starts = run_starts(picks.users)
    head, tiers = len(signals.ease), tiers_of(counts).astype(np.int32)
    popularity = counts + PRIOR_COUNT
    tier_count = len(signals.tier_popularity)
    tail = signals.ranks[:-1] >= head
    tier_masses = np.bincount(tiers[tail], popularity[tail], tier_count)

    for user in np.unique(picks.users[fold.held]):
        own, held = picks[starts[user] : starts[user + 1]], fold.held[starts[user] : starts[user + 1]]
        history, wanted = own[~held], own.items[held]
        if rng.random() < SHORTENED:
            history = history[max(len(history) - rng.geometric(0.25) + 1, 0) :]
        # Picks held out at random have no order to learn from: they stand for a user who is back after a long time.
        at = own.times[held][0] if fold.by_time[user] else np.inf
        features = signals.features(history, np.inf if np.isnan(at) else at)
        reached = signals.rows[features.reached]

        # A candidate's mass is the popularity of the items that it stands for, less those that the user has picked.
        masses = np.concatenate([popularity[signals.rows[:head]], popularity[reached], tier_masses])
        masses[-tier_count:] -= np.bincount(tiers[reached], popularity[reached], tier_count)
        ranks = signals.ranks_of(own.items)
        places = features.reached.searchsorted(ranks)
        is_reached = np.append(features.reached, -1)[places] == ranks
        columns = np.where(ranks < head, ranks, head + np.where(is_reached, places, len(reached) + tiers[own.items]))
        np.subtract.at(masses, columns, popularity[own.items])
        if masses.max() < PRIOR_COUNT / 2:
            continue

        # A rough guess at each item's chance says which candidates to draw, and how near the top of a list each is.
        ease = np.maximum(features["ease/all"], features["ease/recent"])
        guess = np.exp(features["popularity"] + 0.8 * ease + 0.4 * features["neighbours/recent"])
        shares = guess * masses / np.exp(2 * features["popularity"])
        top = min(TOP, len(guess))
        weights = np.minimum(guess / np.partition(guess * (masses > 0), -top)[-top:].mean(), 1) ** FOCUS
        shares *= weights
        cumulative = shares.cumsum()
        others = CANDIDATES - len(wanted)
        spacing = cumulative[-1] / others
        drawn = cumulative.searchsorted((np.arange(others) + rng.uniform(0.001, 0.999)) * spacing)

        chosen = np.concatenate([columns[held], drawn])
        inputs = np.empty((CANDIDATES, len(FEATURES)), np.float32)
        inputs[:, : len(ITEM_FEATURES)], inputs[:, len(ITEM_FEATURES) :] = features.items[:, chosen].T, features.user
        sizes = np.concatenate([popularity[wanted], masses[drawn] * spacing / shares[drawn]])
        targets = np.zeros(CANDIDATES, np.float32)
        targets[: len(wanted)] = weights[columns[held]] / np.sqrt(len(wanted))
        yield TrainingLists(inputs[None], np.log(sizes * weights[chosen], dtype=np.float32)[None], targets[None])
