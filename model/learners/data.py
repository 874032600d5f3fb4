"""Ratings and item features as the learners read them, and the choice of a setting on held-out ratings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly.model.data import Dataset, Floats, Ints, ModelError, Ratings
from priorly.model.data.cases import cases
from priorly.model.data.splits import VALIDATION_SHARE, random_split
from priorly.model.features.tokens import ItemTokens
from priorly.model.learners.interface import NeedsFeatures, SharedModel
from priorly.model.numerics.svd import singular_vectors
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.metrics import rmse
from priorly.model.ratings.training.matrix import RatingMatrix

FEATURE_WIDTH = 64
MOST_USERS = 20_000
"""What is shared is learnt from at most this many users, drawn at random."""

_VALIDATION_USERS = 500
"""Users whose held-out ratings choose a setting, unless that many have fewer than `_ENOUGH_HELD_OUT` among them."""
_ENOUGH_HELD_OUT = 3_000
_MOST_STEPS = 5
_LEAST_GAIN = 2e-4


@dataclass(frozen=True)
class ItemData:
    """The catalogue. Arrays over its items have one more row, for `UNKNOWN_ITEM` to index."""

    dataset: Dataset

    def __len__(self) -> int:
        return len(self.dataset.features)

    @cached_property
    def levels(self) -> Levels:
        return Levels.of(self.dataset.ratings.values, self.dataset.scale)

    @cached_property
    def features(self) -> Floats:
        """x: a one, then the leading directions of the items' features, centred and of mean square length one."""
        tokens = ItemTokens.of(self.dataset).matrix
        vectors = tokens @ singular_vectors(tokens, FEATURE_WIDTH)[0]
        vectors -= vectors.mean(0)
        if (length := np.linalg.norm(vectors) / np.sqrt(len(self))) < 1e-4:
            raise NeedsFeatures("Item features are needed, and none tells groups of items apart.")
        features = np.zeros((len(self) + 1, vectors.shape[1] + 1), np.float32)
        features[:, 0], features[:-1, 1:] = 1, vectors / length
        return features


@dataclass(frozen=True)
class LearnerData:
    """The ratings of at most `MOST_USERS` users."""

    catalogue: ItemData
    ratings: Ratings
    heartbeat: Heartbeat

    @classmethod
    def of(cls, dataset: Dataset, heartbeat: Heartbeat = lambda: None) -> LearnerData:
        ratings = dataset.ratings
        if not len(ratings):
            raise ModelError("There are no ratings to learn from.")
        users = np.random.default_rng(0).permutation(np.unique(ratings.users))
        return cls(ItemData(dataset), ratings[np.isin(ratings.users, users[:MOST_USERS])], heartbeat)

    def matrix(self, most_items: int) -> tuple[Ints, RatingMatrix]:
        """The rows of the most rated items, and their ratings in standard units, with items as places in those rows."""
        counts = np.bincount(self.ratings.items, minlength=len(self.catalogue))
        order = np.argsort(-counts, kind="stable")
        rows = order[: min(most_items, np.count_nonzero(counts))]
        ratings = replace(self.ratings, items=np.argsort(order).astype(np.int32)[self.ratings.items])
        ratings = ratings[ratings.items < len(rows)]
        ratings = ratings[np.lexsort((ratings.items, ratings.users))]
        starts = np.append(np.unique(ratings.users, return_index=True)[1], len(ratings))
        values = standardised(ratings.values, self.catalogue.levels)
        return rows, RatingMatrix(starts, ratings.items, values, np.full(len(ratings), np.nan), len(rows))

    def choose[S: SharedModel](
        self, fit: Callable[[LearnerData, float, S | None], S], first: float, factor: float
    ) -> S:
        """Fit with the setting that predicts held-out ratings best, of `first` times the powers of `factor`.

        It walks down from `first` for as long as that helps, or else up. `fit` is given the best fit so far, to
        start from.
        """
        known, held = self._split()
        if not len(held):
            return fit(self, first, None)
        setting, best = first, fit(known, first, None)
        least = known.error(best, held)
        for step in (1 / factor, factor):
            for _ in range(_MOST_STEPS):
                tried = fit(known, setting * step, best)
                if not (error := known.error(tried, held)) < least * (1 - _LEAST_GAIN):
                    break
                setting, best, least = setting * step, tried, error
            if setting != first:
                break
        return fit(self, setting, best)

    def error(self, shared: SharedModel, held: Ratings) -> float:
        """The RMSE of predicting `held` from these ratings by the same users."""
        truth, predicted = [], []
        for case in cases(self.ratings, held):
            self.heartbeat()
            truth.append(case.held_out.values)
            predicted.append(shared.fit_user(case.history).predict(case.held_out.items, case.held_out.times).rating)
        return rmse(np.concatenate(truth), np.concatenate(predicted))

    def _split(self) -> tuple[LearnerData, Ratings]:
        """Hold out a tenth of some users' ratings. Each of them costs a fit for every setting tried."""
        ratings, held = self.ratings, random_split(self.ratings, VALIDATION_SHARE)
        users, counts = np.unique(ratings.users[held], return_counts=True)
        order = np.random.default_rng(0).permutation(len(users))
        count = max(_VALIDATION_USERS, int(np.searchsorted(counts[order].cumsum(), _ENOUGH_HELD_OUT)))
        held &= np.isin(ratings.users, users[order[:count]])
        return replace(self, ratings=ratings[~held]), ratings[held]


def standardised(values: Floats, levels: Levels) -> Floats:
    return ((values - levels.centre) / levels.unit).astype(np.float32)
