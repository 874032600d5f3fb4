"""Score lists on held-out picks, beside popularity and the user's own repeats. It needs no ratings."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from priorly.model.data import Bools, Events, Floats, History, InteractionKind, Ints, Seen, Strategy
from priorly.model.evaluation.list_metrics import ndcg
from priorly.model.evaluation.pick_split import PickCase, PickSplit
from priorly.model.evaluation.running import LIST_LENGTH, MODEL, MOST_LISTED_USERS, quiet
from priorly.model.lists import rank
from priorly.model.lists.demand import Demand, PickSample, PicksInMemory
from priorly.model.lists.seen import eligible_rows
from priorly.model.lists.trending import measure_pace
from priorly.model.numerics.top import OUT, top
from priorly.model.ratings.training import Progress
from priorly.model.training import train

POPULAR, REPEATS = "Popular", "Own repeats"

_LEARNING = 0.6
"""The training's share of the progress."""
_TREND_UPDATES = 50
"""How often trends are measured again in the course of the held-out time."""
_MOST_GROUPS, _FEWEST_IN_GROUP = 8, 20
"""Of the groups by `p_pick`: how many there may be, and how many next picks each should expect."""


@dataclass(frozen=True)
class PickResult:
    """Means over users. They are None where no user has a pick to find."""

    name: str
    hit_rate: float | None
    """The share of users whose very next pick is in their list."""
    recall: float | None
    ndcg: float | None
    catalogue_coverage: float
    pick_ratio: float | None = None
    """The next picks among the listed items, over the sum of their `p_pick`. 1 is true."""


@dataclass(frozen=True)
class ChanceGroup:
    entries: int
    stated: float
    """Their mean `p_pick`."""
    real: float
    """The share of them that were the next pick."""


@dataclass(frozen=True)
class PickTask:
    """The lists under one setting of `seen`."""

    listed_users: int
    model: PickResult
    popular: PickResult
    repeats: PickResult
    by_chance: list[ChanceGroup]


@dataclass(frozen=True)
class PickEvaluation:
    strategy: Strategy
    known_picks: int
    held_out_picks: int
    users: int
    """Those with a known pick."""
    items: int
    cpu_seconds: float
    new_items: PickTask
    with_repeats: PickTask


def evaluate_picks(
    split: PickSplit,
    strategy: Strategy = Strategy.BEST,
    *,
    quick: bool = False,
    most_listed: int = MOST_LISTED_USERS,
    progress: Progress = quiet,
) -> PickEvaluation:
    """Train on what is known. As in the service, a list then reads all that its user had done when it is asked for."""
    known, size, began = split.known, len(split.known.features), time.process_time()
    model = train(known, split.rest, quick=quick, progress=lambda stage, done: progress(stage, _LEARNING * done))
    seconds = time.process_time() - began
    picks, cases = PickSample.of(known.ratings, known.interactions), split.cases(most_listed)
    popularity = split.rest.sum_with(known.events, partial(_popularity, size))
    tallies = {seen: _TaskTally(size) for seen in (Seen.EXCLUDE, Seen.INCLUDE)}
    with threadpool_limits(1):
        for done, (case, demand) in enumerate(zip(cases, _demands(split, cases, strategy), strict=True)):
            progress("listing", _LEARNING + (1 - _LEARNING) * done / len(cases))
            posteriors, repeats = [model.ratings.posterior(case.history)], _own_first(case.history, popularity)
            for seen, tally in tallies.items():
                eligible = eligible_rows([case.history], seen, size)
                if eligible[case.items].any():
                    ranking = rank(
                        model, posteriors, eligible, LIST_LENGTH, at=case.at, strategy=strategy, seed=case.user,
                        demand=demand,
                    )  # fmt: skip
                    rivals = (top(np.where(eligible, scores, OUT), LIST_LENGTH) for scores in (popularity, repeats))
                    tally.add(case, eligible, [ranking.items, *rivals], ranking.p_pick)
    new_items, with_repeats = (tally.task() for tally in tallies.values())
    counts = split.known_picks, len(split.held_out.items), len(np.unique(picks.users)), size
    return PickEvaluation(strategy, *counts, seconds, new_items, with_repeats)


def _popularity(size: int, events: Events) -> Floats:
    return np.bincount(PickSample.of(*events).distinct_items(), minlength=size).astype(float)


def _demands(split: PickSplit, cases: Sequence[PickCase], strategy: Strategy) -> Iterator[Demand]:
    """For each case, in the order of time. Trends know only of the picks before it."""
    demand, source = Demand(), PicksInMemory(split.past.ratings, split.past.interactions)
    for place, case in enumerate(cases):
        if strategy == Strategy.TRENDING and place % -(-len(cases) // _TREND_UPDATES) == 0:
            demand = Demand(pace=measure_pace(source, case.at))
        yield demand


def _own_first(history: History, popularity: Floats) -> Floats:
    """The items that the user picked most often, and then the most popular."""
    picked = history.interactions.items[history.interactions.kinds != InteractionKind.DISMISSED]
    counts = np.bincount(np.concatenate([history.items, picked]), minlength=len(popularity))
    return np.asarray(counts + popularity / (popularity.max() + 1))


@dataclass
class _TaskTally:
    """What the three rivals' lists held, user by user."""

    size: int
    figures: list[list[tuple[float, float, float]]] = field(default_factory=list)
    reached: tuple[set[int], ...] = field(default_factory=lambda: (set(), set(), set()))
    stated: list[float] = field(default_factory=list)
    real: list[float] = field(default_factory=list)

    def add(self, case: PickCase, eligible: Bools, lists: Sequence[Ints], p_pick: Floats) -> None:
        items, times = case.items[eligible[case.items]], case.times[eligible[case.items]]
        wanted, basket = np.unique(items), np.unique(items[times == times.min()])
        # Where several items were picked at once, each is the next pick in equal part.
        is_next = [np.isin(listed, basket) / len(basket) for listed in lists]
        found = [np.flatnonzero(np.isin(listed, wanted)) for listed in lists]
        self.figures.append([
            (hits.sum(), len(places) / len(wanted), ndcg(places, len(wanted), LIST_LENGTH))
            for hits, places in zip(is_next, found, strict=True)
        ])  # fmt: skip
        for reached, listed in zip(self.reached, lists, strict=True):
            reached.update(listed.tolist())
        self.stated += p_pick.tolist()
        self.real += is_next[0].tolist()

    def task(self) -> PickTask:
        means = np.mean(self.figures, axis=0).tolist() if self.figures else [[None] * 3] * 3
        ratios = sum(self.real) / sum(self.stated) if self.figures else None, None, None
        model, popular, repeats = (
            PickResult(name, hit_rate, recall, gain, len(reached) / self.size, ratio)
            for name, (hit_rate, recall, gain), reached, ratio in zip(
                (MODEL, POPULAR, REPEATS), means, self.reached, ratios, strict=True
            )
        )
        return PickTask(len(self.figures), model, popular, repeats, self._by_chance())

    def _by_chance(self) -> list[ChanceGroup]:
        """From the least likely entries up, in groups that expect equally many next picks."""
        order = np.argsort(self.stated)
        stated, real = np.array(self.stated)[order], np.array(self.real)[order]
        count = int(np.clip(stated.sum() // _FEWEST_IN_GROUP, 1, _MOST_GROUPS))
        cuts = np.searchsorted(stated.cumsum(), stated.sum() * np.arange(1, count) / count)
        return [
            ChanceGroup(len(rows), float(stated[rows].mean()), float(real[rows].mean()))
            for rows in np.split(np.arange(len(order)), cuts)
            if len(rows)
        ]
