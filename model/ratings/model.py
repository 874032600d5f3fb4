"""A trained rating model, and one user's posterior under it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from priorly.model.data import Features, Floats, History, Ints, Scale
from priorly.model.data.cached import hand_on
from priorly.model.features.vocabulary import Vocabulary
from priorly.model.numerics.arrays import GrowingArray
from priorly.model.numerics.cancellation import checkpoint
from priorly.model.numerics.threads import slices
from priorly.model.ratings.calibration.distribution import Calibration
from priorly.model.ratings.calibration.inputs import CalibrationInputs
from priorly.model.ratings.calibration.levels import Levels, Predictions
from priorly.model.ratings.conditioning.interface import ITEMS_AT_ONCE, Effects
from priorly.model.ratings.correlation import ItemCorrelation
from priorly.model.ratings.prior import ColdStart, Covariates, ItemStat, Prior
from priorly.model.ratings.report import RatingReport
from priorly.model.ratings.time_kernel import SPANS, TimeKernel

if TYPE_CHECKING:
    from priorly.model.ratings.conditioning.fast import FastPosterior

__all__ = ["Posterior", "Predictions", "RatingModel"]


@dataclass(frozen=True)
class RatingModel:
    """The Gaussian process prior, and the calibration that turns its posterior into predictions."""

    scale: Scale
    prior: Prior
    calibration: Calibration
    report: RatingReport = field(default_factory=RatingReport)

    @classmethod
    def untrained(cls, scale: Scale) -> RatingModel:
        """A model of no items whose answers come from the scale alone."""
        levels = Levels.of(np.empty(0), scale)
        factors = np.array([[0, levels.centre]], np.float32)
        stats = np.zeros((2, len(ItemStat)), np.float32)
        stats[:, [ItemStat.OWN_VARIANCE, ItemStat.NOISE_VARIANCE]] = levels.unit**2
        prior = Prior(
            factors=factors[:0],
            stats=stats[:0],
            rank=1,
            anchor_residuals=np.zeros((1, 1), np.float32),
            anchors=np.empty(0, np.int32),
            covariates=Covariates.of(factors, np.empty(0, int), used=False),
            time_kernel=TimeKernel(np.zeros(len(SPANS))),
            cold_start=ColdStart(Vocabulary.of([], {}), factors[:0], factors[0], stats),
            added_factors=GrowingArray(factors),
            added_stats=GrowingArray(stats[:1]),
            latest_time=0,
        )
        return cls(scale, prior, Calibration(levels))

    @property
    def levels(self) -> Floats | None:
        """The ratings that the scale has; None where the scale is continuous."""
        levels = self.calibration.levels
        return None if levels.continuous else levels.values

    @property
    def apparent_scale(self) -> Scale:
        """The scale that the ratings trained on seem to be on, which is `scale` unless they plainly do not fit it."""
        return self.calibration.levels.apparent_scale(self.scale)

    def on_scale(self, scale: Scale) -> RatingModel | None:
        """The same prior on a scale that has since been widened or narrowed, or None if the ratings do not fit it."""
        if scale == self.scale:
            return self
        old = self.calibration
        sample = old.levels.sample()
        if not ((scale.low <= sample) & (sample <= scale.high)).all():
            return None
        # The network has an output for each of the old levels, so only a training can make a new one.
        plain = replace(
            old, levels=Levels.of(sample, scale), network=None, largest_error_ratio=max(old.variance_factor, 1)
        )
        return replace(self, scale=scale, calibration=plain)

    @cached_property
    def item_counts(self) -> Ints:
        """How many ratings of each row were trained on."""
        return np.pad(self._trained_counts[1:-1], (0, len(self.prior) - len(self.prior.stats)))

    def counts_at(self, rows: Ints) -> list[int]:
        """`item_counts` of some rows, at no cost for the others."""
        counts: list[int] = self._trained_counts.take(rows + 1, mode="clip").tolist()
        return counts

    @cached_property
    def _trained_counts(self) -> Ints:
        """Between a 0 for the unknown item and a 0 for all appended ones."""
        return np.pad(self.prior.stats[:, ItemStat.RATING_COUNT].astype(np.int64), 1)

    def noise_variances(self, rows: Ints) -> Floats:
        """The part of each row's Gaussian variance that no rating of another item would remove."""
        return self.prior.take(rows).stats[:, ItemStat.NOISE_VARIANCE]

    @cached_property
    def correlation(self) -> ItemCorrelation:
        return ItemCorrelation.of(self.prior)

    @property
    def is_trained(self) -> bool:
        return len(self.prior.factors) > 0

    def with_items(self, features: Sequence[Features]) -> RatingModel:
        """Append a row for each item, placed by its features."""
        return hand_on(self, replace(self, prior=self.prior.with_items(features)), "_trained_counts")

    def posterior(self, history: History) -> Posterior:
        return Posterior(self, history)

    def predict(
        self, histories: Sequence[History], users: Ints, items: Ints, at: Floats, *, distribution: bool = False
    ) -> Predictions:
        """Predict many pairs, on every core. `users` are places in `histories`."""
        if not self.is_trained:
            return self.posterior(History()).predict(items, at, distribution=distribution)
        from priorly.model.ratings.batches import predict_pairs

        probabilities, noise_share = predict_pairs(self.prior, self.calibration, histories, users, items, at)
        return self.calibration.levels.summarise(probabilities, noise_share, distribution)

    def calibration_inputs(
        self, histories: Sequence[History], users: Ints, items: Ints, at: Floats
    ) -> CalibrationInputs:
        """What the calibration is given for each pair."""
        order, parts = np.argsort(users, kind="stable"), []
        for pairs in np.split(order, np.flatnonzero(np.diff(users[order])) + 1):
            history = histories[users[pairs[0]]] if len(pairs) else History()
            parts.append(self.posterior(history).calibration_inputs(items[pairs], at[pairs]))
        return CalibrationInputs.join(parts).rows(np.argsort(order))


