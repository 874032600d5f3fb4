"""What the two large-margin learners share: the loss, and the fit of one user.

A user scores an item `mean + vector · v`, and has thresholds `common + own` between the levels. A margin is the score
less a threshold. Arrays of margins are (thresholds, ratings).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorly.model.data import Floats, History, Ints
from priorly.model.learners.data import standardised
from priorly.model.learners.descent import minimise, square
from priorly.model.learners.interface import Estimates
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.training.matrix import RatingMatrix

OWN_PENALTY = 3.0
"""On the square of how far a user's threshold lies from the common one. It gives a new user the common ones."""
MOST_ITEMS = 20_000

_USER_STEPS = 100


@dataclass(frozen=True)
class Hinge:
    """A rating should lie on its own side of every threshold by a margin of one (Rennie and Srebro 2005).

    The hinge is their smooth one, doubled: nothing for z ≥ 1, (1 − z)² down to z = 0, and 1 − 2z below.
    """

    levels: Levels

    @property
    def cuts(self) -> Floats:
        """Halfway between the levels, in standard units."""
        return (self.levels.standard[1:] + self.levels.standard[:-1]) / 2

    def __call__(self, margins: Floats, values: Floats) -> tuple[float, Floats]:
        """The summed loss, and its slope in each margin."""
        sides = np.where(values > self.cuts[:, None], np.float32(1), np.float32(-1))
        short = np.maximum(1 - sides * margins, 0)
        slopes = np.minimum(short, 1)
        return float((slopes * (2 * short - slopes)).sum(dtype=float)), -2 * sides * slopes

    def read(self, margins: Floats) -> Estimates:
        """The median counts the thresholds passed. The margin z is the best one for a chance of 1 / (2 − z)."""
        values = self.levels.values
        surer = 1 / (2 - np.minimum(np.abs(margins), 1))
        above = np.where(margins > 0, surer, 1 - surer)
        return Estimates(np.minimum(values[0] + np.diff(values) @ above, values[-1]), values[(margins > 0).sum(0)])


@dataclass(frozen=True)
class Squared:
    """For a continuous scale, which has no thresholds. The single one is the user's offset, negated."""

    levels: Levels

    @property
    def cuts(self) -> Floats:
        return np.zeros(1)

    def __call__(self, margins: Floats, values: Floats) -> tuple[float, Floats]:
        errors = margins - values
        return float((errors * errors).sum(dtype=float)), 2 * errors

    def read(self, margins: Floats) -> Estimates:
        return Estimates.of_means(margins[0] * self.levels.unit + self.levels.centre, self.levels)


def loss_for(levels: Levels) -> Hinge | Squared:
    return Squared(levels) if levels.continuous else Hinge(levels)


class MarginLoss(NamedTuple):
    """The loss of all ratings with the penalty on own thresholds, and its gradient in each argument."""

    value: float
    scores: Floats
    common: Floats
    own: Floats

    @classmethod
    def of(cls, loss: Hinge | Squared, matrix: RatingMatrix, scores: Floats, common: Floats, own: Floats) -> MarginLoss:
        """`own` is (thresholds, users)."""
        thresholds = (common[:, None] + own).astype(np.float32)
        value, slopes = loss(scores - np.repeat(thresholds, matrix.lengths, axis=1), matrix.values)
        by_user = -np.add.reduceat(slopes, matrix.starts[:-1], axis=1, dtype=float)
        return cls(value + OWN_PENALTY * square(own), slopes.sum(0), by_user.sum(1), by_user + 2 * OWN_PENALTY * own)


@dataclass(frozen=True)
class MarginModel:
    loss: Hinge | Squared
    mean: Floats
    vectors: Floats
    common: Floats
    penalty: float
    """λ, on ‖v‖²."""

    @property
    def settings(self) -> Mapping[str, float]:
        return {"penalty": self.penalty}

    def fit_user(self, history: History) -> MarginUser:
        vectors, values = self.vectors[history.items].astype(float), standardised(history.values, self.loss.levels)
        fixed = self.mean[history.items] - self.common[:, None]

        def objective(weights: Floats, own: Floats) -> tuple[float, list[Floats]]:
            value, slopes = self.loss(fixed + vectors @ weights - own[:, None], values)
            value += self.penalty * square(weights) + OWN_PENALTY * square(own)
            return value, [slopes.sum(0) @ vectors + 2 * self.penalty * weights, 2 * OWN_PENALTY * own - slopes.sum(1)]

        start = [np.zeros(vectors.shape[1]), np.zeros(len(self.common))]
        curvatures = [(vectors * vectors).sum(0) + self.penalty, len(values) / len(self.common) + OWN_PENALTY]
        return MarginUser(self, *minimise(objective, start, curvatures, _USER_STEPS))


@dataclass(frozen=True)
class MarginUser:
    shared: MarginModel
    weights: Floats
    own: Floats

    def predict(self, items: Ints, at: Floats) -> Estimates:
        shared = self.shared
        scores = shared.mean[items] + shared.vectors[items] @ self.weights
        return shared.loss.read(scores - (shared.common + self.own)[:, None])

    def scores(self, at: float) -> Floats:
        return np.asarray(self.shared.mean + self.shared.vectors @ self.weights.astype(np.float32))[:-1]
