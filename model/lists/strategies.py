"""What each strategy scores an item by. In a group, the member who would like an item least speaks for all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from priorly.model.data import Bools, Floats, Ints, Scale, Strategy
from priorly.model.lists.exploration import TasteSample, drawn_jointly, raise_unexplored
from priorly.model.model import Model
from priorly.model.ratings.model import Posterior, Predictions

RATING_SHARE = 0.01
"""The expected rating's part in liking, which orders items that have no real chance of a like."""
LOWER_BOUND = 1.645
"""Standard deviations from the mean to the 5th percentile."""
LIKE_POWER = 2
"""The power of the chance to like. At 1 a list finds as many liked items, but holds a third more disliked ones."""
GROUP_LIKE_POWER = 2
"""A further power in a group, so that popularity does not outweigh one member's dislike."""


@dataclass(frozen=True)
class ListScorer(ABC):
    """A score needs a prediction, which is costly. `priorities` are cheap, cover every row, and guide the search."""

    posteriors: Sequence[Posterior]
    at: float
    priorities: Floats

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
    """The same order for everyone, such as by popularity."""

    def first_batch(self, n: int) -> int:
        return n

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return self.priorities[rows].astype(float)

    def least_priority(self, bar: float, rows: Ints, scores: Floats) -> float:
        return np.inf


@dataclass(frozen=True)
class Best(ListScorer):
    """The chance to pick, times the chance to like. The second is at most 1, so the first bounds the score."""

    scale: Scale
    """The one that the ratings seem to be on."""
    rating_share: float
    """The expected rating's part in liking."""

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return self.priorities[rows] * _group_liking(
            [self._liking(predictions.p_like, predictions.rating) for predictions in by_member]
        )

    def rough_scores(self, rows: Ints) -> Floats:
        likings = []
        for posterior in self.posteriors:
            means = posterior.means(self.at, rows)
            p_like = posterior.rough_p_like(means, posterior.rough_variances(rows))
            likings.append(self._liking(p_like, means))
        return self.priorities[rows] * _group_liking(likings)

    def _liking(self, p_like: Floats, rating: Floats) -> Floats:
        low, high = self.scale.low, self.scale.high
        height = np.clip((rating - low) / (high - low), 1e-3, 1) if low < high else 1
        liking: Floats = (1 - self.rating_share) * p_like + self.rating_share * height
        return liking**LIKE_POWER


@dataclass(frozen=True)
class Explore(ListScorer):
    """Like `Best`, as if each member's drawn taste were the true one."""

    draws: Sequence[TasteSample]

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return self.rough_scores(rows)

    def rough_scores(self, rows: Ints) -> Floats:
        likings = [draw.p_like(rows, self.at).clip(1e-6, 1).astype(float) for draw in self.draws]
        return self.priorities[rows] * _group_liking(likings)


class HighestRating(ListScorer):
    """The priority is the score before calibration. It is no bound, so the search goes twice as deep as any winner."""

    def first_batch(self, n: int) -> int:
        return 2 * n + 256

    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        return _lowest([predictions.rating for predictions in by_member])

    def least_priority(self, bar: float, rows: Ints, scores: Floats) -> float:
        priorities = self.priorities[rows]
        return float(2 * priorities[scores >= bar].min() - priorities.max())

    def relevance(self, scores: Floats) -> Floats:
        return scores


class Safe(HighestRating):
    def scores(self, rows: Ints, by_member: Sequence[Predictions]) -> Floats:
        # `low` moves in whole levels, so a Gaussian bound breaks its many ties.
        bounds = [predictions.rating - LOWER_BOUND * np.sqrt(predictions.variance) for predictions in by_member]
        return _lowest([predictions.low for predictions in by_member]) + 1e-6 * _lowest(bounds)


def scorer_for(
    strategy: Strategy,
    model: Model,
    posteriors: Sequence[Posterior],
    allowed: Bools,
    at: float,
    seed: int | None,
    arrivals: Ints | None = None,
) -> ListScorer:
    match Strategy(strategy):
        case Strategy.BEST:
            # Where the ratings do not fit their scale, no item has a real chance of a like.
            scale = model.ratings.apparent_scale
            share = RATING_SHARE if scale == model.ratings.scale else 1
            return Best(posteriors, at, _chances(model, posteriors, at), scale, share)
        case Strategy.POPULAR:
            return ByPriority(posteriors, at, model.picks.popularity())
        case Strategy.NEWEST:
            return ByPriority(
                posteriors, at, (np.arange(len(model)) + 1 if arrivals is None else arrivals).astype(float)
            )
        case Strategy.RATING:
            return HighestRating(posteriors, at, _lowest([posterior.means(at) for posterior in posteriors]))
        case Strategy.SAFE:
            bounds = [one.means(at) - LOWER_BOUND * np.sqrt(one.rough_variances()) for one in posteriors]
            return Safe(posteriors, at, _lowest(bounds))
        case Strategy.EXPLORE:
            rng = np.random.default_rng(None if seed is None else seed % 2**64)
            priorities = raise_unexplored(
                np.sqrt(_chances(model, posteriors, at)), model.picks.popularity(), allowed, rng
            )
            joint = drawn_jointly(priorities, allowed)
            return Explore(
                posteriors, at, priorities, [TasteSample.of(posterior, joint, rng) for posterior in posteriors]
            )


def _chances(model: Model, posteriors: Sequence[Posterior], at: float) -> Floats:
    """The geometric mean of the members' chances to pick."""
    chances = (model.picks.chances(posterior.history, at) for posterior in posteriors)
    return (
        next(chances)
        if len(posteriors) == 1
        else reduce(np.multiply, (one ** (1 / len(posteriors)) for one in chances))
    )


def _lowest(values: Sequence[Floats]) -> Floats:
    return reduce(np.minimum, values)


def _group_liking(likings: Sequence[Floats]) -> Floats:
    return likings[0] if len(likings) == 1 else _lowest(likings) ** GROUP_LIKE_POWER
