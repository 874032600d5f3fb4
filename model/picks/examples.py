"""Held-out picks, and the lists of candidates that the blend is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from priorly.model.data import Bools, Floats, Ints, Ratings
from priorly.model.picks.signals import EASE, NEIGHBOURS, POPULARITY, PRIOR_COUNT, Evidence, tiers_of

HELD_SHARE, MOST_HELD = 0.1, 16
CANDIDATES = 96
SHORTENED = 0.12
"""The share of lists whose history is cut to a few picks, since visitors have fewer than most users trained on."""
TOP, FOCUS = 30, 0.7
"""Below about the first `TOP` items of a list, an item weighs in the fit as this power of its guessed chance."""


@dataclass(frozen=True)
class HoldOut:
    """`held` marks picks. `latest` marks the users who give up their latest picks; the others give up any."""

    held: Bools
    latest: Bools

    @classmethod
    def draw(cls, picks: Ratings, starts: Ints, users: int, rng: np.random.Generator) -> "HoldOut":
        """From about `users` users. Those with few picks are drawn less often, or sparse data would lose too much."""
        lengths = np.diff(starts)
        wanted = np.minimum(HELD_SHARE * lengths, MOST_HELD)
        rates = np.minimum(2 * wanted, 1)
        drawn = rng.random(len(lengths)) < rates * min(1, users / rates.sum())
        latest = ~np.isnan(picks.times[starts[1:] - 1]) & (rng.random(len(lengths)) < 0.5)
        held = np.zeros(len(picks), bool)
        for user in np.flatnonzero(drawn):
            count = max(round(wanted[user]), 1)
            back = np.arange(count) if latest[user] else rng.choice(lengths[user], count, replace=False)
            held[starts[user + 1] - 1 - back] = True
        return cls(held, latest)


def held_out_lists(
    evidence: Evidence, counts: Ints, picks: Ratings, starts: Ints, hold_out: HoldOut, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """One entry of `Examples` for each user with held-out picks. `evidence` and `counts` have not seen those picks."""
    head, tiers = len(evidence.ease), tiers_of(counts).astype(np.int32)
    popularity = counts + PRIOR_COUNT
    tier_count = len(evidence.tier_popularity)
    tail = evidence.ranks[:-1] >= head
    tier_masses = np.bincount(tiers[tail], popularity[tail], tier_count)

    for user in np.unique(picks.users[hold_out.held]):
        own, held = picks[starts[user] : starts[user + 1]], hold_out.held[starts[user] : starts[user + 1]]
        history, wanted = own[~held], own.items[held]
        if rng.random() < SHORTENED:
            history = history[max(len(history) - rng.geometric(0.25) + 1, 0) :]
        # Picks held out at random have no order to learn from: they stand for a user who is back after a long time.
        at = own.times[held][0] if hold_out.latest[user] else np.inf
        signals = evidence.signals(history, np.inf if np.isnan(at) else at)
        table, reached = signals.table, evidence.rows[signals.reached]

        masses = np.concatenate([popularity[evidence.rows[:head]], popularity[reached], tier_masses])
        masses[-tier_count:] -= np.bincount(tiers[reached], popularity[reached], tier_count)
        ranks = evidence.ranks_of(own.items)
        places = signals.reached.searchsorted(ranks)
        is_reached = np.append(signals.reached, -1)[places] == ranks
        columns = np.where(ranks < head, ranks, head + np.where(is_reached, places, len(reached) + tiers[own.items]))
        np.subtract.at(masses, columns, popularity[own.items])
        if masses.max() < PRIOR_COUNT / 2:
            continue

        # A rough guess at each item's chance says which candidates to draw, and how near the top of a list each is.
        guess = np.exp(table[POPULARITY] + 0.8 * table[EASE][:2].max(axis=0) + 0.4 * table[NEIGHBOURS][1])
        shares = guess * masses / np.exp(2 * table[POPULARITY])
        top = min(TOP, len(guess))
        weights = np.minimum(guess / np.partition(guess * (masses > 0), -top)[-top:].mean(), 1) ** FOCUS
        shares *= weights
        cumulative = shares.cumsum()
        others = CANDIDATES - len(wanted)
        spacing = cumulative[-1] / others
        drawn = cumulative.searchsorted((np.arange(others) + rng.uniform(0.001, 0.999)) * spacing)

        chosen = np.concatenate([columns[held], drawn])
        inputs = np.empty((CANDIDATES, len(table) + len(signals.user)), np.float32)
        inputs[:, : len(table)], inputs[:, len(table) :] = table[:, chosen].T, signals.user
        sizes = np.concatenate([popularity[wanted], masses[drawn] * spacing / shares[drawn]])
        targets = np.zeros(CANDIDATES, np.float32)
        targets[: len(wanted)] = weights[columns[held]] / np.sqrt(len(wanted))
        yield inputs, np.log(sizes * weights[chosen], dtype=np.float32), targets
