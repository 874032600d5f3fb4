"""What each strategy scores an item by. In a group, the member who would like an item least speaks for all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Bools, Floats, Ints, Scale
from priorly.model.lists.exploration import Draw, challenged, drawn_jointly
from priorly.model.lists.tastes import Taste
from priorly.model.ratings.model import Predictions

if TYPE_CHECKING:
    from priorly.model.model import Model

RATING_SHARE = 0.01
"""The expected rating's part in liking, which orders items that have no real chance of a like."""
LOWER_BOUND = 1.645
"""Standard deviations from the mean to the 5th percentile."""
CAUTION = 2
"""The power of the chance to like. At 1 a list finds as many liked items, but holds a third more disliked ones."""
GROUP_CAUTION = 2
"""A further power in a group, so that popularity does not outweigh one member's dislike."""


class Strategy(StrEnum):
    BEST = "best"
    SAFE = "safe"
    EXPLORE = "explore"
    RATING = "rating"
    POPULAR = "popular"


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores need predictions, which are dear. `promise` is cheap, covers every row, and says where to look."""

    tastes: Sequence[Taste]
    at: float
    promise: Floats

    def first_look(self, n: int) -> int:
        """How many of the most promising items usually hold the best n."""
        return 3 * n + 18

    @abstractmethod
    def scores(self, rows: Ints, opinions: Sequence[Predictions]) -> Floats:
        """`opinions` has each member's predictions for `rows`."""

    def needed(self, bar: float, rows: Ints, scores: Floats) -> float:
        """The least promise with which an item could still score `bar`, given the scores seen so far."""
        return bar

    def guesses(self, rows: Ints) -> Floats:
        """An order for contenders, where they are too many to predict."""
        return self.promise[rows]

    def merits(self, scores: Floats) -> Floats:
        """The scores on a scale on which equal steps matter equally."""
        return np.log(scores)


class Popular(Scorer):
    def first_look(self, n: int) -> int:
        return n

    def scores(self, rows: Ints, opinions: Sequence[Predictions]) -> Floats:
        return self.promise[rows].astype(float)

    def needed(self, bar: float, rows: Ints, scores: Floats) -> float:
        return np.inf


@dataclass(frozen=True)
class Best(Scorer):
    """The chance to pick, times the chance to like. The second is at most 1, so the first bounds the score."""

    scale: Scale
    """The one that the ratings seem to be on."""
    rating_share: float
    """The expected rating's part in liking."""

    def scores(self, rows: Ints, opinions: Sequence[Predictions]) -> Floats:
        return self.promise[rows] * _agreed([self._liking(opinion.p_like, opinion.rating) for opinion in opinions])

    def guesses(self, rows: Ints) -> Floats:
        likings = []
        for taste in self.tastes:
            means = taste.posterior.means(self.at, rows)
            p_like = taste.posterior.rough_p_like(means, taste.posterior.rough_variances(rows))
            likings.append(self._liking(p_like, means))
        return self.promise[rows] * _agreed(likings)

    def _liking(self, p_like: Floats, rating: Floats) -> Floats:
        low, high = self.scale.low, self.scale.high
        height = np.clip((rating - low) / (high - low), 1e-3, 1) if low < high else 1
        liking: Floats = (1 - self.rating_share) * p_like + self.rating_share * height
        return liking**CAUTION


@dataclass(frozen=True)
class Explore(Scorer):
    """Like `Best`, as if each member's drawn taste were the true one."""

    draws: Sequence[Draw]

    def scores(self, rows: Ints, opinions: Sequence[Predictions]) -> Floats:
        return self.guesses(rows)

    def guesses(self, rows: Ints) -> Floats:
        likings = [draw.p_like(rows, self.at).clip(1e-6, 1).astype(float) for draw in self.draws]
        return self.promise[rows] * _agreed(likings)


class HighestRating(Scorer):
    """The promise is the score before calibration. It is no bound, so the search goes twice as deep as any winner."""

    def first_look(self, n: int) -> int:
        return 2 * n + 256

    def scores(self, rows: Ints, opinions: Sequence[Predictions]) -> Floats:
        return _least([opinion.rating for opinion in opinions])

    def needed(self, bar: float, rows: Ints, scores: Floats) -> float:
        promise = self.promise[rows]
        return float(2 * promise[scores >= bar].min() - promise.max())

    def merits(self, scores: Floats) -> Floats:
        return scores


class Safe(HighestRating):
    def scores(self, rows: Ints, opinions: Sequence[Predictions]) -> Floats:
        # `low` moves in whole levels, so a Gaussian bound breaks its many ties.
        bounds = [opinion.rating - LOWER_BOUND * np.sqrt(opinion.variance) for opinion in opinions]
        return _least([opinion.low for opinion in opinions]) + 1e-6 * _least(bounds)


def scorer_for(
    strategy: Strategy, model: "Model", tastes: Sequence[Taste], allowed: Bools, at: float, seed: int | None
) -> Scorer:
    posteriors = [taste.posterior for taste in tastes]
    match Strategy(strategy):
        case Strategy.BEST:
            # Where the ratings do not fit their scale, no item has a real chance of a like.
            scale = model.ratings.apparent_scale
            share = RATING_SHARE if scale == model.ratings.scale else 1
            return Best(tastes, at, _chances(model, tastes, at), scale, share)
        case Strategy.POPULAR:
            return Popular(tastes, at, model.picks.popularity())
        case Strategy.RATING:
            return HighestRating(tastes, at, _least([posterior.means(at) for posterior in posteriors]))
        case Strategy.SAFE:
            bounds = [one.means(at) - LOWER_BOUND * np.sqrt(one.rough_variances()) for one in posteriors]
            return Safe(tastes, at, _least(bounds))
        case Strategy.EXPLORE:
            rng = np.random.default_rng(None if seed is None else seed % 2**64)
            promise = challenged(np.sqrt(_chances(model, tastes, at)), model.picks.popularity(), allowed, rng)
            joint = drawn_jointly(promise, allowed)
            return Explore(tastes, at, promise, [Draw.of(posterior, joint, rng) for posterior in posteriors])


def _chances(model: "Model", tastes: Sequence[Taste], at: float) -> Floats:
    """The geometric mean of the members' chances to pick."""
    chances = (model.picks.chances(taste.history, at) for taste in tastes)
    return next(chances) if len(tastes) == 1 else reduce(np.multiply, (one ** (1 / len(tastes)) for one in chances))


def _least(values: Sequence[Floats]) -> Floats:
    return reduce(np.minimum, values)


def _agreed(likings: Sequence[Floats]) -> Floats:
    return likings[0] if len(likings) == 1 else _least(likings) ** GROUP_CAUTION
