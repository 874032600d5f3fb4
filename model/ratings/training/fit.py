"""A training from start to end: hold ratings out, learn, stop, calibrate, and learn from the held-out ratings too."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from priorly.model.data import Bools, Dataset, Events, ModelError
from priorly.model.data.checks import check_dataset
from priorly.model.data.scale import scale_warning
from priorly.model.data.splits import VALIDATION_SHARE, validation_folds
from priorly.model.features.tokens import ItemTokens
from priorly.model.numerics.shards import NO_SHARDS, Shards
from priorly.model.numerics.threads import Threads
from priorly.model.ratings.calibration.levels import Levels
from priorly.model.ratings.model import RatingModel
from priorly.model.ratings.report import CurvePoint
from priorly.model.ratings.time_kernel import SPANS
from priorly.model.ratings.training.calibrate import calibrate
from priorly.model.ratings.training.data import TrainingData
from priorly.model.ratings.training.em import EmState
from priorly.model.ratings.training.export import export_prior
from priorly.model.ratings.training.heavy_users import bounded
from priorly.model.ratings.training.recipe import FULL, ModelPart, Recipe, quick_recipe
from priorly.model.ratings.training.strength import StrengthFit
from priorly.model.ratings.training.validation import ValidationSet

type Progress = Callable[[str, float], None]
"""Told the stage and the fraction done, at least every second or two. It may raise to cancel the training."""

_NEGLIGIBLE, _NEGLIGIBLE_WHEN_QUICK = 0.005, 0.02
"""A training does not go back for held-out ratings that are less than this share."""
_FEWEST_TO_HOLD_OUT = 100
"""With fewer ratings than this, all are needed to learn from."""


@dataclass
class _ProgressMeter:
    progress: Progress | None
    stage: str = "Reading the ratings"
    fraction: float = 0

    def __call__(self, stage: str | None = None, fraction: float = 0) -> None:
        self.stage, self.fraction = stage or self.stage, max(self.fraction, fraction)
        if self.progress:
            self.progress(self.stage, self.fraction)


def train_rating_model(
    dataset: Dataset,
    tokens: ItemTokens | None = None,
    *,
    quick: bool = False,
    progress: Progress | None = None,
    rest: Shards[Events] = NO_SHARDS,
    recipe: Recipe | None = None,
) -> RatingModel:
    """Learn a model with one row for each entry of `dataset.features`. The same data gives the same model.

    `quick` makes a rougher one for a fraction of the work; a `recipe` says exactly what to make.
    `tokens` are built here unless given. Where `dataset` is a sample of the users, `rest` has the others. Every pass
    over the ratings runs on its executor.
    """
    if not len(dataset.ratings):
        raise ModelError("There are no ratings to learn from.")
    check_dataset(dataset)
    meter, recipe = _ProgressMeter(progress), recipe or (quick_recipe(len(dataset.ratings)) if quick else FULL)
    dataset, rest = bounded(dataset, rest.beating(meter), recipe)
    with Threads.start(meter) as threads:
        if ModelPart.CONTENT not in recipe.parts:
            tokens = ItemTokens.empty(len(dataset.features))
        tokens = tokens or threads.call(lambda: ItemTokens.of(dataset))
        data = TrainingData.of(dataset, rest, tokens, recipe, threads)
        recipe, levels = data.recipe, Levels.of(dataset.ratings.values, dataset.scale)
        first, *others = _folds(data)
        meter("Learning the base kernel", 0.03)
        fit = EmState(data, first)
        # Every fold and the final fit must be alike, or the calibration would not carry over. The less data there
        # is, the more folds it gets, and the fewer steps it needs.
        most = max(recipe.iterations - len(others), min(recipe.iterations, 1))
        curve = _iterate(fit, most, meter, 0.15, 0.25 if others else 0.55)
        steps, weights, result = fit.steps, fit.weights, export_prior(fit)

        meter("Predicting held-out ratings")
        sets = [ValidationSet.of(data, result, first, levels, dataset.scale)]
        # τ matters only where the users are few, and there the folds are several.
        strength_fit = StrengthFit(recipe)
        strength = _next_strength(strength_fit, fit) if others and steps else recipe.strength
        for place, held in enumerate(others):
            meter(fraction=0.3 + 0.4 * place / len(others))
            other = EmState(data, held, weights, strength)
            _iterate(other, steps, None, 0, 0)
            sets.append(ValidationSet.of(data, export_prior(other), held, levels, dataset.scale))
            strength = _next_strength(strength_fit, other) if steps else strength
        validation = ValidationSet.join(sets)
        meter("Calibrating", 0.7)
        calibrated = calibrate(
            levels, validation.inputs, validation.truth, validation.cut_short, data.matrix.census.users, recipe, meter
        )

        if first.sum() > (_NEGLIGIBLE if recipe.iterations else _NEGLIGIBLE_WHEN_QUICK) * len(data.matrix):
            meter("Learning from every rating", 0.75)
            final = EmState(data, np.zeros_like(first), weights, strength)
            if steps and steps == recipe.iterations:
                final.resume(fit)
                steps = recipe.refit_iterations
            del fit, result
            _iterate(final, steps, meter, 0.8, 0.97)
            fit, result = final, export_prior(final)
        elif first.any() and steps and steps == recipe.iterations:
            _iterate(fit, recipe.refit_iterations, meter, 0.8, 0.97)
            result = export_prior(fit)

        note = scale_warning(dataset.ratings.values, dataset.scale)
        report = replace(
            validation.report(calibrated.untested, calibrated.test),
            curve=[CurvePoint(step, rmse) for step, rmse in enumerate(curve)],
            weights=_named_weights(fit),
            notes=[note] if note else [],
        )
        meter("Done", 1)
        return RatingModel(dataset.scale, result.prior, calibrated.final, report)


def _folds(data: TrainingData) -> list[Bools]:
    """Masks of the ratings to stop on and to calibrate on.

    Small data gets several folds, for enough ratings. On large data only some users take part, since each costs a
    posterior.
    """
    if len(data.ratings) < _FEWEST_TO_HOLD_OUT:
        return [np.zeros(len(data.ratings), bool)]
    wanted = data.recipe.held_out / (VALIDATION_SHARE * len(data.ratings))
    count = int(np.clip(wanted, 1, data.recipe.folds))
    return [fold.held for fold in validation_folds(data.ratings.users, data.ratings.times, wanted, count)]


def _iterate(fit: EmState, steps: int, meter: _ProgressMeter | None, start: float, end: float) -> list[float]:
    """Take EM steps until the held-out ratings, if any, gain no more. Returns their error before each step."""
    curve: list[float] = []
    for step in range(steps):
        if meter:
            meter("Learning the prior" if start < 0.5 else None, start + (end - start) * step / steps)
        expected = fit.expect()
        if len(expected.errors):
            curve.append(float(np.sqrt(np.mean(np.square(expected.errors), dtype=float))) * fit.data.unit)
        stop = len(curve) > 2 and curve[-1] > curve[-3]
        fit.maximise(expected, last=stop or step == steps - 1)
        if stop:
            break
    return curve


def _next_strength(strength_fit: StrengthFit, fit: EmState) -> float:
    (_, sums, errors), slopes = fit.error_slopes()
    return strength_fit.observe(errors, slopes, sums.blocks, fit.strength) if len(slopes) else fit.strength


def _named_weights(fit: EmState) -> dict[str, float]:
    weights = dict(zip(fit.kernel.names, fit.weights.kernel.tolist(), strict=True))
    if fit.weights.time_kernel.variance:
        weights.update(zip([f"time: {span}" for span in SPANS], fit.weights.time_kernel.weights.tolist(), strict=True))
    return weights
