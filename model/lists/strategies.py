"""What each strategy scores an item by. In a group, the member who would like an item least speaks for all.

A score is never negative, and nothing here knows of a list's filters or of what is hidden.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

from priorly.model.data import Floats, Ints, Scale, Seen, Strategy
from priorly.model.lists.chances import Chances
from priorly.model.lists.demand import Demand
from priorly.model.lists.exploration import TasteSample, drawn_jointly, raise_unexplored
from priorly.model.lists.liking import LikingTerms, liking
from priorly.model.lists.seen import eligible_rows
from priorly.model.lists.similar import ScoredRows
from priorly.model.lists.trending import trending_scores
from priorly.model.model import Model
from priorly.model.ratings.model import Posterior, Predictions

LOWER_BOUND = 1.645
"""Standard deviations from the mean to the 5th percentile."""
TIE_BREAK = 1e-6
"""The weight of what orders items of the same `low` under `safe`."""
GROUP_LIKE_POWER = 2
"""A further power in a group, so that popularity does not outweigh one member's dislike."""


@dataclass(frozen=True)
class ListScorer(ABC):
    """A score needs a prediction, which is costly. `priorities` are cheap, cover every row, and guide the search."""

    posteriors: Sequence[Posterior]
    at: float
    priorities: Floats

    scales_with_priority: ClassVar[bool] = True
    """Whether multiplying a priority multiplies the score."""

    def first_batch(self, n: int) -> int:
        """How many items of the highest priority usually hold the best n."""
        return 3 * n + 18

    @abstractmethod
    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        """`by_member` has each member's predictions for `rows`."""

    def least_priority(self, bar: float, rows: Ints, scores: Floats) -> float:
        """The least priority with which an item could still score `bar`, given the scores seen so far."""
        return bar

    def rough_scores(self, rows: Ints) -> Floats:
        """Stands in for `scores` where too many items could still win to predict them all."""
        return self.priorities[rows]

    def relevance(self, scores: Floats) -> Floats:
        """The scores on a scale on which equal steps matter equally."""
        return np.log(scores)


class ByPriority(ListScorer):
    """An order that needs no prediction, such as by popularity."""

    def first_batch(self, n: int) -> int:
        return n

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return self.priorities[rows].astype(float)

    def least_priority(self, bar: float, rows: Ints, scores: Floats) -> float:
        return np.inf


class Best(ListScorer):
    """The chance to pick, times the chance to like. The second is at most 1, so the first bounds the score."""

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        terms = LikingTerms.of(self.posteriors[0].model)
        return self.priorities[rows] * _group_liking([liking(terms, one.p_like, one.rating) for one in by_member])

    def rough_scores(self, rows: Ints) -> Floats:
        likings = []
        for posterior in self.posteriors:
            means = posterior.means(self.at, rows)
            p_like = posterior.rough_p_like(means, posterior.rough_variances(rows))
            likings.append(liking(LikingTerms.of(posterior.model), p_like, means))
        return self.priorities[rows] * _group_liking(likings)


@dataclass(frozen=True)
class Explore(ListScorer):
    """Like `Best`, as if each member's drawn taste were the true one."""

    draws: Sequence[TasteSample]

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return self.rough_scores(rows)

    def rough_scores(self, rows: Ints) -> Floats:
        likings = [draw.p_like(rows, self.at).clip(1e-6, 1).astype(float) for draw in self.draws]
        return self.priorities[rows] * _group_liking(likings)


@dataclass(frozen=True)
class HighestRating(ListScorer):
    """The priority is the score before calibration. It is no bound, so the search goes twice as deep as any winner."""

    scale: Scale

    scales_with_priority = False

    def first_batch(self, n: int) -> int:
        return 2 * n + 256

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return (_lowest([predictions.rating for predictions in by_member]) - min(self.scale.low, 0)).clip(0)

    def least_priority(self, bar: float, rows: Ints, scores: Floats) -> float:
        priorities = self.priorities[rows]
        return float(2 * priorities[scores >= bar].min() - priorities.max())

    def relevance(self, scores: Floats) -> Floats:
        return scores


class Safe(HighestRating):
    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        # `low` moves in whole levels, so a Gaussian bound breaks its many ties.
        bounds = [predictions.rating - LOWER_BOUND * np.sqrt(predictions.variance) for predictions in by_member]
        low, high = self.scale.low, self.scale.high
        scores = _lowest([predictions.low for predictions in by_member]) + TIE_BREAK * _lowest(bounds)
        least = low + TIE_BREAK * (low - LOWER_BOUND * (high - low))
        return (scores - min(least, 0)).clip(0)


def scorer_for(
    strategy: Strategy,
    model: Model,
    posteriors: Sequence[Posterior],
    chances: Chances,
    at: float,
    *,
    demand: Demand,
    seed: int | None = None,
    arrivals: Ints | None = None,
) -> ListScorer:
    match Strategy(strategy):
        case Strategy.POPULAR:
            return ByPriority(posteriors, at, demand.popularity(model))
        case Strategy.TRENDING:
            return ByPriority(posteriors, at, trending_scores(demand.pace, demand.popularity(model)))
        case Strategy.NEWEST:
            return ByPriority(
                posteriors, at, (np.arange(len(model)) + 1 if arrivals is None else arrivals).astype(float)
            )
        case Strategy.EXPLORE:
            return _exploring(model, posteriors, chances.joint(), demand.popularity(model), at, seed)
        case _ if not model.ratings.is_trained:
            # Every item has the same prediction, so only the chance to pick tells them apart.
            return ByPriority(posteriors, at, chances.joint())
        case Strategy.RATING:
            means = _lowest([posterior.means(at) for posterior in posteriors])
            return HighestRating(posteriors, at, means, model.ratings.scale)
        case Strategy.SAFE:
            bounds = [one.means(at) - LOWER_BOUND * np.sqrt(one.rough_variances()) for one in posteriors]
            return Safe(posteriors, at, _lowest(bounds), model.ratings.scale)
        case _:
            return Best(posteriors, at, chances.joint())


def by_similarity(posteriors: Sequence[Posterior], at: float, similar: ScoredRows, size: int) -> ListScorer:
    """Rows that are not among `similar` score 0, and all others more."""
    priorities = np.zeros(size)
    priorities[similar.rows] = similar.scores.clip(1e-30)
    return ByPriority(posteriors, at, priorities)


def _exploring(
    model: Model, posteriors: Sequence[Posterior], chances: Floats, popularity: Floats, at: float, seed: int | None
) -> ListScorer:
    rng = np.random.default_rng(None if seed is None else seed % 2**64)
    unseen = eligible_rows([posterior.history for posterior in posteriors], Seen.EXCLUDE, len(model))
    if not model.ratings.is_trained:
        # There is no taste to draw, so the list is a sample in proportion to the squared chance (the Gumbel top-k
        # trick). Nor can a taste vet the unexplored items, so none of them is raised to the very top.
        drawn = chances / np.sqrt(rng.standard_exponential(len(chances)).clip(1e-12))
        return ByPriority(posteriors, at, raise_unexplored(drawn, popularity, unseen, rng, leading=0))
    priorities = raise_unexplored(np.sqrt(chances), popularity, unseen, rng)
    joint = drawn_jointly(priorities, unseen)
    return Explore(posteriors, at, priorities, [TasteSample.of(posterior, joint, rng) for posterior in posteriors])


def _lowest(values: Sequence[Floats]) -> Floats:
    return reduce(np.minimum, values)


def _group_liking(likings: Sequence[Floats]) -> Floats:
    return likings[0] if len(likings) == 1 else _lowest(likings) ** GROUP_LIKE_POWER
