"""A common feature mapping (Teh, Seeger and Jordan 2005).

    f(x) = w · φ(x),   φ(x) = Θᵀx of a fixed width,   w ~ N(0, I)

Θ and the noise minimise −2 log marginal likelihood + γ ‖Θ‖². There are two options:

- independent parts (Zhang, Ghahramani and Yang 2005): each entry of w has a Laplace prior. A normal w is the same under
  any rotation of φ; this one is not, so φ turns to the directions in which users vary independently.
- own features (Ando and Zhang 2004): f gains v · ψ(x), with v ~ N(0, c² I), for a fixed ψ and a learnt c.

The Laplace prior is bounded by a normal one with a variance s for each entry of each user: √2 |w| ≤ w²/2s + s. Users
then differ in their prior, which the main model's E-step does not allow, so the posterior is taken over the weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.model.data import Dataset, Floats, History, Ints
from priorly.model.learners.data import LearnerData, standardised
from priorly.model.learners.descent import minimise, square
from priorly.model.learners.gaussian import MOST_ITEMS, normal_estimates
from priorly.model.learners.interface import Estimates
from priorly.model.numerics.threads import Heartbeat
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.training.matrix import RatingMatrix
from priorly.model.ratings.training.weights import LEAST_NOISE

WIDTH = 8
OWN_WIDTH = 20
"""ψ is this many leading features."""

_BOUND_STEPS = 12


@dataclass(frozen=True)
class FeatureMapOptions:
    width: int = WIDTH
    independent: bool = False
    own: bool = False


class WeightPosterior(NamedTuple):
    """The posterior of one user's w and v, or of a row of users'."""

    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, gram: Floats, projection: Floats, variances: Floats, noise: float) -> WeightPosterior:
        """From ΦᵀΦ and Φᵀy over the rated items. `variances` are the prior's of w; that of v is one."""
        precision, places = gram / noise + np.eye(gram.shape[-1]), np.arange(variances.shape[-1])
        precision[..., places, places] += 1 / variances - 1
        covariance = np.linalg.inv(precision)
        return cls(np.matvec(covariance, projection / noise), covariance)

    @property
    def moments(self) -> Floats:
        return self.covariance + self.mean[..., None] * self.mean[..., None, :]


@dataclass(frozen=True)
class FeatureMap:
    options: FeatureMapOptions
    levels: Levels
    map: Floats
    """Θ."""
    design: Floats
    """φ and then c ψ, for each item."""
    noise: float
    settings: Mapping[str, float]

    def fit_user(self, history: History) -> FeatureMapUser:
        design, variances = self.design[history.items], np.ones(self.options.width)
        given = partial(WeightPosterior.of, design.T @ design, standardised(history.values, self.levels) @ design)
        for _ in range(_BOUND_STEPS * self.options.independent):
            variances = np.sqrt(given(variances, self.noise).moments.diagonal()[: self.options.width] / 2)
        return FeatureMapUser(self, given(variances, self.noise))


@dataclass(frozen=True)
class FeatureMapUser:
    shared: FeatureMap
    weights: WeightPosterior

    def predict(self, items: Ints, at: Floats) -> Estimates:
        levels = self.shared.levels
        design, noise = self.shared.design[items] * levels.unit, self.shared.noise * levels.unit**2
        variance = np.vecdot(design @ self.weights.covariance, design) + noise
        return normal_estimates(design @ self.weights.mean + levels.centre, variance, noise, levels)

    def scores(self, at: float) -> Floats:
        return self.shared.design[:-1] @ self.weights.mean


def learn(dataset: Dataset, heartbeat: Heartbeat, options: FeatureMapOptions) -> FeatureMap:
    chosen: FeatureMap = LearnerData.of(dataset, heartbeat).choose(partial(fit, options=options), first=30, factor=4)
    return chosen


def fit(
    data: LearnerData, penalty: float, start: FeatureMap | None, options: FeatureMapOptions, steps: int = 80
) -> FeatureMap:
    features, (rows, matrix) = data.catalogue.features, data.matrix(MOST_ITEMS)
    fixed = features[:, : OWN_WIDTH * options.own]
    x, psi, width = features[rows].astype(float), fixed[rows].astype(float), options.width

    def objective(theta: Floats, own: Floats, spare: Floats, log_s: Floats) -> tuple[float, list[Floats]]:
        """The noise is `spare`² above its floor. `log_s` stays at zero unless the parts are independent."""
        s, design = np.exp(log_s.clip(-20, 20)), np.column_stack([x @ theta, own * psi])
        value, by_design, by_noise, squares = deviance(matrix, design, s, float(spare**2 + LEAST_NOISE))
        return value + 2 * s.sum() + penalty * square(theta), [
            x.T @ by_design[:, :width] + 2 * penalty * theta,
            np.sum(by_design[:, width:] * psi),
            2 * spare * by_noise,
            (2 * s - squares / s) * options.independent,
        ]

    theta: Floats = np.random.default_rng(0).normal(0, 0.05, (x.shape[1], width))
    theta = theta / 4 + start.map if start else theta
    users, energy = matrix.user_count, matrix.popularity @ (x * x)
    # However much a user has rated, they are only one draw of w.
    by_feature = 1 / (1 / (energy + 1e-9) + 0.1 / users) + penalty
    theta, own, spare, _ = minimise(
        objective,
        [theta, np.array(0.2), np.array(0.8), np.full((users, width), np.log(0.5) * options.independent)],
        [by_feature[:, None], 40.0 * users, 3.0 * len(matrix), 0.5],
        steps,
        data.heartbeat,
    )
    design, noise = np.column_stack([features @ theta, own * fixed]), float(spare**2 + LEAST_NOISE)
    return FeatureMap(options, data.catalogue.levels, theta, design, noise, {"penalty": penalty})


def deviance(
    matrix: RatingMatrix, design: Floats, variances: Floats, noise: float
) -> tuple[float, Floats, float, Floats]:
    """−2 log marginal likelihood less Σ log `variances`; its gradient in the design and the noise; each E[w²]."""
    count, width = design.shape
    rated, values = matrix.sparse(np.ones(len(matrix))), matrix.sparse(matrix.values.astype(float))
    gram = (rated @ (design[:, :, None] * design[:, None]).reshape(count, -1)).reshape(-1, width, width)
    projection, total = values @ design, square(values.data)
    weights = WeightPosterior.of(gram, projection, variances, noise)
    moments, explained = weights.moments, float(np.vdot(weights.mean, projection))
    value = len(matrix) * np.log(noise) - np.linalg.slogdet(weights.covariance)[1].sum() + (total - explained) / noise
    by_item = (rated.T @ moments.reshape(len(gram), -1)).reshape(count, width, width)
    by_design = 2 * (np.matvec(by_item, design) - values.T @ weights.mean) / noise
    by_noise = (len(matrix) - (total - 2 * explained + float(np.vdot(gram, moments))) / noise) / noise
    return float(value), by_design, by_noise, moments.diagonal(0, 1, 2)[:, : variances.shape[1]]