@dataclass(frozen=True)
class Posterior:
    """One user's answers. `predict` is calibrated; the other methods give the Gaussian posterior beneath it."""

    model: RatingModel
    history: History

    @cached_property
    def gaussian(self) -> FastPosterior:
        """Solved when it is first needed. Its kernels are imported only then, since Numba is slow to import."""
        from priorly.model.ratings.conditioning.fast import FastPosterior

        checkpoint()
        return FastPosterior.of(self.model.prior, self.history if self.model.is_trained else History())

    def predict(self, items: Ints, at: float | Floats, *, distribution: bool = False) -> Predictions:
        if not self.model.is_trained:
            levels = self.model.calibration.levels
            return levels.summarise(np.tile(levels.shares, (len(items), 1)), np.ones(len(items)), distribution)
        return self.model.calibration.predictions(self.calibration_inputs(items, at), distribution=distribution)

    def calibration_inputs(self, items: Ints, at: float | Floats) -> CalibrationInputs:
        """`at` has one time, or one for each item."""
        from priorly.model.ratings.calibration.features import calibration_inputs

        prior, levels, solved = self.model.prior.arrays, self.model.calibration.levels.table, self.gaussian.solved
        rows, times, parts = np.array(items, np.int64), np.array(at, float).reshape(-1), []
        for part in slices(len(rows), ITEMS_AT_ONCE):
            checkpoint()
            parts.append(
                calibration_inputs(prior, levels, solved, rows[part], times[part] if len(times) > 1 else times)
            )
        return parts[0] if len(parts) == 1 else CalibrationInputs.join(parts)

    def means(self, at: float, items: Ints | None = None) -> Floats:
        """The mean of every row, or of some rows that the user has not rated. It may lie outside the scale."""
        return self.gaussian.means(at) if items is None else self.gaussian.unrated_means(items, at)

    def rough_variances(self, items: Ints | None = None) -> Floats:
        """A guess at the variance of every row, or of some, from how much the user has rated but not what."""
        prior, solved = self.model.prior, self.gaussian.solved
        rows = slice(None) if items is None else items
        count = len(solved.alpha)
        error_ratio = (solved.residuals @ solved.alpha + 8) / (count + 8)
        learnt = 0.8 * count / (count + 10)
        return np.asarray(error_ratio * (prior.variances[rows] - learnt * prior.shared_variances[rows]), np.float32)

    def rough_p_like(self, means: Floats, variances: Floats) -> Floats:
        """The chance of a like from `means` and `rough_variances`, good enough to choose what to `predict`."""
        levels = self.model.calibration.levels
        first = int((levels.values < self.model.apparent_scale.liked - 1e-9).sum())
        cut = levels.values[max(first - 1, 0) : first + 1].mean()
        return np.asarray(0.5 + 0.5 * np.tanh(0.85 * (means - float(cut)) / np.sqrt(variances)))

    def covariance(self, left: Ints, right: Ints) -> Floats:
        """The covariance of this user's ratings of two lists of rows, with the noise where the rows are equal."""
        return self.gaussian.covariance(left, right)

    def effects(self, item: int, at: float) -> Effects:
        """The prior mean, and what each rating of the history adds to it. They sum to the item's Gaussian mean."""
        effects = self.gaussian.effects(item, at)
        return effects if self.model.is_trained else effects._replace(by_rating=np.zeros(len(self.history.items)))
