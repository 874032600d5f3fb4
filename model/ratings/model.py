"""A trained rating model, and one user's posterior under it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from priorly.model.data import Features, Floats, History, Ints, Scale
from priorly.model.data.scale import apparent_scale
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.ratings.calibration.distribution import Calibration
from priorly.model.ratings.calibration.inputs import Evidence, Witness, digest
from priorly.model.ratings.calibration.levels import Levels, Predictions
from priorly.model.ratings.correlation import ItemCorrelation
from priorly.model.ratings.gaussian import Belief
from priorly.model.ratings.prior import Covariates, Placement, Prior, Trait
from priorly.model.ratings.time_kernel import SPANS, Drift

__all__ = ["Posterior", "Predictions", "RatingModel"]


@dataclass(frozen=True)
class RatingModel:
    """The prior over tastes, and the calibration that turns its answers into predictions."""

    scale: Scale
    prior: Prior
    calibration: Calibration
    report: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def untrained(cls, scale: Scale) -> "RatingModel":
        """A model of no items whose answers come from the scale alone."""
        levels = Levels.of(np.empty(0), scale)
        factors = np.array([[0, levels.centre]], np.float32)
        traits = np.zeros((2, len(Trait)), np.float32)
        traits[:, [Trait.OWN, Trait.NOISE]] = levels.unit**2
        prior = Prior(
            factors=factors[:0],
            traits=traits[:0],
            rank=1,
            rest=np.zeros((1, 1), np.float32),
            anchors=np.empty(0, np.int32),
            covariates=Covariates.of(factors, np.empty(0, int), used=False),
            drift=Drift(np.zeros(len(SPANS))),
            placement=Placement(Vocabulary.of([], {}), factors[:0], factors[0], traits),
            added_factors=factors,
            added_traits=traits[:1],
        )
        return cls(scale, prior, Calibration(levels))

    @property
    def levels(self) -> Floats | None:
        """The ratings that the scale has; None where the scale is continuous."""
        levels = self.calibration.levels
        return None if levels.continuous else levels.values

    @cached_property
    def apparent_scale(self) -> Scale:
        """The scale that the ratings trained on seem to be on, which is `scale` unless they plainly do not fit it."""
        return apparent_scale(self.calibration.levels.sample(), self.scale)

    def on_scale(self, scale: Scale) -> "RatingModel | None":
        """The same tastes on a scale that has since been widened or narrowed, or None if the ratings do not fit it."""
        if scale == self.scale:
            return self
        old = self.calibration
        sample = old.levels.sample()
        if not ((scale.low <= sample) & (sample <= scale.high)).all():
            return None
        # The network has an output for each of the old levels, so only a training can make a new one.
        plain = replace(old, levels=Levels.of(sample, scale), network=None, largest_misfit=max(old.widening, 1))
        return replace(self, scale=scale, calibration=plain)

    @cached_property
    def item_counts(self) -> Ints:
        """How many ratings of each row were trained on."""
        return self.prior.column(Trait.COUNT).astype(np.int64)

    @cached_property
    def correlation(self) -> ItemCorrelation:
        return ItemCorrelation.of(self.prior)

    @property
    def is_trained(self) -> bool:
        return len(self.prior.factors) > 0

    def with_items(self, features: Sequence[Features]) -> "RatingModel":
        """Append a row for each item, placed by its features."""
        return replace(self, prior=self.prior.with_items(features))

    def posterior(self, history: History) -> "Posterior":
        belief = Belief.of(self.prior, history if self.is_trained else History())
        return Posterior(self, history, Witness.of(belief, self.calibration.levels))

    def predict(
        self, histories: Sequence[History], users: Ints, items: Ints, at: Floats, *, distribution: bool = False
    ) -> Predictions:
        """Predict many pairs. `users` are places in `histories`."""
        return self.calibration.predictions(self.evidence(histories, users, items, at), distribution=distribution)

    def evidence(self, histories: Sequence[History], users: Ints, items: Ints, at: Floats) -> Evidence:
        """What the calibration is given for each pair."""
        order = np.argsort(users, kind="stable")
        at = np.broadcast_to(np.asarray(at, float), order.shape)
        testimony = [
            self.posterior(histories[users[pairs[0]]] if len(pairs) else History()).witness.testify(
                items[pairs], at[pairs]
            )
            for pairs in np.split(order, np.flatnonzero(np.diff(users[order])) + 1)
        ]
        return digest(testimony, self.calibration.levels, self.prior).rows(np.argsort(order))


@dataclass(frozen=True)
class Posterior:
    """One user's answers. `predict` is calibrated; the other methods give the Gaussian posterior beneath it."""

    predictor: RatingModel
    history: History
    witness: Witness

    def under(self, model: RatingModel) -> "Posterior":
        """The same posterior, under the same trained model with other items appended. Nothing is solved again."""
        witness = replace(self.witness, belief=replace(self.witness.belief, prior=model.prior))
        return Posterior(model, self.history, witness)

    def predict(self, items: Ints, at: float | Floats, *, distribution: bool = False) -> Predictions:
        raw = self.witness.testify(items, np.asarray(at, float).reshape(-1))
        calibration, prior = self.predictor.calibration, self.predictor.prior
        return calibration.predictions(digest([raw], calibration.levels, prior), distribution=distribution)

    def means(self, at: float, items: Ints | None = None) -> Floats:
        """The mean of every row, or of some rows that the user has not rated. It may lie outside the scale."""
        belief = self.witness.belief
        return belief.means(at) if items is None else belief.rough_means(items, at)

    def rough_variances(self, items: Ints | None = None) -> Floats:
        """A guess at the variance of every row, or of some, from how much the user has rated but not what."""
        prior, belief = self.predictor.prior, self.witness.belief
        rows = slice(None) if items is None else items
        count = len(belief.rows)
        spread = (belief.residuals @ belief.alpha + 8) / (count + 8)
        learnt = 0.8 * count / (count + 10)
        return np.asarray(spread * (prior.variances[rows] - learnt * prior.shared_variances[rows]), np.float32)

    def rough_p_like(self, means: Floats, variances: Floats) -> Floats:
        """The chance of a like from `means` and `rough_variances`, good enough to choose what to `predict`."""
        levels = self.predictor.calibration.levels
        first = int((levels.values < self.predictor.apparent_scale.liked - 1e-9).sum())
        cut = levels.values[max(first - 1, 0) : first + 1].mean()
        return np.asarray(0.5 + 0.5 * np.tanh(0.85 * (means - float(cut)) / np.sqrt(variances)))

    def covariance(self, left: Ints, right: Ints) -> Floats:
        """The covariance of this user's ratings of two lists of rows, with the noise where the rows are equal."""
        return self.witness.belief.covariance(left, right)

    def effects(self, item: int, at: float) -> tuple[float, Floats]:
        """A baseline, and what each rating of the history adds to it. They sum to the item's Gaussian mean."""
        baseline, effects = self.witness.belief.effects(item, at)
        return baseline, effects if len(effects) else np.zeros(len(self.history.items))
